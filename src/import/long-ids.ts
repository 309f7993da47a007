// JavaScript rounds a 20-digit id, so two calls that differ only in the last digits would look the same.

import { quoteLongIntegers } from "../base/exact-json.ts";
import { groupBy, isObject, type JsonObject, objectOf, parseJson } from "../base/json.ts";
import { asDeclaration } from "../protocol/conversation.ts";
import { type Conversation, callsOf, type Step } from "./conversations.ts";
import { argumentsKey } from "./entries.ts";

const AS_TEXT = "Ids too long for a JavaScript number are strings here, in the calls and in their tool's input.";

/** A copy of the schema with type "string" wherever a logged number has been turned into a string. */
function withStrings(schema: JsonObject, logged: unknown, quoted: unknown): JsonObject {
  const { description, items, properties } = schema;
  if (typeof logged === "number" && typeof quoted === "string")
    return { type: "string", ...(description ? { description } : {}) };
  if (Array.isArray(logged) && Array.isArray(quoted) && isObject(items))
    return { ...schema, items: logged.reduce((inner, item, at) => withStrings(inner, item, quoted[at]), items) };
  if (!isObject(logged) || !isObject(properties)) return schema;
  const fields = Object.entries(properties).map(([name, inner]) => [
    name,
    isObject(inner) ? withStrings(inner, logged[name], objectOf(quoted)[name]) : inner,
  ]);
  return { ...schema, properties: Object.fromEntries(fields) };
}

/**
 * Turns long integer ids into strings, in the calls and the schema of each tool that is called with differing
 * arguments. Tools receive parsed arguments, and could not otherwise tell such calls apart.
 */
export function withLongIdsAsText(conversation: Conversation): Conversation {
  const affected = new Map(
    [...groupBy(callsOf(conversation.steps), ({ name }) => name)].filter(
      ([, calls]) =>
        calls.some((call) => quoteLongIntegers(call.arguments) !== call.arguments) &&
        new Set(calls.map((call) => argumentsKey(call.arguments))).size > 1,
    ),
  );
  if (affected.size === 0) return conversation;
  const steps = conversation.steps.map((step): Step => {
    if (step.kind === "prompt") return step;
    const calls = step.calls.map((call) =>
      affected.has(call.name) ? { ...call, arguments: quoteLongIntegers(call.arguments) } : call,
    );
    return { ...step, calls };
  });
  const tools = conversation.tools.map((tool) => {
    const { name, description, parameters } = tool.function;
    const calls = affected.get(name);
    if (!calls || !parameters) return tool;
    const schema = calls.reduce(
      (each, { arguments: text }) => withStrings(each, parseJson(text), parseJson(quoteLongIntegers(text))),
      parameters,
    );
    return asDeclaration(name, description, schema);
  });
  return { ...conversation, steps, tools, notes: [...conversation.notes, AS_TEXT] };
}
