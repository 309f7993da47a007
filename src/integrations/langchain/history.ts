// Providers demand some fields of a reply back, and LangChain leaves them out of the next request.
import type { BaseMessage } from "@langchain/core/messages";
import { convertMessagesToCompletionsMessageParams, type OpenAIClient } from "@langchain/openai";
import { z } from "../../index.ts";
import type { WireMessage } from "./replies.ts";

const MESSAGE_FIELDS = ["reasoning_content", "reasoning_details", "extra_content"];

const fields = z.record(z.string(), z.unknown());
const keptSchema = z.object({ provider_fields: z.object({ message: fields, calls: z.record(z.string(), fields) }) });

const pick = (from: Record<string, unknown>, names: string[]): Record<string, unknown> =>
  Object.fromEntries(names.filter((name) => from[name] != null).map((name) => [name, from[name]]));

/** What to add to a reply's `response_metadata`, which survives streaming and checkpoints. */
export function keptFields(message: WireMessage): z.infer<typeof keptSchema> {
  const calls = message.tool_calls?.map((call) => [call.id, pick(call, ["extra_content"])]) ?? [];
  return { provider_fields: { message: pick(message, MESSAGE_FIELDS), calls: Object.fromEntries(calls) } };
}

/** A model can make up a name that the provider would refuse in the history. */
const legalName = (name: string): string => name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";

/** LangChain's own conversion, with the provider's fields put back. */
export function toWire(message: BaseMessage, model: string): OpenAIClient.ChatCompletionMessageParam[] {
  const kept = keptSchema.safeParse(message.response_metadata).data?.provider_fields;
  return convertMessagesToCompletionsMessageParams({ messages: [message], model }).map((sent) => {
    if (sent.role !== "assistant") return sent;
    const calls = sent.tool_calls?.map((call) => ({
      ...call,
      ...(call.type === "function" && { function: { ...call.function, name: legalName(call.function.name) } }),
      ...kept?.calls[call.id],
    }));
    return {
      ...sent,
      ...(kept?.message ?? pick(message.additional_kwargs, MESSAGE_FIELDS)),
      tool_calls: calls?.length ? calls : undefined,
    };
  });
}
