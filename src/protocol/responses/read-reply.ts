import { countOf, type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import { embeddedFailure, startOf } from "../failures.ts";
import type { Finish, Reading, Usage } from "../reply.ts";
import { isCall, isHostedCall, readCall, readHostedCall, reasoningOf } from "./items.ts";

const FAILED = ["failed", "cancelled"];

function readUsage(usage: JsonObject): Usage | undefined {
  const inputTokens = countOf(usage.input_tokens);
  const outputTokens = countOf(usage.output_tokens);
  if (inputTokens === undefined && outputTokens === undefined) return undefined;
  return {
    inputTokens,
    outputTokens,
    cachedTokens: countOf(objectOf(usage.input_tokens_details).cached_tokens),
    reasoningTokens: countOf(objectOf(usage.output_tokens_details).reasoning_tokens),
  };
}

function cutOff(status: string, reason: string, parts: JsonObject[]): Finish | undefined {
  if (reason === "content_filter" || parts.some((part) => part.type === "refusal")) return "content_filter";
  return status === "incomplete" ? "length" : undefined;
}

export function readReply(body: unknown): Reading {
  const response = objectOf(body);
  const usage = readUsage(objectOf(response.usage));
  const status = stringOf(response.status);
  const error = response.error || (FAILED.includes(status) && `its status is "${status}"`);
  if (!Array.isArray(response.output)) {
    const message = `The reply has no output: ${startOf(body)}`;
    return { usage, failure: error ? embeddedFailure(error) : { message } };
  }
  const output = objectsOf(response.output);
  const parts = output.flatMap((item) => (item.type === "message" ? objectsOf(item.content) : []));
  const thoughts = output.filter((item) => item.type === "reasoning").map(reasoningOf);
  const calls = output.filter(isCall).map(readCall);
  const hosted = output.filter(isHostedCall).map(readHostedCall);
  const reason = stringOf(objectOf(response.incomplete_details).reason);
  const reply = {
    text: parts.map((part) => stringOf(part.text ?? part.refusal)).join(""),
    reasoning: thoughts.filter(Boolean).join("\n\n") || undefined,
    calls,
    ...(hosted.length > 0 && { hosted }),
    finish: cutOff(status, reason, parts) ?? (calls.length > 0 ? "tool_calls" : "stop"),
    rawFinish: reason || status || undefined,
  };
  return error ? { reply, usage, failure: embeddedFailure(error) } : { reply, usage };
}
