// Works out how a tool call ended from the wire alone, for a tool that has no span of its own.

import { Validator } from "@cfworker/json-schema";
import { isObject, objectOf, parseJson } from "../base/json.ts";
import { memoLast } from "../base/memo.ts";
import { declaredName, type Message, type ToolDeclaration, textOf } from "../protocol/conversation.ts";
import type { Call, HostedCall } from "../protocol/reply.ts";
import type { SpanOf } from "./span.ts";

type ToolEnding = Pick<SpanOf<"tool">, "outcome" | "error" | "doubt">;

/**
 * What frameworks tell the model in place of a tool's result, where that has no form of an error. An adapter makes these
 * needless, but it is lost in a bundle. A text that names a tool counts only for that tool.
 */
const FRAMEWORK_TEXTS: [framework: string, outcome: "threw" | "refused", text: RegExp][] = [
  ["AI SDK", "refused", /^Tool (?:call )?execution denied\.$/],
  ["@openai/agents", "refused", /^Tool execution was not approved\.$/],
  ["@openai/agents", "threw", /^An error occurred while running the tool\./],
  ["@openai/agents", "threw", /^Tool '([^']+)' timed out after \d+ms\.$/],
  ["LangChain", "refused", /^User rejected the tool call for `([^`]+)`/],
  ["MCP", "threw", /^\{"content":\[.*,"isError":true\}$|^\{"isError":true,"content":\[/s],
];
const READ_LENGTH = 2000;
const NO_SUCH_TOOL = /not found|unavailable|unknown|invalid|not a valid|no (such )?tool/i;
const LOOKS_FAILED =
  "its result has the form of an error. If the tool meant that as its answer, wrap the tool with traceTool";

function frameworkOutcome(name: string, result: string): ToolEnding["outcome"] {
  const ends = result.length > READ_LENGTH ? result.slice(0, READ_LENGTH) + result.slice(-100) : result;
  const fitting = FRAMEWORK_TEXTS.find(([, , text]) => {
    const match = text.exec(ends);
    return match && (match[1] ?? name) === name;
  });
  return fitting?.[1];
}

/** Whether a result starts with `Error`, or is JSON with an `error` that is set. */
function hasFormOfError(result: string): boolean {
  if (/^\s*"?(Error|(error|ERROR)\b)/.test(result)) return true;
  const { error } = result.includes('"error"') ? objectOf(parseJson(result)) : {};
  return Boolean(error) && (typeof error !== "object" || Object.keys(error ?? {}).length > 0);
}

// A validator changes the schema that it is given, so it gets a copy.
const validatorFor = memoLast((schema: unknown) => new Validator(structuredClone(objectOf(schema)), "2019-09"));

function schemaProblem(args: unknown, schema: unknown): string | undefined {
  if (!isObject(args)) return "its arguments are not a JSON object";
  try {
    const [first, ...deeper] = validatorFor(schema).validate(args).errors;
    return first && `its arguments break the declared schema: ${(deeper.at(-1) ?? first).error}`;
  } catch {
    // A schema that cannot be read says nothing about the call.
    return undefined;
  }
}

export const refusedWith = (message: string): ToolEnding => ({
  outcome: "refused",
  error: { name: "Refused", message },
});

/** The failure or refusal that a tool's message reports, if any. */
export function failureIn(name: string, answer: Message): ToolEnding | undefined {
  const result = textOf(answer.content);
  const outcome = frameworkOutcome(name, result) ?? (answer.is_error === true ? "threw" : undefined);
  return outcome === "refused"
    ? refusedWith(result)
    : outcome && { outcome, error: { name: "Error", message: result } };
}

/** `declared` is absent if the server holds the tools. `wrapped` says that the tool would have made a span if it had run. */
export function endingOf(
  call: Call,
  answer: Message,
  declared: ToolDeclaration[] | undefined,
  wrapped: boolean,
): ToolEnding {
  const result = textOf(answer.content);
  const tool = declared?.find((each) => declaredName(each) === call.name);
  const isUndeclared = declared && !tool && !call.builtIn;
  if (isUndeclared && result.includes(call.name) && NO_SUCH_TOOL.test(result.slice(0, READ_LENGTH)))
    return refusedWith(result);
  const failure = failureIn(call.name, answer);
  if (failure) return failure;
  const doubt =
    (isUndeclared && "the request declared no such tool") ||
    (tool?.function && schemaProblem(parseJson(call.arguments), tool.function.parameters)) ||
    (wrapped && "the traceTool wrapper of that name did not run") ||
    (hasFormOfError(result) && LOOKS_FAILED);
  return doubt ? { outcome: "unconfirmed", doubt } : { outcome: "returned" };
}

/** A call that the provider ran itself. It gets its declared name, such as `web_search_preview` for `web_search`. */
export function hostedEnding(
  { id, name, arguments: text, result, error }: HostedCall,
  declared: ToolDeclaration[],
): ToolEnding & Pick<SpanOf<"tool">, "name" | "callId" | "args" | "result"> {
  const names = declared.map((tool) => String(declaredName(tool)));
  const versioned = names.find((each) => each.replace(/(_preview)?(_[\d_]+)?$/, "") === name);
  return {
    name: names.includes(name) ? name : (versioned ?? name),
    callId: id,
    args: parseJson(text) ?? text,
    result,
    ...(error === undefined
      ? { outcome: result === undefined ? "unanswered" : "returned" }
      : { outcome: "threw", error: { name: "Error", message: error } }),
  };
}
