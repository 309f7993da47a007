import { countOf, type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import { argumentsText, type ChatRequest, type Message, type ToolDeclaration, textOf } from "../conversation.ts";
import { embeddedFailure, startOf } from "../failures.ts";
import type { Call, Finish, Reading, Usage } from "../reply.ts";

const CUT_OFF = new Map<string, Finish>([
  ["length", "length"],
  ["max_tokens", "length"],
  ["model_length", "length"],
  ["content_filter", "content_filter"],
  ["safety", "content_filter"],
]);
const FAILED = ["error", "insufficient_system_resource"];

export function readRequest(body: JsonObject): ChatRequest {
  return {
    ...body,
    model: stringOf(body.model),
    // Kept as sent, however odd: the rules judge them, and the page shows them.
    messages: objectsOf(body.messages) as Message[],
    tools: body.tools ? (objectsOf(body.tools) as unknown as ToolDeclaration[]) : undefined,
  };
}

export const firstChoice = (body: unknown): JsonObject | undefined =>
  objectsOf(objectOf(body).choices).find((choice) => !choice.index);

export function readCall(call: JsonObject): Call {
  const { name: customName, input } = objectOf(call.custom);
  const { name, arguments: given } = customName ? { name: customName, arguments: { input } } : objectOf(call.function);
  return { id: stringOf(call.id), name: stringOf(name), arguments: argumentsText(given) };
}

function readReasoning(message: JsonObject): string {
  const thinking = objectsOf(message.content).map((part) => (part.type === "thinking" ? textOf(part.thinking) : ""));
  const details = objectsOf(message.reasoning_details).map((part) => stringOf(part.text ?? part.summary));
  return stringOf(message.reasoning_content) || stringOf(message.reasoning) || [...thinking, ...details].join("");
}

export const usageIn = (body: JsonObject): unknown => body.usage ?? objectOf(body.x_groq).usage;

function readUsage(body: JsonObject): Usage | undefined {
  const usage = objectOf(usageIn(body));
  const inputTokens = countOf(usage.prompt_tokens);
  const outputTokens = countOf(usage.completion_tokens);
  if (inputTokens === undefined && outputTokens === undefined) return undefined;
  return {
    inputTokens,
    outputTokens,
    cachedTokens: countOf(objectOf(usage.prompt_tokens_details).cached_tokens ?? usage.prompt_cache_hit_tokens),
    reasoningTokens: countOf(objectOf(usage.completion_tokens_details).reasoning_tokens),
  };
}

export function readReply(body: unknown): Reading {
  const usage = readUsage(objectOf(body));
  const choice = firstChoice(body);
  const rawFinish = stringOf(choice?.finish_reason) || undefined;
  const word = rawFinish?.toLowerCase() ?? "";
  if (!choice || !(choice.message || choice.error || CUT_OFF.has(word))) {
    return { usage, failure: { message: `The reply has no message: ${startOf(body)}` } };
  }
  const message = objectOf(choice.message);
  const calls = objectsOf(message.tool_calls).map(readCall);
  const reply = {
    text: textOf(message.content) || stringOf(message.refusal),
    reasoning: readReasoning(message) || undefined,
    calls,
    finish: CUT_OFF.get(word) ?? (calls.length > 0 ? "tool_calls" : "stop"),
    rawFinish,
  };
  const error = choice.error || (FAILED.includes(word) && `its finish reason is "${rawFinish}"`);
  return error ? { reply, usage, failure: embeddedFailure(error) } : { reply, usage };
}
