import type { ContentPart, MessageToolCall, ToolDeclaration } from "./conversation.ts";
import { isObject, stringOf } from "./json.ts";
import type { Call } from "./reply.ts";

/** A lone text part becomes a string, so that a script or a check reads the same content in every dialect. */
export function asContent(parts: ContentPart[]): string | ContentPart[] {
  const [first] = parts;
  return !first || (parts.length === 1 && first.type === "text") ? (first?.text ?? "") : parts;
}

export function asToolCall({ id, name, arguments: text }: Call): MessageToolCall {
  return { id, type: "function", function: { name, arguments: text } };
}

export function asDeclaration(name: string, description: unknown, parameters: unknown): ToolDeclaration {
  return {
    type: "function",
    function: {
      name,
      ...(stringOf(description) && { description: stringOf(description) }),
      ...(isObject(parameters) && { parameters }),
    },
  };
}

/** A call's arguments as text. Blank ones mean none, and invalid ones stay as they came. */
export function argumentsText(given: unknown): string {
  const text = typeof given === "string" ? given : JSON.stringify(given ?? {});
  return ["", "null"].includes(text.trim()) ? "{}" : text;
}
