import { type JsonObject, objectsOf, stringOf } from "../../base/json.ts";
import { type Draft, type Finish, fragments } from "../reply.ts";
import type { StreamEvent } from "../sse.ts";

const INCOMPLETE: Partial<Record<Finish, string>> = { length: "max_output_tokens", content_filter: "content_filter" };
const SERVER_ERROR = { code: "server_error", message: "The model failed to generate a response." };

function statusOf({ quirk, finish }: Draft): string {
  if (quirk === "error_finish_reason") return "failed";
  return INCOMPLETE[finish] ? "incomplete" : "completed";
}

function outputOf(draft: Draft): JsonObject[] {
  const { id, text, reasoning, calls } = draft;
  const status = statusOf(draft) === "completed" ? "completed" : "incomplete";
  const content = [{ type: "output_text", text, annotations: [], logprobs: [] }];
  return [
    ...(reasoning ? [{ type: "reasoning", id: `rs_${id}`, summary: [{ type: "summary_text", text: reasoning }] }] : []),
    ...(text === undefined ? [] : [{ type: "message", id: `msg_${id}`, role: "assistant", status, content }]),
    ...calls.map((call, at) => ({
      type: "function_call",
      id: `fc_${id}_${at}`,
      status,
      call_id: call.id,
      name: call.name,
      arguments: call.arguments,
    })),
  ];
}

function usageOf({ quirk, usage }: Draft): JsonObject | undefined {
  if (quirk === "missing_usage") return undefined;
  const { inputTokens = 0, outputTokens = 0, cachedTokens = 0, reasoningTokens = 0 } = usage;
  return {
    input_tokens: inputTokens,
    input_tokens_details: { cached_tokens: cachedTokens, cache_write_tokens: 0 },
    output_tokens: outputTokens,
    output_tokens_details: { reasoning_tokens: reasoningTokens },
    total_tokens: inputTokens + outputTokens,
  };
}

const started = ({ id, model }: Draft): JsonObject => ({
  id: `resp_${id}`,
  object: "response",
  created_at: 0,
  model,
  status: "in_progress",
  error: null,
  incomplete_details: null,
  instructions: null,
  metadata: {},
  parallel_tool_calls: true,
  temperature: null,
  top_p: null,
  tool_choice: "auto",
  tools: [],
  output: [],
});

export function writeReply(draft: Draft): JsonObject {
  const status = statusOf(draft);
  return {
    ...started(draft),
    status,
    error: status === "failed" ? SERVER_ERROR : null,
    incomplete_details: status === "incomplete" ? { reason: INCOMPLETE[draft.finish] } : null,
    output: outputOf(draft),
    usage: usageOf(draft),
  };
}

/** A part opens empty, its text arrives in pieces, and both are then repeated whole. */
function partEvents(part: JsonObject, partType: string, textType: string, shared: JsonObject): JsonObject[] {
  return [
    { type: `${partType}.added`, part: { ...part, text: "" } },
    ...fragments(stringOf(part.text)).map((delta) => ({ type: `${textType}.delta`, delta })),
    { type: `${textType}.done`, text: part.text },
    { type: `${partType}.done`, part },
  ].map((event) => ({ ...event, ...shared }));
}

/** What an item lacks when it opens, and the events that fill it. */
function fillingOf(item: JsonObject): { empty: JsonObject; events: JsonObject[] } {
  if (item.type === "function_call") {
    const pieces = fragments(stringOf(item.arguments));
    const deltas = pieces.map((delta) => ({ type: "function_call_arguments.delta", delta }));
    const done = { type: "function_call_arguments.done", name: item.name, arguments: item.arguments };
    return { empty: { status: "in_progress", arguments: "" }, events: [...deltas, done] };
  }
  const [part = {}] = objectsOf(item.summary ?? item.content);
  if (item.type === "reasoning") {
    const events = partEvents(part, "reasoning_summary_part", "reasoning_summary_text", { summary_index: 0 });
    return { empty: { summary: [] }, events };
  }
  const events = partEvents(part, "content_part", "output_text", { content_index: 0, logprobs: [] });
  return { empty: { status: "in_progress", content: [] }, events };
}

export function writeStream(draft: Draft): StreamEvent[] {
  const itemEvents = outputOf(draft).flatMap((item, output_index) => {
    const { empty, events } = fillingOf(item);
    return [
      { type: "output_item.added", output_index, item: { ...item, ...empty } },
      ...events.map((event) => ({ ...event, output_index, item_id: item.id })),
      { type: "output_item.done", output_index, item },
    ];
  });
  return [
    { type: "created", response: started(draft) },
    { type: "in_progress", response: started(draft) },
    ...itemEvents,
    { type: statusOf(draft), response: writeReply(draft) },
  ].map((data: JsonObject, sequence_number) => {
    const type = `response.${data.type}`;
    return { event: type, data: { ...data, type, sequence_number } };
  });
}

/** Clients differ on whether the error's fields are at the top or under `error`, so they are in both places. */
export function writeStreamError(message: string): StreamEvent {
  const error = { type: "server_error", code: "server_error", message, param: null };
  return { event: "error", data: { ...error, type: "error", sequence_number: 0, error } };
}
