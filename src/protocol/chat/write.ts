import { type JsonObject, objectOf, parseJson } from "../../base/json.ts";
import { type Call, type Draft, fragments, type Quirk } from "../reply.ts";
import type { StreamEvent } from "../sse.ts";

const ODD_FINISH: Partial<Record<Quirk, string>> = {
  stop_with_calls: "stop",
  unknown_finish_reason: "eos",
  error_finish_reason: "error",
};

const finishOf = ({ quirk, finish }: Draft): string => (quirk && ODD_FINISH[quirk]) ?? finish;

const envelope = ({ id, model }: Draft, object: string): JsonObject => ({
  id: `chatcmpl-${id}`,
  object,
  created: 0,
  model,
});

function usageOf({ quirk, usage }: Draft): JsonObject | null {
  if (quirk === "missing_usage") return null;
  const { inputTokens = 0, outputTokens = 0, cachedTokens, reasoningTokens } = usage;
  return {
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    ...(cachedTokens !== undefined && { prompt_tokens_details: { cached_tokens: cachedTokens } }),
    ...(reasoningTokens !== undefined && { completion_tokens_details: { reasoning_tokens: reasoningTokens } }),
  };
}

function writeCall({ quirk }: Draft, { id, name, arguments: text }: Call): JsonObject {
  const written = quirk === "object_arguments" ? parseJson(text) : text;
  return { id, type: "function", function: { name, arguments: written } };
}

const contentOf = ({ quirk }: Draft, text: string): unknown =>
  quirk === "content_parts" ? [{ type: "text", text }] : text;

export function writeReply(draft: Draft): unknown {
  const { text, reasoning, calls } = draft;
  const message = {
    role: "assistant",
    content: text === undefined ? null : contentOf(draft, text),
    reasoning_content: reasoning,
    tool_calls: calls.length > 0 ? calls.map((call) => writeCall(draft, call)) : undefined,
  };
  return {
    ...envelope(draft, "chat.completion"),
    choices: [{ index: 0, message, finish_reason: finishOf(draft) }],
    usage: usageOf(draft),
  };
}

export function writeStream(draft: Draft, requestBody: JsonObject): StreamEvent[] {
  const head = envelope(draft, "chat.completion.chunk");
  const chunk = (delta: JsonObject, finish: string | null = null): JsonObject => ({
    ...head,
    choices: [{ index: 0, delta, finish_reason: finish }],
  });
  const callChunks = draft.calls.flatMap((call, position) => {
    const index = draft.quirk === "calls_without_index" ? undefined : position;
    if (draft.quirk === "object_arguments") return [chunk({ tool_calls: [{ index, ...writeCall(draft, call) }] })];
    return [
      { index, id: call.id, type: "function", function: { name: call.name, arguments: "" } },
      ...fragments(call.arguments).map((piece) => ({ index, function: { arguments: piece } })),
    ].map((part) => chunk({ tool_calls: [part] }));
  });
  const usage = objectOf(requestBody.stream_options).include_usage ? usageOf(draft) : null;
  return [
    chunk({ role: "assistant", content: draft.text === undefined ? null : "" }),
    ...fragments(draft.reasoning ?? "").map((piece) => chunk({ reasoning_content: piece })),
    ...fragments(draft.text ?? "").map((piece) => chunk({ content: contentOf(draft, piece) })),
    ...callChunks,
    chunk({}, finishOf(draft)),
    ...(usage ? [{ ...head, choices: [], usage }] : []),
    "[DONE]",
  ].map((data) => ({ data }));
}

export function writeError(status: number, message: string): unknown {
  const type = status >= 500 ? "server_error" : status === 429 ? "rate_limit_error" : "invalid_request_error";
  return { error: { message, type, param: null, code: type } };
}
