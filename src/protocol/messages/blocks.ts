import { argumentsText } from "../chat-shape.ts";
import { isObject, type JsonObject, objectsOf, parseJson, stringOf } from "../json.ts";
import type { Call } from "../reply.ts";

/** Content as blocks. A string is short for one text block. */
export const blocksOf = (content: unknown): JsonObject[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : objectsOf(content);

/** A call's `input`. Arguments that are not a JSON object stay text, so that they are never repaired and run. */
export function inputOf(text: string): JsonObject | string {
  const parsed = parseJson(argumentsText(text));
  return isObject(parsed) ? parsed : text;
}

export const callsIn = (blocks: JsonObject[]): Call[] =>
  blocks
    .filter((block) => block.type === "tool_use")
    .map(({ id, name, input }) => ({ id: stringOf(id), name: stringOf(name), arguments: argumentsText(input) }));

export const thinkingIn = (blocks: JsonObject[]): string =>
  blocks
    .map((block) => stringOf(block.thinking))
    .filter(Boolean)
    .join("\n\n");
