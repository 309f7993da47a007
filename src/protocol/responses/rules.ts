import { type JsonObject, objectsOf, stringOf } from "../../base/json.ts";
import { firstProblem, type RuleTable, repeatDetector } from "../dialect.ts";
import type { Entry, HeldHistory } from "./held-history.ts";
import { callIdOf, isCall, isResult, readCall, typeOf } from "./items.ts";

interface Subject {
  body: JsonObject;
  held: HeldHistory;
  entries: Entry[];
}

const ROLES: unknown[] = ["system", "developer", "user", "assistant"];
const CHAT_PARAMETERS = {
  messages: "input",
  max_tokens: "max_output_tokens",
  max_completion_tokens: "max_output_tokens",
  response_format: "text.format",
  reasoning_effort: "reasoning.effort",
};
const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;
const LEAST_OUTPUT_TOKENS = 16;

/** Pairs each result with the earliest open call that has its id, and gives back what is left of each. */
function unpaired(entries: Entry[]): { calls: Entry[]; results: Entry[] } {
  const calls: Entry[] = [];
  const results: Entry[] = [];
  for (const entry of entries) {
    if (isCall(entry.item)) calls.push(entry);
    if (!isResult(entry.item)) continue;
    const at = calls.findIndex(({ item }) => callIdOf(item) === callIdOf(entry.item));
    if (at < 0) results.push(entry);
    else calls.splice(at, 1);
  }
  return { calls, results };
}

function messageProblem({ item }: Entry): string | false {
  if (typeOf(item) !== "message") return false;
  if (!ROLES.includes(item.role)) return `has the role "${item.role}"; a tool's result is a function_call_output item`;
  if (item.tool_calls) return "has tool_calls; each call is a function_call item of its own";
  if (item.content == null) return "is a message with no content";
  const wanted = item.role === "assistant" ? /^(output_text|refusal)$/ : /^input_/;
  const part = objectsOf(item.content).find(({ type }) => !wanted.test(stringOf(type)));
  return !!part && `has a part of type "${part.type}", which the role "${item.role}" does not take`;
}

function reasoningProblem({ entries, held }: Subject): string | undefined {
  const ids = new Set(entries.map(({ item }) => item.id));
  return firstProblem(entries, ({ item }, at) => {
    const needed = held.reasoningBefore(item.id);
    if (needed && !ids.has(needed)) return `is sent back without the reasoning item "${needed}" that came with it`;
    const next = entries[at + 1]?.item;
    const alone = item.type === "reasoning" && (!next || next.role === "user");
    return alone && "is a reasoning item without the item that followed it";
  });
}

export const RULES: RuleTable<Subject> = {
  unknown_parameter: ({ body }) => {
    const found = Object.entries(CHAT_PARAMETERS).find(([name]) => name in body);
    return found && `${found[0]} is a Chat Completions parameter; here it is ${found[1]}`;
  },
  unknown_response: ({ body: { previous_response_id: id }, held }) =>
    id != null &&
    !held.hasResponse(id) &&
    `previous_response_id "${id}" names no response that was stored in this scenario`,
  unknown_item: ({ entries }) =>
    firstProblem(
      entries,
      ({ item }) =>
        typeOf(item) === "item_reference" && `refers to "${item.id}", which was not stored in this scenario`,
    ),
  two_histories: ({ body }) =>
    body.previous_response_id != null && body.conversation != null && "previous_response_id is set with conversation",
  empty_list: ({ body, entries }) =>
    entries.length === 0 && !body.prompt && !body.conversation && !body.previous_response_id && "input is empty",
  message_shape: ({ entries }) => firstProblem(entries, messageProblem),
  duplicate_item: ({ entries }) => {
    const isRepeat = repeatDetector();
    return firstProblem(entries, ({ item }) => !!item.id && isRepeat(item.id) && `repeats the item "${item.id}"`);
  },
  call_id: ({ entries }) =>
    firstProblem(entries, ({ item }) => (isCall(item) || isResult(item)) && !callIdOf(item) && "has no call_id"),
  unanswered_call: ({ entries }) =>
    firstProblem(
      unpaired(entries).calls,
      ({ item }) => `calls ${readCall(item).name} with id "${callIdOf(item)}", and no output item answers that call`,
    ),
  stray_result: ({ entries }) =>
    firstProblem(
      unpaired(entries).results,
      ({ item }) => `answers "${callIdOf(item)}", which is not an open call before it`,
    ),
  reasoning_pair: reasoningProblem,
  tool_name: ({ body, entries }) => {
    const declared = objectsOf(body.tools).map((item, at) => ({ item, place: `tools[${at}]` }));
    return firstProblem([...declared, ...entries], ({ item }) => {
      if (item.type !== "function" && item.type !== "function_call") return false;
      if (item.name === undefined && item.function) return "has its name under function; here it goes beside type";
      const name = stringOf(item.name);
      return !TOOL_NAME.test(name) && `names the tool "${name}", which is outside [a-zA-Z0-9_-]{1,128}`;
    });
  },
  call_arguments: ({ entries }) =>
    firstProblem(entries, ({ item }) => {
      const wrong = item.type === "function_call" && typeof item.arguments !== "string";
      return wrong && `calls ${item.name} with arguments that are not a string`;
    }),
  missing_content: ({ entries }) =>
    firstProblem(entries, ({ item: { type, output } }) => {
      const wrong = type === "function_call_output" && typeof output !== "string" && !Array.isArray(output);
      return wrong && "has an output that is neither a string nor a list of parts";
    }),
  tool_choice: ({ body: { tool_choice: choice, tools, prompt } }) =>
    !!choice &&
    choice !== "auto" &&
    choice !== "none" &&
    !prompt &&
    objectsOf(tools).length === 0 &&
    "tool_choice demands a call, and there are no tools",
  token_limit: ({ body: { max_output_tokens: limit } }) =>
    typeof limit === "number" && limit < LEAST_OUTPUT_TOKENS && `max_output_tokens is below ${LEAST_OUTPUT_TOKENS}`,
};
