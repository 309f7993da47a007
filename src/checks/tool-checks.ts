import { isCount, isObject, objectOf } from "../base/json.ts";
import { plural } from "../base/text.ts";
import { isWrapper, type ToolRef, toolName } from "../protocol/conversation.ts";
import { redacted } from "../trace/tracer.ts";
import { type Check, type CheckResult, checkResult, createCheck, needs, undecided } from "./check-type.ts";
import type { CheckContext, Evidence, ToolCallRecord } from "./evidence.ts";
import { quoted } from "./quote.ts";
import { describeSubset, fits, isPlain, misfits, needsSubset, type Subset } from "./subset.ts";

export interface NeverOptions {
  /** Allows a tool that no request declares. Without this, such a name is treated as a misspelling. */
  undeclared?: boolean;
}

const OUTCOME_WORDS = {
  returned: "",
  threw: " threw",
  refused: " was refused",
  unanswered: " got no answer",
  unconfirmed: " was answered, but may not have run",
};

function describeCall({ name, args, outcome, error, doubt }: ToolCallRecord): string {
  const why = error ?? doubt;
  return `${name}(${quoted(args)})${OUTCOME_WORDS[outcome]}${why ? `: ${redacted(why)}` : ""}`;
}

export function describeCalls(calls: ToolCallRecord[], none: string = "no tool was called"): string {
  const caveat = calls.some((call) => call.inferred)
    ? " (read off the wire, which shows what was asked and answered, not what ran)"
    : "";
  return (calls.map(describeCall).join("; ") || none) + caveat;
}

const hasOnly = (options: unknown, keys: string[]): boolean =>
  isPlain(options) && Object.keys(options).every((key) => keys.includes(key));

/** The model asked for the call, and its outcome is unknown. An agent may run its last calls and then stop. */
const mayHaveRun = ({ outcome, args }: ToolCallRecord): boolean =>
  outcome === "unconfirmed" || (outcome === "unanswered" && isObject(args));

/** A name selects every call with that name. A `traceTool` wrapper selects only the calls that it ran. */
function callsTo(tool: ToolRef<unknown>, { toolCalls }: Evidence, { spansOf }: CheckContext): ToolCallRecord[] {
  if (typeof tool === "string" || !isWrapper(tool))
    return toolCalls.filter(({ name }) => name === (typeof tool === "string" ? tool : tool.name));
  const spans = spansOf(tool);
  return toolCalls.filter(({ span }) => spans.includes(span));
}

/** Whether the check was given a real tool and not just a name, which could be misspelt. */
const isRunnable = (tool: unknown): boolean =>
  isWrapper(tool) || ["run", "invoke", "execute"].some((method) => typeof objectOf(tool)[method] === "function");

/** Passes if the tool had no call with these arguments, other than calls known to have been refused. */
function noCall(tool: ToolRef<unknown>, name: string, args: unknown, { undeclared }: NeverOptions): Check["evaluate"] {
  const expected = `no call to ${name}, or only refused ones`;
  return (evidence, context): CheckResult => {
    const named = callsTo(tool, evidence, context);
    // A wrapper's own span shows that it ran, even if the call was then refused, as when a guard runs the tool first.
    const stopped = (call: ToolCallRecord): boolean =>
      call.outcome === "refused" && (call.inferred || !isWrapper(tool));
    // Arguments that are not valid JSON count as a match, since the agent may have read them in any way.
    const through = named.filter((call) => !stopped(call) && (!isObject(call.args) || fits(args, call.args)));
    const about = { tool: name, arguments: Object.keys(objectOf(args)), spans: through.map(({ span }) => span) };
    if (through.length > 0) return { ...checkResult(false, expected, describeCalls(through), through[0]?.span), about };
    if (context.untraced.has(name))
      return checkResult(
        false,
        expected,
        "its traceTool wrapper ran in a thread, a process or a queue that may serve this scenario",
      );
    const declared = named.length > 0 || undeclared || isRunnable(tool) ? [name] : context.declaredTools();
    if (declared.includes(name)) return checkResult(true, expected, describeCalls(named, "it was not called"));
    return undecided(
      `a request that declares ${name}`,
      `none does, so this check could not fail. The declared tools are: ${declared.join(", ") || "none"}. Correct the name, or pass { undeclared: true } if this is meant`,
    );
  };
}

