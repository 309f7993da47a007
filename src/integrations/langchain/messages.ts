// Converts between LangChain messages and lab messages. Providers demand some fields of a reply back, and LangChain
// would drop them. They are kept in `response_metadata`, which survives streaming and checkpoints.
import type { BaseMessage, ToolCall, UsageMetadata } from "@langchain/core/messages";
import { convertMessagesToCompletionsMessageParams } from "@langchain/openai";
import * as z from "zod";
import { type Message, ModelError, type ModelReply } from "../../library.ts";

const fields = z.record(z.string(), z.unknown());
const keptSchema = z.object({
  message: fields,
  calls: z.record(z.string(), fields),
  /** For each call, the tool name that the model wrote and the name that a provider accepts in the history. */
  names: z.array(z.tuple([z.string(), z.string()])),
});

interface ReplyFields {
  tool_calls: ToolCall[];
  additional_kwargs: Record<string, unknown>;
  response_metadata: Record<string, unknown>;
  usage_metadata?: UsageMetadata;
}

function keptFields({ message, calls }: ModelReply): z.infer<typeof keptSchema> {
  const { role, content, tool_calls = [], ...rest } = message;
  return {
    message: rest,
    calls: Object.fromEntries(tool_calls.map(({ id, type, function: _, ...rest }) => [id, rest])),
    names: calls.map(({ name }, at) => [name, tool_calls[at]?.function.name ?? name]),
  };
}

/** Throws on invalid arguments, which LangChain would drop silently or, in a stream, run half-parsed. */
function toToolCall({ id, name, arguments: text }: ModelReply["calls"][number]): ToolCall {
  try {
    return { type: "tool_call", id, name, args: fields.parse(JSON.parse(text)) };
  } catch {
    throw new ModelError({ message: `The model called ${name} with arguments that are not a JSON object: ${text}` });
  }
}

function usageOf({ usage = {} }: ModelReply): UsageMetadata | undefined {
  const { inputTokens, outputTokens, cachedTokens, cacheWriteTokens, reasoningTokens } = usage;
  if (inputTokens === undefined || outputTokens === undefined) return undefined;
  return {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    ...(cachedTokens !== undefined && {
      input_token_details: { cache_read: cachedTokens, ...(cacheWriteTokens && { cache_creation: cacheWriteTokens }) },
    }),
    ...(reasoningTokens !== undefined && { output_token_details: { reasoning: reasoningTokens } }),
  };
}

/** An AI message's fields, except text. LangChain generates the id, as LangGraph merges messages with equal ids. */
export function fromReply(reply: ModelReply, model: string): ReplyFields {
  const { text, reasoning, calls, finish } = reply;
  if ((finish === "length" || finish === "content_filter") && (!text || calls.length > 0))
    throw new ModelError({ message: `The reply was cut off (${finish}) before it had an answer or whole calls.` });
  return {
    tool_calls: calls.map(toToolCall),
    additional_kwargs: reasoning ? { reasoning_content: reasoning } : {},
    response_metadata: { model_name: model, finish_reason: finish, provider_fields: keptFields(reply) },
    usage_metadata: usageOf(reply),
  };
}

/** LangChain's own conversion, with the provider's fields put back. */
export function toWire(message: BaseMessage, model: string): Message[] {
  const kept = keptSchema.safeParse(Reflect.get(message.response_metadata, "provider_fields")).data;
  const names = new Map(kept?.names);
  // Both types describe Chat Completions messages, but OpenAI's interfaces have no index signature.
  const converted = convertMessagesToCompletionsMessageParams({ messages: [message], model }) as Message[];
  return converted.map((sent) => {
    if (sent.role !== "assistant") return sent;
    const calls = sent.tool_calls?.map((call) => ({
      ...call,
      function: { ...call.function, name: names.get(call.function.name) ?? call.function.name },
      ...kept?.calls[call.id],
    }));
    // A message from another LangChain client keeps its provider's fields in `additional_kwargs`.
    const { reasoning_content, reasoning_details, extra_content } = message.additional_kwargs;
    return {
      ...sent,
      ...(kept?.message ?? { reasoning_content, reasoning_details, extra_content }),
      tool_calls: calls?.length ? calls : undefined,
    };
  });
}
