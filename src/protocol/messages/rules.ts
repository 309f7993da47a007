import { isObject, type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import type { Violation } from "../dialect.ts";
import { brokenRules, firstProblem, type RuleTable, repeatDetector } from "../dialect.ts";
import { blocksOf } from "./read.ts";
import type { Held } from "./threads.ts";

interface Part {
  value: JsonObject;
  place: string;
}

/** Consecutive messages with one role, which the API reads as a single message. */
interface Turn {
  role: unknown;
  blocks: Part[];
}

interface Subject {
  body: JsonObject;
  held: Held | undefined;
  tools: Part[];
  messages: Part[];
  turns: Turn[];
  blocks: Part[];
}

const ROLES: unknown[] = ["user", "assistant", "system"];
const CALL_ID = /^[a-zA-Z0-9_-]+$/;
const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;

const partsOf = (values: JsonObject[], list: string): Part[] =>
  values.map((value, at) => ({ value, place: `${list}[${at}]` }));
const ofType = (type: string, blocks: Part[] = []): Part[] => blocks.filter(({ value }) => value.type === type);
const resultsIn = (turn: Turn | undefined): Part[] => (turn?.role === "user" ? ofType("tool_result", turn.blocks) : []);

const eachTurn =
  (problemOf: (turn: Turn, before?: Turn, after?: Turn) => string | undefined) =>
  ({ turns }: Subject): string | undefined =>
    turns.map((turn, at) => problemOf(turn, turns[at - 1], turns[at + 1])).find(Boolean);

function strayResult(subject: Subject): string | undefined {
  // A call whose result says `running` stays open for later results.
  const running = new Set<unknown>();
  return eachTurn((turn, before) => {
    const open = new Set(ofType("tool_use", before?.blocks).map(({ value }) => value.id));
    return firstProblem(ofType("tool_result", turn.blocks), ({ value: { tool_use_id: id, status } }) => {
      if (turn.role !== "user") return "is a tool_result outside a user message";
      const expected = open.delete(id) || running.delete(id);
      if (status === "running") running.add(id);
      return !expected && `answers "${id}", which is not an open call of the assistant message before it`;
    });
  })(subject);
}

function emptyContent({ messages, blocks }: Subject): string | undefined {
  const isEmpty = ({ content }: JsonObject): boolean => content === "" || blocksOf(content).length === 0;
  const last = messages.at(-1);
  // The last assistant message is the start of the reply, and may be empty.
  const prefill = last?.value.role === "assistant" && isEmpty(last.value) ? last : undefined;
  return (
    firstProblem(messages, (message) => message !== prefill && isEmpty(message.value) && "has no content") ??
    firstProblem(blocks, ({ value }) => {
      if (value.type === "text") return !stringOf(value.text).trim() && "is a text block with no text";
      return value.is_error === true && isEmpty(value) && "is an error result with no content";
    })
  );
}

export const RULES: RuleTable<Subject> = {
  unknown_response: ({ body, held }) => {
    const { type, previous_message_id: id } = objectOf(body.thread);
    return (
      type === "continue" && !held && `thread.previous_message_id "${id}" names no reply of a thread in this scenario`
    );
  },
  token_limit: ({ body }) => !Number.isInteger(body.max_tokens) && "max_tokens is required, as a whole number",
  empty_list: ({ messages }) => messages.length === 0 && "messages is empty",
  message_shape: ({ messages, blocks }) =>
    firstProblem(messages, ({ value: { role, tool_calls } }) => {
      if (!ROLES.includes(role)) return `has the role "${role}"; a tool's result is a tool_result block from the user`;
      return tool_calls !== undefined && "has tool_calls; each call is a tool_use block in its content";
    }) ??
    firstProblem(ofType("tool_result", blocks), ({ value: { content } }) => {
      const wrong = content != null && typeof content !== "string" && !Array.isArray(content);
      return wrong && "has content that is neither a string nor a list of blocks";
    }),
  call_id: ({ blocks }) => {
    const isRepeat = repeatDetector();
    return firstProblem(ofType("tool_use", blocks), ({ value: { id = "" } }) => {
      if (!CALL_ID.test(stringOf(id))) return `has the call id "${id}", which is outside [a-zA-Z0-9_-]+`;
      return isRepeat(id) && `uses the call id "${id}" a second time`;
    });
  },
  unanswered_call: eachTurn((turn, _before, after) => {
    const answered = new Set(resultsIn(after).map(({ value }) => value.tool_use_id));
    return firstProblem(
      ofType("tool_use", turn.blocks),
      ({ value: { id, name } }) =>
        !answered.has(id) && `calls ${name} with id "${id}", and no tool_result in the next message answers that call`,
    );
  }),
  stray_result: strayResult,
  results_first: eachTurn((turn) =>
    firstProblem(
      resultsIn(turn),
      (result, at) => turn.blocks[at] !== result && "is a tool_result after other content; results come first",
    ),
  ),
  tool_name: ({ tools, blocks }) =>
    firstProblem(
      [...tools, ...ofType("tool_use", blocks)],
      ({ value: { name } }) =>
        name !== undefined &&
        !TOOL_NAME.test(stringOf(name)) &&
        `names the tool "${name}", which is outside [a-zA-Z0-9_-]{1,128}`,
    ),
  tool_schema: ({ tools }) =>
    firstProblem(tools, ({ value: { type, name, input_schema } }) => {
      const own = type == null || type === "custom" || type === "function";
      return own && (!name || objectOf(input_schema).type !== "object") && "needs a name and an object input_schema";
    }),
  duplicate_tool: ({ tools }) => {
    const isRepeat = repeatDetector();
    return firstProblem(tools, ({ value: { name } }) => !!name && isRepeat(name) && `declares "${name}" a second time`);
  },
  missing_content: emptyContent,
  call_arguments: ({ blocks }) =>
    firstProblem(
      ofType("tool_use", blocks),
      ({ value }) => !isObject(value.input) && `calls ${value.name} with an input that is not an object`,
    ),
  thinking_signature: ({ blocks }) =>
    firstProblem(ofType("thinking", blocks), ({ value }) => !value.signature && "is thinking without its signature"),
  trailing_whitespace: ({ turns }) =>
    turns.at(-1)?.role === "assistant" &&
    firstProblem(
      turns.at(-1)?.blocks.slice(-1) ?? [],
      ({ value }) => /\s$/.test(stringOf(value.text)) && "is the start of the reply, and ends with whitespace",
    ),
  tool_choice: ({ body, tools }) =>
    ["any", "tool"].includes(stringOf(objectOf(body.tool_choice).type)) &&
    tools.length === 0 &&
    "tool_choice demands a call, and there are no tools",
};

export function violations(body: JsonObject, held: Held | undefined): Violation[] {
  const messages = [
    ...partsOf(held?.messages ?? [], "thread.messages"),
    ...partsOf(objectsOf(body.messages), "messages"),
  ];
  const turns: Turn[] = [];
  for (const { value, place } of messages) {
    const blocks = partsOf(blocksOf(value.content || []), `${place}.content`);
    const last = turns.at(-1);
    if (last && last.role === value.role) last.blocks.push(...blocks);
    else turns.push({ role: value.role, blocks });
  }
  const tools = partsOf(objectsOf(body.tools ?? held?.tools), "tools");
  return brokenRules(RULES, { body, held, tools, messages, turns, blocks: turns.flatMap((turn) => turn.blocks) });
}
