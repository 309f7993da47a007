// What the wire says became of a tool call, where no span of the tool's own does.

import { Validator } from "@cfworker/json-schema";
import { isObject, objectOf, parseJson } from "../base/json.ts";
import { declaredName, type Message, type ToolDeclaration, textOf } from "../protocol/conversation.ts";
import type { Call } from "../protocol/reply.ts";
import type { SpanOf } from "./span.ts";

type Fate = Pick<SpanOf<"tool">, "outcome" | "error" | "doubt">;

/** What frameworks tell the model in place of a tool's result. A text that names a tool counts only for that tool. */
const FRAMEWORK_TEXTS: [framework: string, outcome: "threw" | "refused", text: RegExp][] = [
  ["AI SDK", "refused", /^Tool (?:call )?execution denied\.$/],
  ["AI SDK", "refused", /^(?:\{"error":")?(?:AI_NoSuchToolError: )?Model tried to call unavailable tool '([^']+)'/],
  ["AI SDK", "refused", /^(?:\{"error":")?(?:AI_InvalidToolInputError: )?Invalid input for tool ([\w-]+)/],
  ["@openai/agents", "refused", /^Tool execution was not approved\.$/],
  ["@openai/agents", "refused", /^An error occurred while parsing tool arguments\./],
  ["@openai/agents", "refused", /^Tool '([^']+)' not found\.$/],
  ["@openai/agents", "threw", /^An error occurred while running the tool\./],
  ["@openai/agents", "threw", /^Tool '([^']+)' timed out after \d+ms\.$/],
  ["LangChain", "refused", /^User rejected the tool call for `([^`]+)`/],
  ["LangGraph", "refused", /^Error: Tool "([^"]+)" not found\.\n Please fix your mistakes\.$/],
  ["LangGraph", "threw", /\n Please fix (?:your mistakes|the error and try again)\.$/],
];
const READ_LENGTH = 2000;

function frameworkOutcome(name: string, result: string): Fate["outcome"] {
  const ends = result.length > READ_LENGTH ? result.slice(0, READ_LENGTH) + result.slice(-100) : result;
  const fitting = FRAMEWORK_TEXTS.find(([, , text]) => {
    const match = text.exec(ends);
    return match && (match[1] ?? name) === name;
  });
  return fitting?.[1];
}

function schemaProblem(args: unknown, schema: unknown): string | undefined {
  if (!isObject(args)) return "its arguments are not a JSON object";
  try {
    // The validator marks the schema that it is given, which is the trace's own.
    const [first, ...deeper] = new Validator(structuredClone(objectOf(schema)), "2019-09").validate(args).errors;
    return first && `its arguments break the declared schema: ${(deeper.at(-1) ?? first).error}`;
  } catch {
    // A schema that cannot be read says nothing about the call.
    return undefined;
  }
}

/** `declared` is absent where the server holds the tools, and `wrapped` says that a run would have made a span. */
export function fateOf(call: Call, answer: Message, declared: ToolDeclaration[] | undefined, wrapped: boolean): Fate {
  const result = textOf(answer.content);
  const outcome = frameworkOutcome(call.name, result) ?? (answer.is_error === true ? "threw" : undefined);
  if (outcome) return { outcome, error: { name: outcome === "refused" ? "Refused" : "Error", message: result } };
  const tool = declared?.find((each) => declaredName(each) === call.name);
  const doubt =
    (declared && !tool && "the request declared no such tool") ||
    (tool?.function && schemaProblem(parseJson(call.arguments), tool.function.parameters)) ||
    (wrapped && "the traceTool wrapper of that name did not run");
  return doubt ? { outcome: "unconfirmed", doubt } : { outcome: "returned" };
}
