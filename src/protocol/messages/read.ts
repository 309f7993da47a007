import {
  countOf,
  isObject,
  type JsonObject,
  objectOf,
  objectsOf,
  parseJson,
  plainText,
  stringOf,
} from "../../base/json.ts";
import {
  argumentsText,
  asContent,
  asDeclaration,
  asToolCall,
  type ChatRequest,
  type ContentPart,
  type Message,
  textOf,
} from "../conversation.ts";
import { startOf } from "../failures.ts";
import type { Call, Finish, HostedCall, Reading, Usage } from "../reply.ts";

const CUT_OFF = new Map<unknown, Finish>([
  ["max_tokens", "length"],
  ["model_context_window_exceeded", "length"],
  ["refusal", "content_filter"],
]);

/** Cache marks are dropped: agents move them from call to call, and the message stays the same message. */
function readPart({ cache_control: _mark, ...block }: JsonObject): ContentPart {
  if (block.type === "text") return { type: "text", text: stringOf(block.text) };
  const { type, url, media_type, data } = objectOf(block.source);
  const address = type === "base64" ? `data:${media_type};base64,${data}` : url;
  if (block.type === "image" && address) return { type: "image_url", image_url: { url: address } };
  return { ...block, type: stringOf(block.type) };
}

const contentOf = (blocks: JsonObject[]): string | ContentPart[] => asContent(blocks.map(readPart));

function readAssistant(blocks: JsonObject[]): Message {
  const said = blocks.filter(({ type }) => type !== "tool_use" && type !== "thinking");
  const calls = callsIn(blocks).map(asToolCall);
  const reasoning = thinkingIn(blocks);
  return {
    role: "assistant",
    content: said.length > 0 ? contentOf(said) : null,
    ...(reasoning && { reasoning_content: reasoning }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

const readResult = ({ tool_use_id, content, is_error, status }: JsonObject): Message => ({
  role: "tool",
  tool_call_id: stringOf(tool_use_id),
  content: contentOf(blocksOf(content)),
  ...((is_error === true || status === "failed") && { is_error: true }),
});

function readMessage({ role, content }: JsonObject): Message[] {
  const blocks = blocksOf(content);
  if (role === "assistant") return [readAssistant(blocks)];
  const results = blocks.filter(({ type }) => type === "tool_result").map(readResult);
  const said = blocks.filter(({ type }) => type !== "tool_result");
  if (results.length > 0 && said.length === 0) return results;
  // The role is kept as sent, however odd: the rules judge it, and the page shows it.
  return [...results, { role: role as Message["role"], content: contentOf(said) }];
}

function readChoice({ type, name }: JsonObject): unknown {
  if (type === "tool") return { type: "function", function: { name } };
  return type === "any" ? "required" : type;
}

export function readRequest(body: JsonObject): ChatRequest {
  const { system, messages, tools, tool_choice, stop_sequences, ...rest } = body;
  const { format, effort } = objectOf(body.output_config);
  const declared = objectsOf(tools).map((tool) =>
    asDeclaration(stringOf(tool.name ?? tool.type), tool.description, tool.input_schema),
  );
  const renamed = {
    tools: declared.length > 0 ? declared : undefined,
    tool_choice: readChoice(objectOf(tool_choice)),
    parallel_tool_calls: objectOf(tool_choice).disable_parallel_tool_use ? false : undefined,
    stop: stop_sequences,
    response_format: format && { type: "json_schema", json_schema: { schema: objectOf(format).schema } },
    reasoning_effort: effort,
  };
  return {
    ...rest,
    ...Object.fromEntries(Object.entries(renamed).filter(([, value]) => value != null)),
    model: stringOf(body.model),
    messages: [...(system ? [{ role: "system", content: system }] : []), ...objectsOf(messages)].flatMap(readMessage),
  };
}

function readUsage(usage: JsonObject): Usage | undefined {
  const fresh = countOf(usage.input_tokens);
  const outputTokens = countOf(usage.output_tokens);
  if (fresh === undefined && outputTokens === undefined) return undefined;
  const cachedTokens = countOf(usage.cache_read_input_tokens);
  // `input_tokens` leaves out what was read from the cache and what was written to it.
  const throughCache = (cachedTokens ?? 0) + (countOf(usage.cache_creation_input_tokens) ?? 0);
  return {
    inputTokens: fresh === undefined ? undefined : fresh + throughCache,
    outputTokens,
    cachedTokens,
    reasoningTokens: countOf(objectOf(usage.output_tokens_details).thinking_tokens),
  };
}

export function readReply(body: unknown): Reading {
  const message = objectOf(body);
  const usage = readUsage(objectOf(message.usage));
  if (!Array.isArray(message.content)) {
    return { usage, failure: { message: `The reply has no content: ${startOf(body)}` } };
  }
  const blocks = objectsOf(message.content);
  const [calls, hosted] = [callsIn(blocks), hostedCallsIn(blocks)];
  const reply = {
    text: textOf(blocks),
    reasoning: thinkingIn(blocks) || undefined,
    calls,
    ...(hosted.length > 0 && { hosted }),
    finish: CUT_OFF.get(message.stop_reason) ?? (calls.length > 0 ? "tool_calls" : "stop"),
    rawFinish: stringOf(message.stop_reason) || undefined,
  };
  return { reply, usage };
}

/** Content as blocks. A string is short for one text block. */
export const blocksOf = (content: unknown): JsonObject[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : objectsOf(content);

/** A call's `input`. Arguments that are not a JSON object stay text, so that they are never repaired and run. */
export function inputOf(text: string): JsonObject | string {
  const parsed = parseJson(argumentsText(text));
  return isObject(parsed) ? parsed : text;
}

export const callsIn = (blocks: JsonObject[]): Call[] =>
  blocks
    .filter((block) => block.type === "tool_use")
    .map(({ id, name, input }) => ({ id: stringOf(id), name: stringOf(name), arguments: argumentsText(input) }));

function hostedCallsIn(blocks: JsonObject[]): HostedCall[] {
  return blocks
    .filter(({ type }) => type === "server_tool_use" || type === "mcp_tool_use")
    .map(({ id, name, input }) => {
      const answer = blocks.find((block) => block.tool_use_id === id);
      const result = answer && (textOf(answer.content) || plainText(answer.content));
      const failed = answer?.is_error === true || stringOf(objectOf(answer?.content).type).endsWith("_error");
      const call = { id: stringOf(id), name: stringOf(name), arguments: argumentsText(input) };
      return { ...call, result, error: failed ? result : undefined };
    });
}

export const thinkingIn = (blocks: JsonObject[]): string =>
  blocks
    .map((block) => stringOf(block.thinking))
    .filter(Boolean)
    .join("\n\n");
