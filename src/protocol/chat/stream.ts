import { groupBy, isObject, type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import { asToolCall, textOf } from "../conversation.ts";
import { type Assembled, embeddedFailure, endedEarly, errorIn } from "../failures.ts";
import type { Call } from "../reply.ts";
import type { StreamEvent } from "../sse.ts";
import { firstChoice, usageIn } from "./read.ts";

interface OpenCall extends Call {
  index: unknown;
  extra: JsonObject;
}

/** A new id, or an index not seen before, opens a call. Anything else extends the latest call that fits. */
function callFor(calls: OpenCall[], index: unknown, id: string): OpenCall {
  const candidates = index == null ? calls : calls.filter((call) => call.index === index);
  const latest = candidates.at(-1);
  const known = id ? (candidates.findLast((call) => call.id === id) ?? (latest?.id === "" && latest)) : latest;
  if (known) return known;
  const call = { index, id, name: "", arguments: "", extra: {} };
  calls.push(call);
  return call;
}

function addCallDelta(calls: OpenCall[], delta: JsonObject): void {
  const { index, id, type: _type, function: part, custom, ...extra } = delta;
  const call = callFor(calls, index, stringOf(id));
  const { name, arguments: more } = objectOf(part);
  call.id ||= stringOf(id);
  if (name !== call.name) call.name += stringOf(name);
  const piece = isObject(more) ? JSON.stringify(more) : stringOf(more);
  // Some servers open a call with empty arguments, and then send the real ones.
  call.arguments = call.arguments === "{}" && piece.startsWith("{") ? piece : call.arguments + piece;
  if (isObject(custom)) {
    const sofar = objectOf(call.extra.custom);
    call.extra.custom = { name: sofar.name ?? custom.name, input: stringOf(sofar.input) + stringOf(custom.input) };
  }
  for (const [field, value] of Object.entries(extra)) call.extra[field] = value ?? call.extra[field];
}

/** Pieces of one reasoning detail share a type and an index, and their text joins up. */
function addDetails(sofar: unknown, more: unknown): JsonObject[] {
  const details = objectsOf(sofar);
  for (const piece of objectsOf(more)) {
    const last = details.at(-1);
    const field = ["text", "summary"].find((name) => typeof last?.[name] === "string");
    if (!last || !field || last.type !== piece.type || last.index !== piece.index) details.push({ ...piece });
    else {
      const joined = stringOf(last[field]) + stringOf(piece[field]);
      Object.assign(last, Object.fromEntries(Object.entries(piece).filter(([, value]) => value)), { [field]: joined });
    }
  }
  return details;
}

const asParts = (content: unknown): unknown[] =>
  Array.isArray(content) ? content : content ? [{ type: "text", text: content }] : [];

function addField(message: JsonObject, field: string, value: unknown): void {
  const sofar = message[field];
  if (value == null) message[field] = sofar ?? value;
  else if (field === "reasoning_details") message[field] = addDetails(sofar, value);
  else if (field === "function_call" || field === "audio") {
    const joined = { ...objectOf(sofar) };
    for (const [name, piece] of Object.entries(objectOf(value))) addField(joined, name, piece);
    message[field] = joined;
  } else if (Array.isArray(value) || Array.isArray(sofar)) message[field] = [...asParts(sofar), ...asParts(value)];
  else message[field] = typeof value === "string" ? stringOf(sofar) + value : value;
}

function assembleChoice(pieces: JsonObject[], index: number): JsonObject {
  const message: JsonObject = { role: "assistant", content: null };
  const calls: OpenCall[] = [];
  for (const { delta } of pieces) {
    const { role: _role, tool_calls, ...fields } = objectOf(delta);
    for (const [field, value] of Object.entries(fields)) addField(message, field, value);
    for (const piece of objectsOf(tool_calls)) addCallDelta(calls, piece);
  }
  if (calls.length > 0) message.tool_calls = calls.map((call) => ({ ...asToolCall(call), ...call.extra }));
  return { index, message, finish_reason: pieces.findLast((piece) => piece.finish_reason)?.finish_reason };
}

export function assemble(events: StreamEvent[]): Assembled {
  const pieces = events.flatMap(({ data }) => objectsOf(objectOf(data).choices));
  const { 0: first = [], ...others } = Object.fromEntries(groupBy(pieces, ({ index }) => String(index ?? 0)));
  const choices = [first, ...Object.values(others)].map(assembleChoice);
  let usage: unknown;
  let error: unknown;
  for (const { event, data } of events) {
    const choice = firstChoice(data) ?? {};
    usage = usageIn(objectOf(data)) ?? choice.usage ?? usage;
    error ||= errorIn(data) || choice.error || (event === "error" && data);
  }
  const body = { choices, usage };
  if (error) return { body, failure: embeddedFailure(error) };
  // Some servers give no finish reason, so usage followed by `[DONE]` also marks a complete stream.
  if (choices[0]?.finish_reason || (usage && events.at(-1)?.data === "[DONE]")) return { body };
  return endedEarly(body, "with no finish reason");
}

export function hasToken({ data }: StreamEvent): boolean {
  const { role: _role, ...fields } = objectOf(firstChoice(data)?.delta);
  return Object.values(fields).some((value) => (Array.isArray(value) ? value.length > 0 : value));
}

/** The piece of the answer's text that an event carries. */
export const textIn = ({ data }: StreamEvent): string => textOf(objectOf(firstChoice(data)?.delta).content);
