import { type JsonObject, objectOf, stringOf } from "../../base/json.ts";
import { blocksOf } from "../conversation.ts";
import type { Received } from "../request.ts";
import {
  brokenRules,
  contentProblem,
  duplicateTool,
  firstProblem,
  inputProblem,
  type Part,
  partsOf,
  REPORTED,
  type Rule,
  repeatDetector,
  toolNameProblem,
  type Violation,
} from "../rules.ts";
import { ANTHROPIC_RULES, type MessagesSubject, ofType, SDK, type Turn } from "./anthropic-rules.ts";
import type { Held } from "./threads.ts";

const ROLES: unknown[] = ["user", "assistant", "system"];
const CALL_ID = /^[a-zA-Z0-9_-]+$/;
const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;

const resultsIn = (turn: Turn | undefined): Part[] => (turn?.role === "user" ? ofType("tool_result", turn.blocks) : []);

const eachTurn =
  (problemOf: (turn: Turn, before?: Turn, after?: Turn) => string | undefined) =>
  ({ turns }: MessagesSubject): string | undefined =>
    turns.map((turn, at) => problemOf(turn, turns[at - 1], turns[at + 1])).find(Boolean);

function strayResult(subject: MessagesSubject): string | undefined {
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

function emptyContent({ messages, blocks, turns }: MessagesSubject): string | undefined {
  const isEmpty = ({ content, output_config }: JsonObject): boolean =>
    !output_config && (content === "" || blocksOf(content).length === 0);
  // Anthropic's own replies have blank blocks between citations, and the API accepts them back.
  const multiBlockReplies = turns.filter(({ role, blocks }) => role === "assistant" && blocks.length > 1);
  const mayBeBlank = new Set(multiBlockReplies.flatMap((turn) => turn.blocks.map(({ value }) => value)));
  // A final assistant message is a prefill, which may be empty.
  const needContent = messages.at(-1)?.value.role === "assistant" ? messages.slice(0, -1) : messages;
  return (
    firstProblem(needContent, ({ value }) => isEmpty(value) && "has no content") ??
    firstProblem(blocks, ({ value }) => {
      if (value.type === "text")
        return !(mayBeBlank.has(value) ? value.text : stringOf(value.text).trim()) && "is a text block with no text";
      return value.is_error === true && isEmpty(value) && "is an error result with no content";
    })
  );
}

export const RULES: Rule<MessagesSubject>[] = [
  {
    name: "unknown_response",
    source: SDK,
    problem: ({ body, held }) => {
      const { type, previous_message_id: id } = objectOf(body.thread);
      return (
        type === "continue" && !held && `thread.previous_message_id "${id}" names no reply of a thread in this scenario`
      );
    },
  },
  {
    name: "token_limit",
    source: SDK,
    problem: ({ body }) => !Number.isInteger(body.max_tokens) && "max_tokens is required, as a whole number",
  },
  { name: "empty_list", source: SDK, problem: ({ messages }) => messages.length === 0 && "messages is empty" },
  {
    name: "message_shape",
    source: SDK,
    problem: ({ messages, blocks }) =>
      firstProblem(messages, ({ value: { role, tool_calls } }) => {
        if (!ROLES.includes(role))
          return `has the role "${role}"; a tool's result is a tool_result block from the user`;
        return tool_calls !== undefined && "has tool_calls; each call is a tool_use block in its content";
      }) ??
      firstProblem(ofType("tool_result", blocks), ({ value }) => contentProblem(value.content)) ??
      firstProblem(ofType("image_url", blocks), () => "is OpenAI's image_url part; here it is an image block"),
  },
  {
    name: "call_id",
    source: REPORTED,
    problem: eachTurn((turn) => {
      const isRepeat = repeatDetector();
      return firstProblem(ofType("tool_use", turn.blocks), ({ value: { id = "" } }) => {
        if (!CALL_ID.test(stringOf(id))) return `has the call id "${id}", which is outside [a-zA-Z0-9_-]+`;
        return isRepeat(id) && `uses the call id "${id}" a second time`;
      });
    }),
  },
  {
    name: "unanswered_call",
    source: REPORTED,
    problem: eachTurn((turn, _before, after) => {
      const answered = new Set(resultsIn(after).map(({ value }) => value.tool_use_id));
      return firstProblem(
        ofType("tool_use", turn.blocks),
        ({ value: { id, name } }) =>
          !answered.has(id) &&
          `calls ${name} with id "${id}", and no tool_result in the next message answers that call`,
      );
    }),
  },
  { name: "stray_result", source: REPORTED, problem: strayResult },
  {
    name: "results_first",
    source: REPORTED,
    problem: eachTurn((turn) =>
      firstProblem(
        resultsIn(turn),
        (result, at) => turn.blocks[at] !== result && "is a tool_result after other content; results come first",
      ),
    ),
  },
  {
    name: "tool_name",
    source: SDK,
    problem: ({ tools, blocks }) =>
      firstProblem(
        [...tools, ...ofType("tool_use", blocks)],
        ({ value: { name } }) => name !== undefined && toolNameProblem(name, TOOL_NAME),
      ),
  },
  {
    name: "tool_schema",
    source: SDK,
    problem: ({ tools }) =>
      firstProblem(tools, ({ value: { type, name, input_schema } }) => {
        const own = type == null || type === "custom" || type === "function";
        return own && (!name || objectOf(input_schema).type !== "object") && "needs a name and an object input_schema";
      }),
  },
  {
    name: "duplicate_tool",
    source: REPORTED,
    problem: ({ tools }) => duplicateTool(tools.filter(({ value }) => value.name)),
  },
  { name: "missing_content", source: REPORTED, problem: emptyContent },
  {
    name: "call_arguments",
    source: SDK,
    problem: ({ blocks }) => firstProblem(ofType("tool_use", blocks), inputProblem),
  },
  {
    name: "thinking_signature",
    source: SDK,
    problem: ({ blocks }) =>
      firstProblem(ofType("thinking", blocks), ({ value }) => !value.signature && "is thinking without its signature"),
  },
  {
    name: "trailing_whitespace",
    source: REPORTED,
    problem: ({ turns }) =>
      turns.at(-1)?.role === "assistant" &&
      firstProblem(
        turns.at(-1)?.blocks.slice(-1) ?? [],
        ({ value }) => /\s$/.test(stringOf(value.text)) && "is the start of the reply, and ends with whitespace",
      ),
  },
  {
    name: "tool_choice",
    source: REPORTED,
    problem: ({ body, tools }) =>
      ["any", "tool"].includes(stringOf(objectOf(body.tool_choice).type)) &&
      tools.length === 0 &&
      "tool_choice demands a call, and there are no tools",
  },
  ...ANTHROPIC_RULES,
];

export function violations(
  request: Received,
  held: Held | undefined,
  thoughts: MessagesSubject["thoughts"],
): Violation[] {
  const { body } = request;
  const messages = [...partsOf(held?.messages, "thread.messages"), ...partsOf(body.messages, "messages")];
  const turns: Turn[] = [];
  for (const { value, place } of messages) {
    const blocks = partsOf(blocksOf(value.content || []), `${place}.content`);
    const last = turns.at(-1);
    if (last && last.role === value.role) last.blocks.push(...blocks);
    else turns.push({ role: value.role, blocks });
  }
  const tools = partsOf(body.tools ?? held?.tools, "tools");
  const blocks = turns.flatMap((turn) => turn.blocks);
  return brokenRules(RULES, { ...request, held, thoughts, tools, messages, turns, blocks });
}
