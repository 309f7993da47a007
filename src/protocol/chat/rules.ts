import { type JsonObject, objectOf, objectsOf, parseJson, stringOf } from "../../base/json.ts";
import { TOOL_NAME } from "../conversation.ts";
import { OPENAI_RULES } from "../openai-rules.ts";
import type { Received } from "../request.ts";
import type { Problem, Rule, Violation } from "../rules.ts";
import { brokenRules, contentProblem, firstProblem, partsOf, REPORTED, toolNameProblem } from "../rules.ts";
import { type ChatSubject, callsOf, eachMessage, nameOf, PROVIDER_RULES } from "./provider-rules.ts";

const SPEC = "OpenAI's OpenAPI file, CreateChatCompletionRequest";
const ROLES: unknown[] = ["system", "developer", "user", "assistant", "tool", "function"];

const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;
const firstRepeat = (items: string[]): string | undefined => items.find((item, at) => items.indexOf(item) < at);

/** Finds the first call that is not answered by the tool messages straight after it. */
export function unansweredCall(messages: JsonObject[]): string | undefined {
  for (const [at, message] of messages.entries()) {
    if (!message.tool_calls) continue;
    const answered = new Set<unknown>();
    for (let next = at + 1; messages[next]?.role === "tool"; next++) answered.add(messages[next]?.tool_call_id);
    const call = callsOf(message).find(({ id }) => !answered.has(id));
    if (call)
      return `messages[${at}] calls ${nameOf(call)} with id "${call.id}", and no tool message answers that call`;
  }
  return undefined;
}

function strayResult({ messages }: ChatSubject): Problem {
  let waiting = new Set<unknown>();
  for (const [at, message] of messages.entries()) {
    if (message.role !== "tool") waiting = new Set(callsOf(message).map((call) => call.id));
    else if (!waiting.delete(message.tool_call_id)) {
      return `messages[${at}] answers "${message.tool_call_id}", which is not an open call of the assistant message before it`;
    }
  }
  return undefined;
}

const illegalName = (items: JsonObject[]): Problem =>
  items.map((item) => toolNameProblem(nameOf(item), TOOL_NAME)).find(Boolean);

export const RULES: Rule<ChatSubject>[] = [
  {
    name: "empty_list",
    source: SPEC,
    problem: (subject) =>
      (subject.messages.length === 0 && "messages is empty") ||
      (isEmptyList(subject.body.tools) && "tools is an empty array; leave it out") ||
      eachMessage((message) => isEmptyList(message.tool_calls) && "has an empty tool_calls array")(subject),
  },
  {
    name: "message_shape",
    source: `${SPEC}; pydantic/pydantic-ai#2653; langchain-ai/langchainjs#11092`,
    problem: eachMessage(({ role, content }) =>
      ROLES.includes(role) ? contentProblem(content) : `has the role "${role}"; use one of ${ROLES.join(", ")}`,
    ),
  },
  {
    name: "tool_schema",
    source: SPEC,
    problem: ({ body }) =>
      firstProblem(partsOf(body.tools, "tools"), ({ value: { type, function: declared } }) => {
        const wrong = type === "function" ? !declared : !type && !declared;
        return wrong && 'needs the form { type: "function", function: { name, parameters } }';
      }),
  },
  {
    name: "call_id",
    source: REPORTED,
    problem: eachMessage((message) => {
      const ids = callsOf(message).map((call) => stringOf(call.id));
      if (ids.includes("")) return "has a call with no id";
      return firstRepeat(ids) && `uses the call id "${firstRepeat(ids)}" twice`;
    }),
  },
  {
    name: "unanswered_call",
    source: "a recorded refusal of DeepSeek's",
    problem: ({ messages }) => unansweredCall(messages),
  },
  { name: "stray_result", source: REPORTED, problem: strayResult },
  {
    name: "tool_name",
    source: SPEC,
    problem: (subject) => {
      const declared = illegalName(objectsOf(subject.body.tools).filter((tool) => tool.type === "function"));
      return declared ? `tools ${declared}` : eachMessage((message) => illegalName(callsOf(message)))(subject);
    },
  },
  {
    name: "duplicate_tool",
    source: REPORTED,
    problem: ({ body }) => {
      const name = firstRepeat(objectsOf(body.tools).map(nameOf).filter(Boolean));
      return name && `tools declares "${name}" twice`;
    },
  },
  {
    name: "missing_content",
    source: SPEC,
    problem: eachMessage(({ role, content, tool_calls, function_call, audio, refusal }) => {
      if (content != null) return false;
      if (role === "tool" || role === "user") return `is a ${role} message with no content`;
      const other = tool_calls ?? function_call ?? audio ?? refusal;
      return role === "assistant" && !other && "is an assistant message with neither content nor calls";
    }),
  },
  {
    name: "call_arguments",
    source: REPORTED,
    problem: eachMessage((message) => {
      const call = callsOf(message).find(
        (each) => each.type !== "custom" && parseJson(stringOf(objectOf(each.function).arguments)) === undefined,
      );
      return call && `calls ${nameOf(call)} with arguments that are not a string of valid JSON`;
    }),
  },
  {
    name: "stream_options",
    source: SPEC,
    problem: ({ body, stream }) => !!body.stream_options && !stream && "stream_options is set without stream",
  },
  {
    name: "tool_choice",
    source: REPORTED,
    problem: ({ body }) => !!body.tool_choice && !body.tools && "tool_choice is set without tools",
  },
  ...OPENAI_RULES,
  ...PROVIDER_RULES,
];

export function violations(request: Received): Violation[] {
  const { messages, tools, response_format, reasoning_effort: effort } = request.body;
  const { type, json_schema } = objectOf(response_format);
  return brokenRules(RULES, {
    ...request,
    messages: objectsOf(messages),
    functions: partsOf(tools, "tools").map(({ value, place }) => ({ value: objectOf(value.function), place })),
    format: { value: { type, ...objectOf(json_schema) }, place: "response_format" },
    effort,
    conversation: messages,
  });
}
