import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import type { ChatModelStreamEvent } from "@langchain/core/language_models/event";
import { AIMessage, AIMessageChunk, type BaseMessage, type MessageContent } from "@langchain/core/messages";
import { ChatGenerationChunk, type ChatResult } from "@langchain/core/outputs";
import {
  type BaseChatOpenAIFields,
  ChatOpenAICompletions,
  type OpenAIClient,
  wrapOpenAIClientError,
} from "@langchain/openai";
import type { Lab } from "../../index.ts";
import { copyWith } from "./copy-with.ts";
import { keptFields, toWire } from "./history.ts";
import { mendReply, mendStream, type WireMessage } from "./replies.ts";
import { withRetries } from "./retry.ts";

/** ChatOpenAI's options, less those that the run decides. */
export type ChatModelOptions = Omit<
  BaseChatOpenAIFields,
  "model" | "modelName" | "apiKey" | "openAIApiKey" | "configuration" | "maxConcurrency" | "onFailedAttempt"
>;

type CallOptions = ChatOpenAICompletions["ParsedCallOptions"];

/** ChatOpenAICompletions is the half of ChatOpenAI that never switches to the Responses API. */
class BoundChatModel extends ChatOpenAICompletions {
  readonly #lab: Lab;
  readonly #retries: number;

  constructor(lab: Lab, options: ChatModelOptions) {
    const { name, baseURL, apiKey } = lab.model;
    super({ ...options, model: name, apiKey, configuration: { baseURL, fetch: lab.fetch, organization: null } });
    this.#lab = lab;
    this.#retries = options.maxRetries ?? 2;
  }

  /** An estimate. LangChain would download a tokenizer after every streamed reply, which is blocked offline. */
  override async getNumTokens(content: MessageContent): Promise<number> {
    return Math.ceil(new AIMessage({ content }).text.length / 4);
  }

  override async _generate(
    messages: BaseMessage[],
    options: CallOptions,
    runManager?: CallbackManagerForLLMRun,
  ): Promise<ChatResult> {
    const { model, replies } = this.#forOneCall(messages);
    const result = await super._generate.call(model, messages, options, runManager);
    for (const [at, { message }] of result.generations.entries())
      Object.assign(message.response_metadata, replies[at] && keptFields(replies[at]));
    return result;
  }

  override async *_streamResponseChunks(
    messages: BaseMessage[],
    options: CallOptions,
    runManager?: CallbackManagerForLLMRun,
  ): AsyncGenerator<ChatGenerationChunk> {
    const { model, replies } = this.#forOneCall(messages);
    yield* super._streamResponseChunks.call(model, messages, options, runManager);
    const message = new AIMessageChunk({ content: "", response_metadata: keptFields(replies[0] ?? {}) });
    yield new ChatGenerationChunk({ text: "", message });
  }

  override async *_streamChatModelEvents(
    messages: BaseMessage[],
    options: CallOptions,
  ): AsyncGenerator<ChatModelStreamEvent> {
    const { model, replies } = this.#forOneCall(messages);
    for await (const event of super._streamChatModelEvents.call(model, messages, options)) {
      if (event.event !== "message-finish") yield event;
      else yield { ...event, responseMetadata: { ...event.responseMetadata, ...keptFields(replies[0] ?? {}) } };
    }
  }

  /** LangChain drops the provider's fields before its one hook on the request, so each call has a hook of its own. */
  #forOneCall(history: BaseMessage[]): { model: ChatOpenAICompletions; replies: WireMessage[] } {
    const lab = this.#lab;
    const replies: WireMessage[] = [];
    const messages = history.flatMap((message) => toWire(message, this.model));
    const ids = messages.flatMap((sent) => ("tool_calls" in sent && sent.tool_calls?.map(({ id }) => id)) || []);

    const completionWithRetry = async (
      request: OpenAIClient.ChatCompletionCreateParams,
      { maxRetries = this.#retries, headers, signal: own }: OpenAIClient.RequestOptions = {},
    ): Promise<unknown> => {
      const signal = AbortSignal.any(own ? [lab.signal, own] : [lab.signal]);
      const options = this._getClientOptions({ headers, signal });
      const attempt = async (): Promise<unknown> => {
        const { completions } = this.client.chat;
        if (request.stream) {
          const events = await completions.create({ ...request, messages, stream: true }, options);
          return mendStream(events, new Set(ids), (message) => replies.push(message));
        }
        const response = await completions.create({ ...request, messages }, options).asResponse();
        const body = mendReply(await response.text(), new Set(ids));
        replies.push(...(body.choices ?? []).map((choice) => choice.message ?? {}));
        return body;
      };
      return withRetries(attempt, { retries: maxRetries, signal, waits: lab.mode === "live" }).catch((error) => {
        throw wrapOpenAIClientError(error);
      });
    };
    const _streamResponseChunks = this._streamResponseChunks.bind(this);
    return { model: copyWith(this, { completionWithRetry, _streamResponseChunks }), replies };
  }
}

/** A LangChain chat model that is this result's model, under every mode. Make it inside a scenario's `run`. */
export function chatModel(lab: Lab, options: ChatModelOptions = {}): ChatOpenAICompletions {
  if (!lab?.model) throw new TypeError("chatModel takes the scenario's lab first: run: (lab) => chatModel(lab).");
  return new BoundChatModel(lab, options);
}
