import { type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import { type Assembled, embeddedFailure, endedEarly } from "../failures.ts";
import type { StreamEvent } from "../sse.ts";

const LAST_EVENTS = ["response.completed", "response.incomplete", "response.failed"];

/** Where each kind of delta goes: a field of the item, or of a part in one of the item's lists. */
const DELTAS = new Map<string, { field: string; list?: "content" | "summary"; part?: string }>([
  ["response.output_text.delta", { field: "text", list: "content", part: "output_text" }],
  ["response.refusal.delta", { field: "refusal", list: "content", part: "refusal" }],
  ["response.reasoning_text.delta", { field: "text", list: "content", part: "reasoning_text" }],
  ["response.reasoning_summary_text.delta", { field: "text", list: "summary", part: "summary_text" }],
  ["response.function_call_arguments.delta", { field: "arguments" }],
  ["response.custom_tool_call_input.delta", { field: "input" }],
]);

const typeOf = ({ event, data }: StreamEvent): string => stringOf(objectOf(data).type ?? event);

function addDelta(item: JsonObject, type: string, data: JsonObject): void {
  const target = DELTAS.get(type);
  if (!target) return;
  let holder = item;
  if (target.list) {
    const parts = objectsOf(item[target.list]);
    holder = parts[Number(data[`${target.list}_index`] ?? 0)] ?? { type: target.part };
    item[target.list] = parts.includes(holder) ? parts : [...parts, holder];
  }
  holder[target.field] = stringOf(holder[target.field]) + stringOf(data.delta);
}

/** The last event repeats the whole response, so deltas matter for a stream that breaks or a server that omits it. */
export function assemble(events: StreamEvent[]): Assembled {
  const items = new Map<unknown, JsonObject>();
  let response: JsonObject = {};
  let ended = false;
  let error: unknown;
  for (const event of events) {
    const type = typeOf(event);
    const data = objectOf(event.data);
    const key = data.output_index ?? data.item_id ?? objectOf(data.item).id;
    if (data.response) response = objectOf(data.response);
    if (data.item) items.set(key, structuredClone(objectOf(data.item)));
    if (type === "response.output_text.delta" && !items.has(key))
      items.set(key, { type: "message", role: "assistant" });
    addDelta(items.get(key) ?? {}, type, data);
    ended ||= LAST_EVENTS.includes(type);
    error ||= data.error || (type === "error" && event.data);
  }
  const repeated = ended && objectsOf(response.output).length > 0;
  const body = { ...response, output: repeated ? response.output : [...items.values()] };
  if (error) return { body, failure: embeddedFailure(error) };
  return ended ? { body } : endedEarly(body, "before the response was complete");
}

export function hasToken(event: StreamEvent): boolean {
  const { delta, item } = objectOf(event.data);
  return DELTAS.has(typeOf(event)) ? Boolean(delta) : Boolean(objectOf(item).call_id);
}
