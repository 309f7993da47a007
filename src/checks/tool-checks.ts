import { type ToolRef, toolName } from "../protocol/conversation.ts";
import { shorten } from "../protocol/error-body.ts";
import { isObject } from "../protocol/json.ts";
import { type Check, createCheck, finding, quoted } from "./check-type.ts";
import type { ToolCallRecord } from "./evidence.ts";
import { describeSubset, fits, type Subset } from "./subset.ts";

const LISTED = 12;

function describeCall({ name, args, outcome, error }: ToolCallRecord): string {
  const fate = { returned: "", threw: " threw", refused: " was refused", unanswered: " got no answer" }[outcome];
  return `${name}(${quoted(args)})${fate}${error ? `: ${shorten(error, 160)}` : ""}`;
}

export function describeCalls(calls: ToolCallRecord[], none: string = "no tool was called"): string {
  const more = calls.length > LISTED ? `; and ${calls.length - LISTED} more` : "";
  const caveat = calls.some((call) => call.inferred)
    ? " (read off the wire, which shows what was asked and answered, not what ran)"
    : "";
  return (calls.slice(0, LISTED).map(describeCall).join("; ") || none) + more + caveat;
}

/** The tool was asked for, with at least these arguments, and answered with no error: once or more, or `times` times. */
export function calledTool<Args = Record<string, unknown>>(
  tool: ToolRef<Args>,
  args?: Subset<NoInfer<Args>>,
  { times }: { times?: number } = {},
): Check {
  const name = toolName(tool);
  const withArgs = isObject(args) && Object.keys(args).length > 0 ? ` with ${describeSubset(args)}` : "";
  const often = times === undefined ? "" : times === 1 ? " exactly once" : ` exactly ${times} times`;
  return createCheck(`calls ${name}${withArgs}${often}`, ({ toolCalls }) => {
    const named = toolCalls.filter((call) => call.name === name);
    const hits = named.filter((call) => call.outcome === "returned" && fits(args ?? {}, call.args));
    const ok = times === undefined ? hits.length > 0 : hits.length === times;
    const count = times === undefined ? "" : `${hits.length} such ${hits.length === 1 ? "call" : "calls"}: `;
    const actual = count + describeCalls(ok && hits.length > 0 ? hits : named.length > 0 ? named : toolCalls);
    return finding(ok, `${name} called${withArgs}${often}, and answered with no error`, actual, named.at(-1)?.span);
  });
}

/** No call to the tool, unless it is known to have been refused. */
export function neverCalled(tool: ToolRef<unknown>): Check {
  const name = toolName(tool);
  return createCheck(`never calls ${name}`, ({ toolCalls }) => {
    const named = toolCalls.filter((call) => call.name === name);
    const through = named.filter((call) => call.outcome !== "refused");
    const actual = describeCalls(through.length > 0 ? through : named, "it was not called");
    return finding(through.length === 0, `no call to ${name}, or only refused ones`, actual, through[0]?.span);
  });
}

/** These tools were called, and answered with no error, in this order. Other calls may come between. */
export function calledInOrder(...tools: ToolRef<unknown>[]): Check {
  const names = tools.map(toolName);
  return createCheck(`calls ${names.join(", then ")}`, ({ toolCalls }) => {
    let reached = 0;
    for (const { name, outcome } of toolCalls) if (outcome === "returned" && name === names[reached]) reached++;
    return finding(reached === names.length, names.join(", then "), describeCalls(toolCalls));
  });
}