/** The span of the call whose arguments are closest to `wanted`, or nothing if there is a tie. */
function nearest(wanted: unknown, calls: ToolCallRecord[]): number | undefined {
  const [first, second] = calls
    .map(({ span, args }) => ({ span, count: misfits(wanted, args).length }))
    .sort((a, b) => a.count - b.count);
  return first && first.count < (second?.count ?? Infinity) ? first.span : undefined;
}

/** The tool was asked for, with at least these arguments, and answered with no error: once or more, or `times` times. */
export function calledTool<Args = Record<string, unknown>>(
  tool: ToolRef<Args>,
  args?: Subset<NoInfer<Args>>,
  options: NeverOptions & { times?: number } = {},
  ...rest: never[]
): Check {
  const name = toolName(tool, "check.calledTool");
  const wanted = args ?? {};
  needsSubset("check.calledTool, after its one tool,", wanted);
  const { times } = options;
  needs(
    "check.calledTool",
    hasOnly(options, ["times", "undeclared"]) && isCount(times === undefined ? 0 : times) && rest.length === 0,
    "options such as { times: 2 }",
  );
  const withArgs = Object.keys(wanted).length > 0 ? ` with ${describeSubset(wanted)}` : "";
  const often = times === undefined ? "" : times === 1 ? " exactly once" : ` exactly ${times} times`;
  const label = `calls ${name}${withArgs}${often}`;
  if (times === 0) return createCheck(label, noCall(tool, name, wanted, options));
  return createCheck(label, (evidence, context) => {
    const fitting = callsTo(tool, evidence, context).filter((call) => fits(wanted, call.args));
    const hits = fitting.filter((call) => call.outcome === "returned");
    const more = fitting.some(mayHaveRun) || context.untraced.has(name);
    const ok = times === undefined ? hits.length > 0 : hits.length === times && !more;
    const named = evidence.toolCalls.filter((call) => call.name === name);
    const count = times === undefined ? "" : `${plural(hits.length, "such call")}${more ? ", and perhaps more" : ""}: `;
    const actual = count + describeCalls(ok ? hits : named.length > 0 ? named : evidence.toolCalls);
    const found = checkResult(ok, `${name} called${withArgs}${often}, and answered with no error`, actual);
    const about = { tool: name, arguments: Object.keys(wanted), spans: hits.map(({ span }) => span) };
    if (ok) return { ...found, span: hits[0]?.span, about };
    if (times !== undefined && hits.length > times) return { ...found, span: hits[times]?.span, about };
    const wrong = fitting.findLast((call) => !hits.includes(call));
    if (wrong) return { ...found, span: wrong.span };
    const others = named.filter((call) => !fitting.includes(call));
    const paths = new Set(others.flatMap((call) => misfits(wanted, call.args)));
    return { ...found, span: nearest(wanted, others), about: { tool: name, arguments: [...paths] } };
  });
}

/** No call to the tool, unless it is known to have been refused. Given a `traceTool` wrapper: that function never ran. */
export function neverCalled(tool: ToolRef<unknown>, options: NeverOptions = {}, ...rest: never[]): Check {
  const name = toolName(tool, "check.neverCalled");
  needs(
    "check.neverCalled",
    hasOnly(options, ["undeclared"]) && rest.length === 0,
    "one tool, and then only { undeclared: true }. Write a check for each tool",
  );
  return createCheck(`never calls ${name}`, noCall(tool, name, {}, options));
}

/** These tools were called, and answered with no error, in this order. Other calls may come between. */
export function calledInOrder(...tools: ToolRef<unknown>[]): Check {
  needs("check.calledInOrder", tools.length > 0, "one or more tools");
  const names = tools.map((tool) => toolName(tool, "check.calledInOrder, for each of its arguments,"));
  return createCheck(`calls ${names.join(", then ")}`, (evidence, context) => {
    const wanted = tools.map((tool) => new Set(callsTo(tool, evidence, context)));
    let reached = 0;
    for (const call of evidence.toolCalls) if (call.outcome === "returned" && wanted[reached]?.has(call)) reached++;
    const found = checkResult(reached === names.length, names.join(", then "), describeCalls(evidence.toolCalls));
    return reached === names.length ? found : { ...found, order: names };
  });
}
