import { type JsonObject, objectsOf, plainText, stringOf } from "../../base/json.ts";
import { argumentsText } from "../conversation.ts";
import type { Call, HostedCall } from "../reply.ts";

/** Calls that the agent must run and answer with an item of the same type plus `_output`. Hosted tools are not. */
const CALL_TYPES = [
  "function_call",
  "custom_tool_call",
  "computer_call",
  "shell_call",
  "local_shell_call",
  "apply_patch_call",
];

/** Messages and references may leave their type out. */
export const typeOf = (item: JsonObject): string => stringOf(item.type) || (item.role ? "message" : "item_reference");

export const isCall = (item: JsonObject): boolean => CALL_TYPES.includes(typeOf(item));
export const isResult = (item: JsonObject): boolean => CALL_TYPES.some((type) => item.type === `${type}_output`);

export const callIdOf = (item: JsonObject): string =>
  stringOf(item.call_id ?? (item.type === "local_shell_call_output" && item.id));

export function readCall(item: JsonObject): Call {
  const { input, action, actions, operation } = item;
  return {
    id: callIdOf(item),
    name: stringOf(item.name ?? typeOf(item).replace(/_call$/, "")),
    arguments: argumentsText(item.type === "function_call" ? item.arguments : { input, action, actions, operation }),
  };
}

export const isHostedCall = (item: JsonObject): boolean => typeOf(item).endsWith("_call") && !isCall(item);

export function readHostedCall(item: JsonObject): HostedCall {
  const { id, name, arguments: given, action, queries, code, output, results, outputs, error } = item;
  const { status = "completed" } = item;
  return {
    id: stringOf(id),
    name: stringOf(name ?? typeOf(item).replace(/_call$/, "")),
    arguments: argumentsText(given ?? action ?? { queries, code }),
    result: status === "completed" ? plainText(output ?? results ?? outputs ?? "") : undefined,
    error: error || status === "failed" ? plainText(error ?? "It failed.") : undefined,
  };
}

/** A reasoning item's own text where the provider gives it, and otherwise its summary. */
export function reasoningOf(item: JsonObject): string {
  const joined = (parts: unknown): string =>
    objectsOf(parts)
      .map((part) => stringOf(part.text))
      .join("\n\n");
  return joined(item.content) || joined(item.summary);
}
