import { countOf, type JsonObject, objectOf, objectsOf, plainText, stringOf } from "../../base/json.ts";
import {
  asAssistant,
  asCall,
  asChatRequest,
  asDeclaration,
  asResult,
  asUserTurn,
  blocksOf,
  type ChatRequest,
  type ContentPart,
  chosenTool,
  imagePart,
  jsonFormat,
  type Message,
  textOf,
  textPart,
} from "../conversation.ts";
import { type Assembled, embeddedFailure, endedEarly, startOf } from "../failures.ts";
import { asReply, type Call, type Finish, type HostedCall, type Reading, type Usage, usageOf } from "../reply.ts";
import type { Received } from "../request.ts";
import type { StreamEvent } from "../sse.ts";

const CUT_OFF = new Map<unknown, Finish>([
  ["length", "length"],
  ["content-filter", "content_filter"],
]);
/** What the SDK's own providers send for a denial. */
const DENIED = "Tool execution denied.";

export const ofType = (type: string, parts: unknown): JsonObject[] =>
  objectsOf(parts).filter((part) => part.type === type);

export const ownCalls = (parts: unknown): JsonObject[] =>
  ofType("tool-call", parts).filter((call) => !call.providerExecuted);

const readCall = ({ toolCallId, toolName, input }: JsonObject): Call => asCall(toolCallId, toolName, input);

const reasoningIn = (parts: unknown): string =>
  ofType("reasoning", parts)
    .map(({ text }) => stringOf(text))
    .join("\n\n");

function readPart({ providerOptions: _options, ...part }: JsonObject): ContentPart {
  if (part.type === "text") return textPart(stringOf(part.text));
  const { mediaType, data } = part;
  if (!stringOf(mediaType).startsWith("image/") || typeof data !== "string")
    return { ...part, type: stringOf(part.type) };
  return imagePart(data.includes(":") ? data : `data:${mediaType};base64,${data}`);
}

function readResult({ toolCallId, output }: JsonObject): Message {
  const { type, value } = objectOf(output);
  const parts =
    type === "content"
      ? objectsOf(value).map(readPart)
      : [textPart(type === "execution-denied" ? DENIED : plainText(value))];
  return asResult(stringOf(toolCallId), parts, stringOf(type).startsWith("error"));
}

function readMessage({ role, content }: JsonObject): Message[] {
  const parts = blocksOf(content);
  if (role === "tool") return ofType("tool-result", parts).map(readResult);
  const said = parts.filter(({ type }) => type !== "reasoning" && !stringOf(type).startsWith("tool-")).map(readPart);
  return role === "assistant"
    ? [asAssistant(said, reasoningIn(parts), ownCalls(parts).map(readCall))]
    : asUserTurn(role, [], said);
}

export function readRequest({ body, model, stream }: Received): ChatRequest {
  const { headers: _headers, ...options } = body;
  const { prompt, tools, toolChoice, maxOutputTokens, topP, stopSequences, responseFormat, ...rest } = options;
  const [choice, format] = [objectOf(toolChoice), objectOf(responseFormat)];
  return asChatRequest(rest, {
    model,
    messages: objectsOf(prompt).flatMap(readMessage),
    tools: objectsOf(tools).map((tool) => asDeclaration(tool.name, tool.description, tool.inputSchema)),
    tool_choice: choice.type === "tool" ? chosenTool(choice.toolName) : choice.type,
    stream: stream || undefined,
    max_tokens: maxOutputTokens,
    top_p: topP,
    stop: stopSequences,
    response_format: format.type === "json" ? jsonFormat(format.schema) : undefined,
  });
}

/** Version 2 of the format, used by `ai` 5, has plain numbers. Later versions have objects, such as `{ total }`. */
function readUsage(usage: JsonObject): Usage | undefined {
  const [input, output] = [objectOf(usage.inputTokens), objectOf(usage.outputTokens)];
  const counts = {
    inputTokens: countOf(input.total ?? usage.inputTokens),
    outputTokens: countOf(output.total ?? usage.outputTokens),
    cachedTokens: countOf(input.cacheRead ?? usage.cachedInputTokens),
    cacheWriteTokens: countOf(input.cacheWrite),
    reasoningTokens: countOf(output.reasoning ?? usage.reasoningTokens),
  };
  return usageOf(counts, usage.totalTokens);
}

function hostedIn(content: unknown): HostedCall[] {
  return ofType("tool-call", content)
    .filter((call) => call.providerExecuted)
    .map((call) => {
      const answer = ofType("tool-result", content).findLast(({ toolCallId }) => toolCallId === call.toolCallId);
      const result = answer && plainText(answer.result);
      return { ...readCall(call), result, error: answer?.isError ? result : undefined };
    });
}

export function readReply(body: unknown): Reading {
  const { content, finishReason, usage: given } = objectOf(body);
  const usage = readUsage(objectOf(given));
  if (!Array.isArray(content)) return { usage, failure: { message: `The reply has no content: ${startOf(body)}` } };
  const { unified = finishReason, raw } = objectOf(finishReason);
  const reply = asReply({
    text: textOf(content),
    reasoning: reasoningIn(content),
    calls: ownCalls(content).map(readCall),
    hosted: hostedIn(content),
    cutOff: CUT_OFF.get(unified) ?? (unified === "other" || raw === "pause_turn" ? "unfinished" : undefined),
    rawFinish: stringOf(raw ?? unified),
  });
  return unified === "error"
    ? { reply, usage, failure: embeddedFailure('its finish reason is "error"') }
    : { reply, usage };
}

export function assemble(events: StreamEvent[]): Assembled {
  const parts = objectsOf(events.map(({ data }) => data));
  const joined = ["reasoning", "text"].map((type) => ({
    type,
    text: ofType(`${type}-delta`, parts)
      .map(({ delta }) => stringOf(delta))
      .join(""),
  }));
  const [finish] = ofType("finish", parts);
  const body = { ...finish, content: [...joined, ...ofType("tool-call", parts), ...ofType("tool-result", parts)] };
  const [failed] = ofType("error", parts);
  if (failed) return { body, failure: embeddedFailure(failed.error) };
  return finish ? { body } : endedEarly(body, "with no finish part");
}

export const hasToken = ({ data }: StreamEvent): boolean => /-delta$|^tool-call$/.test(stringOf(objectOf(data).type));
