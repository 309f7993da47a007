import { type JsonObject, objectOf, objectsOf, parseJson, stringOf } from "../../base/json.ts";
import { TOOL_NAME } from "../conversation.ts";
import type { Violation } from "../dialect.ts";

type Rule = (body: JsonObject, messages: JsonObject[]) => string | undefined;

const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;
const nameOf = (item: JsonObject): string => stringOf(objectOf(item.function ?? item.custom).name);
const callsOf = (message: JsonObject): JsonObject[] => objectsOf(message.tool_calls);
const firstRepeat = (items: string[]): string | undefined => items.find((item, at) => items.indexOf(item) < at);

/** A rule about single messages. It reports the first that has a problem. */
const eachMessage =
  (problemOf: (message: JsonObject) => string | false | undefined): Rule =>
  (_body, messages) => {
    const at = messages.findIndex(problemOf);
    return at < 0 ? undefined : `messages[${at}] ${problemOf(messages[at] ?? {})}`;
  };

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

function strayResult(_body: JsonObject, messages: JsonObject[]): string | undefined {
  let waiting = new Set<unknown>();
  for (const [at, message] of messages.entries()) {
    if (message.role !== "tool") waiting = new Set(callsOf(message).map((call) => call.id));
    else if (!waiting.delete(message.tool_call_id)) {
      return `messages[${at}] answers "${message.tool_call_id}", which is not an open call of the assistant message before it`;
    }
  }
  return undefined;
}

export const RULES: Record<string, Rule> = {
  empty_list: (body, messages) => {
    if (messages.length === 0) return "messages is empty";
    if (isEmptyList(body.tools)) return "tools is an empty array; leave it out";
    return eachMessage((message) => isEmptyList(message.tool_calls) && "has an empty tool_calls array")(body, messages);
  },
  call_id: eachMessage((message) => {
    const ids = callsOf(message).map((call) => stringOf(call.id));
    if (ids.includes("")) return "has a call with no id";
    return firstRepeat(ids) && `uses the call id "${firstRepeat(ids)}" twice`;
  }),
  unanswered_call: (_body, messages) => unansweredCall(messages),
  stray_result: strayResult,
  tool_name: (body, messages) => {
    const illegal = (items: JsonObject[]): string | undefined => {
      const name = items.map(nameOf).find((each) => !TOOL_NAME.test(each));
      return name === undefined ? undefined : `names the tool "${name}", which is outside [a-zA-Z0-9_-]{1,64}`;
    };
    const declared = illegal(objectsOf(body.tools).filter((tool) => tool.type === "function"));
    return declared ? `tools ${declared}` : eachMessage((message) => illegal(callsOf(message)))(body, messages);
  },
  duplicate_tool: (body) => {
    const name = firstRepeat(objectsOf(body.tools).map(nameOf));
    return name && `tools declares "${name}" twice`;
  },
  missing_content: eachMessage(({ role, content, tool_calls }) => {
    if (content != null) return undefined;
    if (role === "tool") return "is a tool message with no content";
    return role === "assistant" && !tool_calls && "is an assistant message with neither content nor calls";
  }),
  call_arguments: eachMessage((message) => {
    const call = callsOf(message).find((each) => {
      return each.type !== "custom" && parseJson(stringOf(objectOf(each.function).arguments)) === undefined;
    });
    return call && `calls ${nameOf(call)} with arguments that are not a string of valid JSON`;
  }),
  stream_options: (body) => (body.stream_options && !body.stream ? "stream_options is set without stream" : undefined),
  tool_choice: (body) => (body.tool_choice && !body.tools ? "tool_choice is set without tools" : undefined),
};

export function violations(body: JsonObject): Violation[] {
  const messages = objectsOf(body.messages);
  return Object.entries(RULES).flatMap(([rule, check]) => {
    const message = check(body, messages);
    return message ? [{ rule, message }] : [];
  });
}
