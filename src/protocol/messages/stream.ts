import { type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import { inputOf, present } from "../conversation.ts";
import { type Assembled, embeddedFailure, endedEarly } from "../failures.ts";
import type { StreamEvent } from "../sse.ts";

/** The fields of a delta that extend the field of the same name in its block. */
const JOINED = ["text", "thinking", "signature", "partial_json"];

function addDelta(block: JsonObject, delta: JsonObject): void {
  for (const field of JOINED) if (field in delta) block[field] = stringOf(block[field]) + stringOf(delta[field]);
  if (delta.citation) block.citations = [...objectsOf(block.citations), delta.citation];
}

const closeBlock = ({ partial_json: text, ...block }: JsonObject): JsonObject =>
  text ? { ...block, input: inputOf(stringOf(text)) } : block;

export function assemble(events: StreamEvent[]): Assembled {
  const blocks = new Map<unknown, JsonObject>();
  let message: JsonObject = {};
  let usage: JsonObject = {};
  let ended = false;
  let error: unknown;
  for (const { event, data } of events) {
    const chunk = objectOf(data);
    const type = chunk.type ?? event;
    if (type === "message_start") message = objectOf(chunk.message);
    if (type === "content_block_start") blocks.set(chunk.index, { ...objectOf(chunk.content_block) });
    if (type === "content_block_delta") addDelta(blocks.get(chunk.index) ?? {}, objectOf(chunk.delta));
    if (type === "message_delta") message = { ...message, ...objectOf(chunk.delta) };
    // Counts are running totals, and a null keeps the earlier count.
    usage = { ...usage, ...present(objectOf(chunk.usage ?? objectOf(chunk.message).usage)) };
    ended ||= type === "message_stop";
    error ||= chunk.error || (type === "error" && data);
  }
  // Until the stop reason comes, the output count is only that of the first token.
  if (!message.stop_reason) usage.output_tokens = undefined;
  const content = [...objectsOf(message.content), ...[...blocks.values()].map(closeBlock)];
  const body = { ...message, content, usage };
  if (error) return { body, failure: embeddedFailure(error) };
  return ended && message.stop_reason ? { body } : endedEarly(body, "before the message was complete");
}

export function hasToken({ data }: StreamEvent): boolean {
  const { delta, content_block } = objectOf(data);
  const { text, thinking, partial_json } = objectOf(delta);
  return Boolean(text || thinking || partial_json || objectOf(content_block).name);
}
