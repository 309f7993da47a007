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
  paragraphs,
  textOf,
} from "../conversation.ts";
import { startOf } from "../failures.ts";
import type { Call, Finish, HostedCall, Reading, Usage } from "../reply.ts";
import { asReply, sumOf, usageOf } from "../reply.ts";

const CUT_OFF = new Map<unknown, Finish>([
  ["max_tokens", "length"],
  ["model_context_window_exceeded", "length"],
  ["refusal", "content_filter"],
  ["pause_turn", "unfinished"],
  ["compaction", "unfinished"],
  ["server_timeout", "unfinished"],
  ["schema_enforcement_failed", "unfinished"],
]);

/** Drops `cache_control`, because agents move it between calls while the message stays the same. */
function readPart({ cache_control: _mark, ...block }: JsonObject): ContentPart {
  if (block.type === "text") return { type: "text", text: stringOf(block.text) };
  const { type, url, media_type, data } = objectOf(block.source);
  const address = type === "base64" ? `data:${media_type};base64,${data}` : url;
  if (block.type === "image" && address) return imagePart(address);
  return { ...block, type: stringOf(block.type) };
}

const readResult = ({ tool_use_id, content, is_error, status }: JsonObject): Message =>
  asResult(stringOf(tool_use_id), blocksOf(content).map(readPart), is_error === true || status === "failed");

function readMessage({ role, content }: JsonObject): Message[] {
  const blocks = blocksOf(content);
  const said = blocks
    .filter(({ type }) => !["tool_use", "tool_result", "thinking"].includes(stringOf(type)))
    .map(readPart);
  if (role === "assistant") return [asAssistant(said, thinkingIn(blocks), callsIn(blocks))];
  return asUserTurn(role, blocks.filter(({ type }) => type === "tool_result").map(readResult), said);
}

function readChoice({ type, name }: JsonObject): unknown {
  if (type === "tool") return chosenTool(name);
  return type === "any" ? "required" : type;
}

export function readRequest(body: JsonObject): ChatRequest {
  const { system, messages, tools, tool_choice, stop_sequences, ...rest } = body;
  const { format, effort } = objectOf(body.output_config);
  return asChatRequest(rest, {
    model: stringOf(body.model),
    messages: [...(system ? [{ role: "system", content: system }] : []), ...objectsOf(messages)].flatMap(readMessage),
    tools: objectsOf(tools).map((tool) => asDeclaration(tool.name ?? tool.type, tool.description, tool.input_schema)),
    tool_choice: readChoice(objectOf(tool_choice)),
    parallel_tool_calls: objectOf(tool_choice).disable_parallel_tool_use ? false : undefined,
    stop: stop_sequences,
    response_format: format && jsonFormat(objectOf(format).schema),
    reasoning_effort: effort,
  });
}

/** The top-level counts leave out compaction and advisors, and `input_tokens` leaves out cached tokens. */
function readUsage(usage: JsonObject): Usage | undefined {
  const count = (...names: string[]): number | undefined => {
    const top = sumOf(...names.map((name) => usage[name]));
    const all = sumOf(...objectsOf(usage.iterations).flatMap((each) => names.map((name) => each[name])));
    return all === undefined ? top : Math.max(all, top ?? 0);
  };
  return usageOf({
    inputTokens: count("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    outputTokens: count("output_tokens"),
    cachedTokens: count("cache_read_input_tokens"),
    cacheWriteTokens: count("cache_creation_input_tokens"),
    reasoningTokens: countOf(objectOf(usage.output_tokens_details).thinking_tokens),
  });
}

export function readReply(body: unknown): Reading {
  const message = objectOf(body);
  const usage = readUsage(objectOf(message.usage));
  if (!Array.isArray(message.content)) {
    return { usage, failure: { message: `The reply has no content: ${startOf(body)}` } };
  }
  const blocks = objectsOf(message.content);
  const reply = asReply({
    text: textOf(blocks),
    reasoning: thinkingIn(blocks),
    calls: callsIn(blocks),
    hosted: hostedCallsIn(blocks),
    cutOff: CUT_OFF.get(message.stop_reason),
    rawFinish: stringOf(message.stop_reason),
  });
  return { reply, usage };
}

const callsIn = (blocks: JsonObject[]): Call[] =>
  blocks.filter((block) => block.type === "tool_use").map(({ id, name, input }) => asCall(id, name, input));

/** A hosted call that waited for the agent's own tools gets its result in a later reply, which lacks its name. */
function hostedCallsIn(blocks: JsonObject[]): HostedCall[] {
  const uses = blocks.filter(({ type }) => type === "server_tool_use" || type === "mcp_tool_use");
  const late = blocks.filter(({ tool_use_id: id }) => id && !uses.some((use) => use.id === id));
  return [...late.map(({ tool_use_id: id }): JsonObject => ({ id })), ...uses].map(({ id, name, input }) => {
    const answer = blocks.find((block) => block.tool_use_id === id);
    const result = answer && (textOf(answer.content) || plainText(answer.content));
    const failed = answer?.is_error === true || stringOf(objectOf(answer?.content).type).endsWith("_error");
    return { ...asCall(id, name, input), result, error: failed ? result : undefined };
  });
}

const thinkingIn = (blocks: JsonObject[]): string => paragraphs(blocks.map((block) => block.thinking));
