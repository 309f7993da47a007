import { PassThrough } from "node:stream";
import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import { convertChunksToEvents } from "@langchain/core/language_models/compat";
import type { ChatModelStreamEvent } from "@langchain/core/language_models/event";
import { AIMessage, AIMessageChunk, type BaseMessage, type MessageContent } from "@langchain/core/messages";
import { ChatGenerationChunk, type ChatResult } from "@langchain/core/outputs";
import { type BaseChatOpenAIFields, ChatOpenAICompletions } from "@langchain/openai";
import type { Lab, ModelOptions, ModelReply } from "../../library.ts";
import { fromReply, toWire } from "./messages.ts";

/** The run sets the model and its retries, and `lab.callModel` reads only one choice's text and tool calls. */
const UNSUPPORTED = [
  "model",
  "modelName",
  "apiKey",
  "openAIApiKey",
  "configuration",
  "maxRetries",
  "maxConcurrency",
  "onFailedAttempt",
  "timeout",
  "n",
  "logprobs",
  "topLogprobs",
  "audio",
  "modalities",
  "__includeRawResponse",
] as const;

/** ChatOpenAI's options, less those for the connection, retries, and replies other than text and tool calls. */
export type ChatModelOptions = Omit<BaseChatOpenAIFields, (typeof UNSUPPORTED)[number]>;

type CallOptions = ChatOpenAICompletions["ParsedCallOptions"];

/** The base class turns options, tools and schemas into request parameters. Its client is never used. */
class LabChatModel extends ChatOpenAICompletions {
  readonly #lab: Lab;

  constructor(lab: Lab, options: ChatModelOptions) {
    super({ ...options, model: lab.model.name, apiKey: lab.model.apiKey });
    this.#lab = lab;
  }

  /** An estimate. LangChain would download a tokenizer, which is blocked offline. */
  override async getNumTokens(content: MessageContent): Promise<number> {
    return Math.ceil(new AIMessage({ content }).text.length / 4);
  }

  override async _generate(
    messages: BaseMessage[],
    options: CallOptions,
    runManager?: CallbackManagerForLLMRun,
  ): Promise<ChatResult> {
    if (!this.streaming) {
      const reply = await this.#call(messages, options, { signal: options.signal });
      return resultOf(new AIMessage({ ...fromReply(reply, this.model), content: reply.text }));
    }
    let whole = new AIMessageChunk("");
    for await (const { message } of this._streamResponseChunks(messages, options, runManager))
      if (AIMessageChunk.isInstance(message)) whole = whole.concat(message);
    return resultOf(whole);
  }

  override async *_streamResponseChunks(
    messages: BaseMessage[],
    options: CallOptions,
    runManager?: CallbackManagerForLLMRun,
  ): AsyncGenerator<ChatGenerationChunk> {
    for await (const message of this.#stream(messages, options)) {
      const chunk = new ChatGenerationChunk({ text: message.text, message });
      yield chunk;
      await runManager?.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
    }
  }

  /** LangChain's conversion drops `response_metadata`, which holds the provider's fields. */
  override async *_streamChatModelEvents(
    messages: BaseMessage[],
    options: CallOptions,
  ): AsyncGenerator<ChatModelStreamEvent> {
    let responseMetadata = {};
    async function* keepingMetadata(chunks: AsyncIterable<ChatGenerationChunk>): AsyncGenerator<ChatGenerationChunk> {
      for await (const chunk of chunks) {
        responseMetadata = chunk.message.response_metadata;
        yield chunk;
      }
    }
    for await (const event of convertChunksToEvents(keepingMetadata(this._streamResponseChunks(messages, options))))
      yield event.event === "message-finish" ? { ...event, responseMetadata } : event;
  }

  /** Yields text as it arrives, then one chunk with the calls and metadata. Stopping early aborts the call. */
  async *#stream(messages: BaseMessage[], options: CallOptions): AsyncGenerator<AIMessageChunk> {
    const pieces = new PassThrough({ objectMode: true });
    const stop = new AbortController();
    const signal = AbortSignal.any([stop.signal, options.signal ?? stop.signal]);
    const pending = this.#call(messages, options, { stream: true, signal, onText: (piece) => pieces.write(piece) });
    void Promise.allSettled([pending]).then(() => pieces.end());
    let sent = 0;
    try {
      for await (const piece of pieces) {
        sent += piece.length;
        yield new AIMessageChunk(piece);
      }
    } finally {
      stop.abort();
    }
    const reply = await pending;
    const fields = fromReply(reply, this.model);
    const tool_call_chunks = fields.tool_calls.map(({ id, name, args }, at) => ({
      type: "tool_call_chunk" as const,
      // In stream events the text is block 0, and a tool call with the same index would be merged into that block.
      index: reply.text ? at + 1 : at,
      id,
      name,
      args: JSON.stringify(args),
    }));
    // A server may answer a request for a stream with one whole body.
    yield new AIMessageChunk({ ...fields, tool_call_chunks, content: reply.text.slice(sent) });
  }

  async #call(history: BaseMessage[], options: CallOptions, delivery: Partial<ModelOptions>): Promise<ModelReply> {
    const { stream = false } = delivery;
    const messages = history.flatMap((message) => toWire(message, this.model));
    const params = { ...this.invocationParams(options, { streaming: stream }), stream };
    return this.#lab.callModel({ ...delivery, messages, params });
  }
}

function resultOf(message: AIMessage | AIMessageChunk): ChatResult {
  const usage = message.usage_metadata;
  const tokenUsage = usage && {
    promptTokens: usage.input_tokens,
    completionTokens: usage.output_tokens,
    totalTokens: usage.total_tokens,
  };
  const generationInfo = { finish_reason: message.response_metadata.finish_reason };
  return { generations: [{ text: message.text, message, generationInfo }], llmOutput: { tokenUsage } };
}

/** A LangChain chat model that calls this result's model, in every mode. Create it inside a scenario's `run`. */
export function chatModel(lab: Lab, options: ChatModelOptions = {}): ChatOpenAICompletions {
  if (!lab?.model) throw new TypeError("chatModel takes the scenario's lab first: run: (lab) => chatModel(lab).");
  const unsupported = UNSUPPORTED.find((name) => name in options);
  if (unsupported)
    throw new TypeError(`chatModel has no "${unsupported}" option. Remove it, or use ChatOpenAI, which is traced too.`);
  return new LabChatModel(lab, options);
}
