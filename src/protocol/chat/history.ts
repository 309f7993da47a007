import { createHash } from "node:crypto";
import { isObject, type JsonObject, objectOf, objectsOf, parseJson, stringOf } from "../../base/json.ts";
import { asToolCall, type Message, TOOL_NAME, textOf } from "../conversation.ts";
import type { Call } from "../reply.ts";
import { firstChoice, readCall } from "./read.ts";

// Providers require these fields to be sent back under the same names, even when they are empty.
const MESSAGE_FIELDS = ["reasoning_content", "reasoning_details", "extra_content"];
const CALL_FIELDS = ["extra_content"];

const pick = (from: JsonObject, fields: string[]): JsonObject =>
  Object.fromEntries(fields.filter((field) => field in from).map((field) => [field, from[field]]));

/** Makes a repeatable call id of nine letters and digits, which is the only form that every provider accepts. */
export const madeId = (seed: string): string => createHash("sha256").update(seed).digest("hex").slice(0, 9);

/** The call with a name and arguments that a provider accepts in the history. */
const repaired = ({ id, name, arguments: text }: Call): Call => ({
  id,
  name: TOOL_NAME.test(name) ? name : name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed",
  arguments: isObject(parseJson(text)) ? text : "{}",
});

/**
 * Turns a reply into the assistant message that a provider will accept back, and the calls to answer.
 * The calls keep the name and arguments that the model gave, so that a bad one gets an error and is never run.
 */
export function continueHistory(replyBody: unknown, history: Message[]): { message: Message; calls: Call[] } {
  const raw = objectOf(firstChoice(replyBody)?.message);
  const rawCalls = objectsOf(raw.tool_calls);
  const taken = new Set(history.flatMap((message) => message.tool_calls?.map((call) => call.id) ?? []));
  const calls = rawCalls.map((rawCall) => {
    const call = readCall(rawCall);
    for (let n = 0; !call.id.trim() || taken.has(call.id); n++)
      call.id = madeId(`${history.length}:${taken.size}:${n}`);
    taken.add(call.id);
    return call;
  });
  const toolCalls = calls.map((call, at) => ({
    ...asToolCall(repaired(call)),
    ...pick(rawCalls[at] ?? {}, CALL_FIELDS),
  }));
  const message: Message = {
    role: "assistant",
    content: raw.content == null && calls.length > 0 ? null : textOf(raw.content) || stringOf(raw.refusal),
    ...pick(raw, MESSAGE_FIELDS),
    ...(calls.length > 0 && { tool_calls: toolCalls }),
  };
  return { message, calls };
}
