import { countOf, type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import { paragraphs } from "../conversation.ts";
import { embeddedFailure, startOf } from "../failures.ts";
import { asReply, type Finish, type Reading, type Usage, usageOf } from "../reply.ts";
import { callsIn, reasoningOf } from "./items.ts";

const FAILED = ["failed", "cancelled"];

export function readUsage(usage: JsonObject): Usage | undefined {
  const { cached_tokens, cache_write_tokens } = objectOf(usage.input_tokens_details);
  const counts = {
    inputTokens: countOf(usage.input_tokens),
    outputTokens: countOf(usage.output_tokens),
    cachedTokens: countOf(cached_tokens),
    cacheWriteTokens: countOf(cache_write_tokens),
    reasoningTokens: countOf(objectOf(usage.output_tokens_details).reasoning_tokens),
  };
  return usageOf(counts, usage.total_tokens);
}

function cutOff(status: string, reason: string, parts: JsonObject[]): Finish | undefined {
  if (reason === "content_filter" || parts.some((part) => part.type === "refusal")) return "content_filter";
  if (status !== "incomplete") return undefined;
  return !reason || reason.includes("tokens") ? "length" : "unfinished";
}

export function readReply(body: unknown): Reading {
  const response = objectOf(body);
  const usage = readUsage(objectOf(response.usage));
  const status = stringOf(response.status);
  const error = response.error || (FAILED.includes(status) && `its status is "${status}"`);
  if (status === "queued" || (status === "in_progress" && response.background))
    return { pending: stringOf(response.id) };
  if (!Array.isArray(response.output)) {
    const message = `The reply has no output: ${startOf(body)}`;
    return { usage, failure: error ? embeddedFailure(error) : { message } };
  }
  const output = objectsOf(response.output);
  const parts = output.flatMap((item) => (item.type === "message" ? objectsOf(item.content) : []));
  const { calls, hosted } = callsIn(output);
  const awaitsApproval = calls.length === 0 && output.some(({ type }) => type === "mcp_approval_request");
  const reason = stringOf(objectOf(response.incomplete_details).reason);
  const reply = asReply({
    text: parts.map((part) => stringOf(part.text ?? part.refusal)).join(""),
    reasoning: paragraphs(output.filter((item) => item.type === "reasoning").map(reasoningOf)),
    calls,
    hosted,
    cutOff: cutOff(status, reason, parts) ?? (awaitsApproval ? "unfinished" : undefined),
    rawFinish: reason || status,
  });
  return error ? { reply, usage, failure: embeddedFailure(error) } : { reply, usage };
}
