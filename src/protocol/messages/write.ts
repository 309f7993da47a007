import { type JsonObject, stringOf } from "../../base/json.ts";
import { type Draft, type Finish, fragments, type Quirk } from "../reply.ts";
import type { StreamEvent } from "../sse.ts";
import { inputOf } from "./read.ts";

const STOP_REASONS: Record<Finish, string> = {
  stop: "end_turn",
  tool_calls: "tool_use",
  length: "max_tokens",
  content_filter: "refusal",
};
const ODD_STOP_REASONS: Partial<Record<Quirk, string>> = { stop_with_calls: "end_turn", unknown_finish_reason: "eos" };
const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  409: "conflict_error",
  429: "rate_limit_error",
  504: "timeout_error",
  529: "overloaded_error",
};

/** A block as a plain reply has it, as a stream opens it, and the deltas that fill it. */
interface Block {
  whole: JsonObject;
  empty: JsonObject;
  deltas: JsonObject[];
}

const deltasOf = (type: string, field: string, text: string): JsonObject[] =>
  fragments(text).map((piece) => ({ type, [field]: piece }));

/** Neither half is blank, because the API would refuse a blank block when the agent sends it back. */
function textsOf({ text = "", quirk }: Draft): string[] {
  const halves = quirk === "content_parts" && /^(\s*\S)(.*\S.*)$/su.exec(text);
  return halves ? halves.slice(1) : [text].filter(Boolean);
}

function blocksFor(draft: Draft): Block[] {
  const signature = `signature${draft.id}`;
  const thinking = [stringOf(draft.reasoning)].filter(Boolean).map((text) => ({
    whole: { type: "thinking", thinking: text, signature },
    empty: { thinking: "", signature: "" },
    deltas: [...deltasOf("thinking_delta", "thinking", text), { type: "signature_delta", signature }],
  }));
  const texts = textsOf(draft).map((text) => ({
    whole: { type: "text", text, citations: null },
    empty: { text: "" },
    deltas: deltasOf("text_delta", "text", text),
  }));
  const calls = draft.calls.map(({ id, name, arguments: text }) => ({
    whole: { type: "tool_use", id, name, input: inputOf(text), caller: { type: "direct" } },
    empty: { input: {} },
    deltas: [{ type: "input_json_delta", partial_json: "" }, ...deltasOf("input_json_delta", "partial_json", text)],
  }));
  return [...thinking, ...texts, ...calls];
}

function usageOf({ usage }: Draft): JsonObject {
  const { inputTokens = 0, outputTokens = 0, cachedTokens, reasoningTokens } = usage;
  return {
    input_tokens: inputTokens - (cachedTokens ?? 0),
    cache_creation_input_tokens: 0,
    cache_read_input_tokens: cachedTokens ?? 0,
    output_tokens: outputTokens,
    output_tokens_details: reasoningTokens === undefined ? null : { thinking_tokens: reasoningTokens },
  };
}

const endingOf = ({ quirk, finish }: Draft): JsonObject => ({
  stop_reason: (quirk && ODD_STOP_REASONS[quirk]) ?? STOP_REASONS[finish],
  stop_sequence: null,
  stop_details: null,
  container: null,
});

export function writeReply(draft: Draft): JsonObject {
  return {
    id: `msg_${draft.id}`,
    type: "message",
    role: "assistant",
    model: draft.model,
    content: blocksFor(draft).map((block) => block.whole),
    ...endingOf(draft),
    usage: usageOf(draft),
  };
}

export function writeStream(draft: Draft): StreamEvent[] {
  const usage = usageOf(draft);
  const soFar = { ...usage, output_tokens: 0, output_tokens_details: null };
  return [
    { type: "message_start", message: { ...writeReply(draft), content: [], stop_reason: null, usage: soFar } },
    ...blocksFor(draft).flatMap(({ whole, empty, deltas }, index) => [
      { type: "content_block_start", index, content_block: { ...whole, ...empty } },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: endingOf(draft), usage },
    { type: "message_stop" },
  ].map((data) => ({ event: data.type, data }));
}

export function writeError(status: number, message: string): unknown {
  const type = ERROR_TYPES[status] ?? (status >= 500 ? "api_error" : "invalid_request_error");
  return { type: "error", error: { type, message }, request_id: null };
}
