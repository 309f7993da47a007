import { countOf, type JsonObject, objectOf, objectsOf, parseJson, plainText, stringOf } from "../../base/json.ts";
import {
  asAssistant,
  asCall,
  asChatRequest,
  asDeclaration,
  asResult,
  asUserTurn,
  type ChatRequest,
  type ContentPart,
  chosenTool,
  imagePart,
  jsonFormat,
  type Message,
  paragraphs,
  textOf,
  textPart,
} from "../conversation.ts";
import { startOf } from "../failures.ts";
import type { Call, Finish, HostedCall, Reading, Usage } from "../reply.ts";
import { asReply, sumOf, usageOf } from "../reply.ts";
import type { Received } from "../request.ts";

const CUT_OFF = new Map<unknown, Finish>([
  ["max_tokens", "length"],
  ["model_context_window_exceeded", "length"],
  ["guardrail_intervened", "content_filter"],
  ["content_filtered", "content_filter"],
  ["refusal", "content_filter"],
  ["malformed_model_output", "unfinished"],
  ["malformed_tool_use", "unfinished"],
  ["pause_turn", "unfinished"],
]);

/** The contents of the blocks of one kind. A block's only key is its kind, as in `{ toolUse: { ... } }`. */
export const inBlocks = (blocks: unknown, kind: string): JsonObject[] =>
  objectsOf(objectsOf(blocks).map((block) => block[kind]));

function readPart(block: JsonObject): ContentPart {
  if (typeof block.text === "string") return textPart(block.text);
  if ("json" in block) return textPart(plainText(block.json));
  if (block.citationsContent) return textPart(textOf(saidIn(objectOf(block.citationsContent).content)));
  const { format, source } = objectOf(block.image);
  const { bytes } = objectOf(source);
  return bytes ? imagePart(`data:image/${format};base64,${bytes}`) : { ...block, type: Object.keys(block)[0] ?? "" };
}

const saidIn = (blocks: unknown): ContentPart[] =>
  objectsOf(blocks)
    .filter((block) => !(block.toolUse || block.toolResult || block.reasoningContent || block.cachePoint))
    .map(readPart);

const reasoningIn = (blocks: unknown): string =>
  paragraphs(inBlocks(blocks, "reasoningContent").map(({ reasoningText }) => objectOf(reasoningText).text));

const readCall = ({ toolUseId, name, input }: JsonObject): Call => asCall(toolUseId, name, input);

export const ownUses = (blocks: unknown): JsonObject[] =>
  inBlocks(blocks, "toolUse").filter(({ type }) => type !== "server_tool_use");

function hostedIn(blocks: unknown): HostedCall[] {
  return inBlocks(blocks, "toolUse")
    .filter(({ type }) => type === "server_tool_use")
    .map((use) => {
      const answer = inBlocks(blocks, "toolResult").find(({ toolUseId }) => toolUseId === use.toolUseId);
      const result = answer && textOf(saidIn(answer.content));
      return { ...readCall(use), result, error: answer?.status === "error" ? result : undefined };
    });
}

function readMessage({ role, content }: JsonObject): Message[] {
  if (role === "assistant") return [asAssistant(saidIn(content), reasoningIn(content), ownUses(content).map(readCall))];
  const results = inBlocks(content, "toolResult").map((result) =>
    asResult(stringOf(result.toolUseId), saidIn(result.content), result.status === "error"),
  );
  return asUserTurn(role, results, saidIn(content));
}

export function readRequest({ body, model, stream }: Received): ChatRequest {
  const { system, messages, toolConfig, inferenceConfig, ...rest } = body;
  const { tools, toolChoice } = objectOf(toolConfig);
  const { maxTokens, temperature, topP, stopSequences } = objectOf(inferenceConfig);
  const { auto, any, tool } = objectOf(toolChoice);
  const { schema } = objectOf(objectOf(objectOf(objectOf(body.outputConfig).textFormat).structure).jsonSchema);
  const declared = [...inBlocks(tools, "toolSpec"), ...inBlocks(tools, "systemTool")].map(
    ({ name, description, inputSchema }) => asDeclaration(name, description, objectOf(inputSchema).json),
  );
  const opening = saidIn(system).length > 0 ? [{ role: "system", content: system }] : [];
  return asChatRequest(rest, {
    model,
    messages: [...opening, ...objectsOf(messages)].flatMap(readMessage),
    tools: declared,
    tool_choice: tool ? chosenTool(objectOf(tool).name) : any ? "required" : auto && "auto",
    stream: stream || undefined,
    max_tokens: maxTokens,
    temperature,
    top_p: topP,
    stop: stopSequences,
    response_format: schema && jsonFormat(parseJson(stringOf(schema))),
  });
}

/** Bedrock's `inputTokens` leaves out the tokens that were read from the cache or written to it. */
function readUsage(usage: JsonObject): Usage | undefined {
  const counts = {
    inputTokens: sumOf(usage.inputTokens, usage.cacheReadInputTokens, usage.cacheWriteInputTokens),
    outputTokens: countOf(usage.outputTokens),
    cachedTokens: countOf(usage.cacheReadInputTokens),
    cacheWriteTokens: countOf(usage.cacheWriteInputTokens),
  };
  return usageOf(counts, usage.totalTokens);
}

export function readReply(body: unknown): Reading {
  const { output, stopReason, usage: given } = objectOf(body);
  const usage = readUsage(objectOf(given));
  const { content } = objectOf(objectOf(output).message);
  if (!Array.isArray(content)) return { usage, failure: { message: `The reply has no message: ${startOf(body)}` } };
  const reply = asReply({
    text: textOf(saidIn(content)),
    reasoning: reasoningIn(content),
    calls: ownUses(content).map(readCall),
    hosted: hostedIn(content),
    cutOff: CUT_OFF.get(stopReason),
    rawFinish: stringOf(stopReason),
  });
  return { reply, usage };
}
