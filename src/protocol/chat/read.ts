import { countOf, type JsonObject, objectOf, objectsOf, plainText, stringOf } from "../../base/json.ts";
import { asCall, asToolCall, type ChatRequest, type Message, type ToolDeclaration, textOf } from "../conversation.ts";
import { embeddedFailure, startOf } from "../failures.ts";
import { asReply, type Call, type Finish, type HostedCall, type Reading, type Usage, usageOf } from "../reply.ts";
import type { Received } from "../request.ts";

const CUT_OFF = new Map<string, Finish>([
  ["length", "length"],
  ["max_tokens", "length"],
  ["model_length", "length"],
  ["model_context_window_exceeded", "length"],
  ["content_filter", "content_filter"],
  ["content_filtered", "content_filter"],
  ["guardrail_intervened", "content_filter"],
  ["recitation", "content_filter"],
  ["prohibited_content", "content_filter"],
  ["safety", "content_filter"],
  ["sensitive", "content_filter"],
  ["refusal", "content_filter"],
  ["pause_turn", "unfinished"],
  ["abort", "unfinished"],
  ["function_call_filter", "unfinished"],
  ["malformed_function_call", "unfinished"],
]);
const FAILED = ["error", "insufficient_system_resource"];

/** Converts the legacy `function_call` and `function` role. Other fields stay as sent, for the rules and the page. */
function readMessage(message: JsonObject): JsonObject {
  if (message.role === "function") return { ...message, role: "tool", tool_call_id: "" };
  if (!objectOf(message.function_call).name || message.tool_calls) return message;
  const { function_call: call, ...rest } = message;
  return { ...rest, tool_calls: [asToolCall(readCall({ function: call }))] };
}

export function readRequest({ body, model }: Received): ChatRequest {
  const functions = objectsOf(body.functions).map((declared) => ({ type: "function", function: declared }));
  const tools: object[] = [...objectsOf(body.tools), ...functions];
  return {
    ...body,
    model,
    messages: objectsOf(body.messages).map(readMessage) as Message[],
    tools: (body.tools ?? body.functions) ? (tools as ToolDeclaration[]) : undefined,
  };
}

export const firstChoice = (body: unknown): JsonObject | undefined =>
  objectsOf(objectOf(body).choices).find((choice) => !choice.index);

export function readCall(call: JsonObject): Call {
  const { name: customName, input } = objectOf(call.custom);
  const { name, arguments: given } = customName ? { name: customName, arguments: { input } } : objectOf(call.function);
  return asCall(call.id, name, given);
}

function readReasoning(message: JsonObject): string {
  const thinking = objectsOf(message.content).map((part) => (part.type === "thinking" ? textOf(part.thinking) : ""));
  const details = objectsOf(message.reasoning_details).map((part) => stringOf(part.text ?? part.summary));
  return stringOf(message.reasoning_content) || stringOf(message.reasoning) || [...thinking, ...details].join("");
}

export const usageIn = (body: JsonObject): unknown => body.usage ?? objectOf(body.x_groq).usage;

function readUsage(body: JsonObject): Usage | undefined {
  const usage = objectOf(usageIn(body));
  const details = objectOf(usage.prompt_tokens_details);
  const cached =
    usage.prompt_cache_hit_tokens ?? usage.cached_tokens ?? usage.num_cached_tokens ?? usage.cache_read_input_tokens;
  const counts = {
    inputTokens: countOf(usage.prompt_tokens),
    outputTokens: countOf(usage.completion_tokens),
    cachedTokens: countOf(details.cached_tokens || (cached ?? details.cached_tokens)),
    cacheWriteTokens: countOf(details.cache_write_tokens ?? usage.cache_creation_input_tokens),
    reasoningTokens: countOf(objectOf(usage.completion_tokens_details).reasoning_tokens ?? usage.reasoning_tokens),
  };
  return usageOf(counts, usage.total_tokens);
}

function callsIn({ tool_calls, function_call }: JsonObject): Call[] {
  const calls = objectsOf(tool_calls);
  return (calls.length === 0 && objectOf(function_call).name ? [{ function: function_call }] : calls).map(readCall);
}

/** The tools that Groq ran itself. A stream sends each tool a second time, with its output. */
function hostedIn({ executed_tools }: JsonObject): HostedCall[] {
  const latest = new Map(objectsOf(executed_tools).map((tool) => [tool.index, tool]));
  return [...latest.values()].map(({ index, name, type, arguments: given, output }) => ({
    ...asCall(String(index), name ?? type, given),
    result: output == null ? undefined : plainText(output),
  }));
}

export function readReply(body: unknown): Reading {
  const usage = readUsage(objectOf(body));
  const choice = firstChoice(body);
  const rawFinish = stringOf(choice?.finish_reason);
  // Gemini adds its own reason, as in "content_filter: RECITATION".
  const word = rawFinish.toLowerCase().replace(/:.*/s, "");
  if (!choice || !(choice.message || choice.error || CUT_OFF.has(word))) {
    return { usage, failure: { message: `The reply has no message: ${startOf(body)}` } };
  }
  const message = objectOf(choice.message);
  const others = objectsOf(objectOf(body).choices).filter((other) => other !== choice);
  const reply = asReply({
    text: textOf(message.content) || stringOf(message.refusal) || stringOf(objectOf(message.audio).transcript),
    reasoning: readReasoning(message),
    calls: callsIn(message),
    hosted: hostedIn(message),
    otherCalls: others.flatMap((other) => callsIn(objectOf(other.message))),
    cutOff: CUT_OFF.get(word) ?? (message.refusal ? "content_filter" : undefined),
    rawFinish,
  });
  const error = choice.error || (FAILED.includes(word) && `its finish reason is "${rawFinish}"`);
  return error ? { reply, usage, failure: embeddedFailure(error) } : { reply, usage };
}
