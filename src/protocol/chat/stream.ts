import { isObject, type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import { textOf } from "../conversation.ts";
import { embeddedFailure, errorIn } from "../failures.ts";
import type { Failure } from "../reply.ts";
import type { StreamEvent } from "../sse.ts";
import { firstChoice, usageIn } from "./read.ts";

interface OpenCall {
  index: unknown;
  id: string;
  name: string;
  arguments: string;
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
  else if (Array.isArray(value) || Array.isArray(sofar)) message[field] = [...asParts(sofar), ...asParts(value)];
  else message[field] = typeof value === "string" ? stringOf(sofar) + value : value;
}

export function assemble(events: StreamEvent[]): { body: unknown; failure?: Failure } {
  const message: JsonObject = { role: "assistant", content: null };
  const calls: OpenCall[] = [];
  let finish: unknown;
  let usage: unknown;
  let error: unknown;
  for (const { event, data } of events) {
    const chunk = objectOf(data);
    const choice = firstChoice(chunk) ?? {};
    const { role: _role, tool_calls, ...fields } = objectOf(choice.delta);
    for (const [field, value] of Object.entries(fields)) addField(message, field, value);
    for (const delta of objectsOf(tool_calls)) addCallDelta(calls, delta);
    finish = choice.finish_reason || finish;
    usage = usageIn(chunk) ?? choice.usage ?? usage;
    error ||= errorIn(chunk) || choice.error || (event === "error" && data);
  }
  if (calls.length > 0) {
    message.tool_calls = calls.map(({ id, name, arguments: text, extra }) => ({
      id,
      type: "function",
      function: { name, arguments: text },
      ...extra,
    }));
  }
  const body = { choices: [{ index: 0, message, finish_reason: finish }], usage };
  if (error) return { body, failure: embeddedFailure(error) };
  return finish
    ? { body }
    : { body, failure: { message: "The stream ended with no finish reason.", unfinished: true } };
}

export function hasToken({ data }: StreamEvent): boolean {
  const { role: _role, ...fields } = objectOf(firstChoice(data)?.delta);
  return Object.values(fields).some((value) => (Array.isArray(value) ? value.length > 0 : value));
}

/** The piece of the answer's text that an event carries. */
export const textIn = ({ data }: StreamEvent): string => textOf(objectOf(firstChoice(data)?.delta).content);
