import { type JsonObject, objectsOf, stringOf } from "../../base/json.ts";
import { customInput } from "../conversation.ts";
import { type Draft, type Finish, fragments } from "../reply.ts";
import type { Received } from "../request.ts";
import type { StreamEvent } from "../sse.ts";

const INCOMPLETE: Partial<Record<Finish, string>> = {
  length: "max_output_tokens",
  content_filter: "content_filter",
  unfinished: "max_messages",
};
const SERVER_ERROR = { code: "server_error", message: "The model failed to generate a response." };

function statusOf({ quirk, finish }: Draft): string {
  if (quirk === "error_finish_reason") return "failed";
  return INCOMPLETE[finish] ? "incomplete" : "completed";
}

function outputOf(draft: Draft, { body }: Received): JsonObject[] {
  const isCustom = (name: string): boolean =>
    objectsOf(body.tools).some((tool) => tool.type === "custom" && tool.name === name);
  const encrypted = [body.include].flat().includes("reasoning.encrypted_content") && {
    encrypted_content: btoa(draft.id),
  };
  const { id, text, reasoning, calls } = draft;
  const status = statusOf(draft) === "completed" ? "completed" : "incomplete";
  const content = [{ type: "output_text", text, annotations: [], logprobs: [] }];
  return [
    ...(reasoning
      ? [{ type: "reasoning", id: `rs_${id}`, summary: [{ type: "summary_text", text: reasoning }], ...encrypted }]
      : []),
    ...(text === undefined ? [] : [{ type: "message", id: `msg_${id}`, role: "assistant", status, content }]),
    ...calls.map(({ id: call_id, name, arguments: given }, at) =>
      isCustom(name)
        ? { type: "custom_tool_call", id: `ctc_${id}_${at}`, status, call_id, name, input: customInput(given) }
        : { type: "function_call", id: `fc_${id}_${at}`, status, call_id, name, arguments: given },
    ),
  ];
}

function writeUsage({ quirk, usage }: Draft): JsonObject | undefined {
  if (quirk === "missing_usage") return undefined;
  const { inputTokens = 0, outputTokens = 0, cachedTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 } = usage;
  return {
    input_tokens: inputTokens,
    input_tokens_details: { cached_tokens: cachedTokens, cache_write_tokens: cacheWriteTokens },
    output_tokens: outputTokens,
    output_tokens_details: { reasoning_tokens: reasoningTokens },
    total_tokens: inputTokens + outputTokens,
  };
}

const started = ({ id, model }: Draft, { body }: Received): JsonObject => ({
  id: `resp_${id}`,
  object: "response",
  created_at: 0,
  model,
  background: body.background === true,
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

export function writeReply(draft: Draft, request: Received): JsonObject {
  const status = statusOf(draft);
  return {
    ...started(draft, request),
    status,
    error: status === "failed" ? SERVER_ERROR : null,
    incomplete_details: status === "incomplete" ? { reason: INCOMPLETE[draft.finish] } : null,
    output: outputOf(draft, request),
    usage: writeUsage(draft),
  };
}

export function writeHeld(draft: Draft, request: Received): { id: string; queued?: unknown } {
  const waits = request.body.background === true && !request.stream;
  return { id: `resp_${draft.id}`, queued: waits ? { ...started(draft, request), status: "queued" } : undefined };
}

/** The events for one part: an empty part, its text in deltas, and then the whole text and the whole part. */
function partEvents(part: JsonObject, partType: string, textType: string, shared: JsonObject): JsonObject[] {
  return [
    { type: `${partType}.added`, part: { ...part, text: "" } },
    ...fragments(stringOf(part.text)).map((delta) => ({ type: `${textType}.delta`, delta })),
    { type: `${textType}.done`, text: part.text },
    { type: `${partType}.done`, part },
  ].map((event) => ({ ...event, ...shared }));
}

/** An item's empty fields in `output_item.added`, and the events that then fill them. */
function fillingOf(item: JsonObject): { empty: JsonObject; events: JsonObject[] } {
  if (item.call_id !== undefined) {
    const field = item.type === "function_call" ? "arguments" : "input";
    const deltas = fragments(stringOf(item[field])).map((delta) => ({ type: `${item.type}_${field}.delta`, delta }));
    const done = { type: `${item.type}_${field}.done`, name: item.name, [field]: item[field] };
    return { empty: { status: "in_progress", [field]: "" }, events: [...deltas, done] };
  }
  const [part = {}] = objectsOf(item.summary ?? item.content);
  if (item.type === "reasoning") {
    const events = partEvents(part, "reasoning_summary_part", "reasoning_summary_text", { summary_index: 0 });
    return { empty: { summary: [] }, events };
  }
  const events = partEvents(part, "content_part", "output_text", { content_index: 0, logprobs: [] });
  return { empty: { status: "in_progress", content: [] }, events };
}

export function writeStream(draft: Draft, request: Received): StreamEvent[] {
  const itemEvents = outputOf(draft, request).flatMap((item, output_index) => {
    const { empty, events } = fillingOf(item);
    return [
      { type: "output_item.added", output_index, item: { ...item, ...empty } },
      ...events.map((event) => ({ ...event, output_index, item_id: item.id })),
      { type: "output_item.done", output_index, item },
    ];
  });
  return [
    { type: "created", response: started(draft, request) },
    { type: "in_progress", response: started(draft, request) },
    ...itemEvents,
    { type: statusOf(draft), response: writeReply(draft, request) },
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
