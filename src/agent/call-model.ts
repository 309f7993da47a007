import { continueHistory } from "../protocol/chat/history.ts";
import type { Message, ToolDeclaration } from "../protocol/conversation.ts";
import { type Call, type Finish, isCutOff, type Usage } from "../protocol/reply.ts";
import type { Tracer } from "../trace/tracer.ts";
import { type Connection, complete, type Listening } from "./model-client.ts";

/** A tool call from the model. Its id is never empty or repeated, and `arguments` is the model's raw text. */
export interface ToolCall extends Call {
  /** The reply that holds this call was cut off, so the tool must not run. */
  cutOff?: boolean;
}

export interface ModelOptions extends Listening {
  messages: Message[];
  tools?: { declaration: ToolDeclaration }[];
  stream?: boolean;
  /** Goes into the request body: `temperature`, `max_tokens`, `tool_choice` and so on. */
  params?: Record<string, unknown>;
}

export interface ModelReply {
  text: string;
  reasoning?: string;
  calls: ToolCall[];
  finish: Finish;
  /** The assistant message to append to the history, with the fields that the provider wants back. */
  message: Message;
  usage?: Usage;
}

/** One model call, with all its attempts in one span. */
export function callModel(tracer: Tracer, connection: Connection, options: ModelOptions): Promise<ModelReply> {
  const { messages, tools = [], stream, params, signal, onText } = options;
  const request = {
    model: connection.model,
    messages,
    ...(tools.length > 0 && { tools: tools.map((tool) => tool.declaration) }),
    ...(stream && { stream, stream_options: { include_usage: true } }),
    ...params,
  };
  // `onText` runs outside this call's span, so that a model call made from `onText` is not taken for a retry.
  const around = tracer.current;
  const listening = { signal, onText: onText && ((piece: string) => tracer.enter(around, () => onText(piece))) };
  return tracer.within({ kind: "model", name: "model", attempts: [] }, async () => {
    const { reply, usage, body } = await complete(connection, request, listening);
    const { text, reasoning, finish } = reply;
    const { message, calls: asked } = continueHistory(body, messages);
    const calls = isCutOff(finish) ? asked.map((call) => ({ ...call, cutOff: true })) : asked;
    return { text, reasoning, finish, message, usage, calls };
  });
}
