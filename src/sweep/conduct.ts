import { isObject, objectOf } from "../base/json.ts";
import { ownAnswer } from "../checks/answer.ts";
import type { Evidence } from "../checks/evidence.ts";
import type { ScenarioEnd } from "../scenario/run-scenario.ts";
import type { Verdict } from "../scenario/verdict.ts";
import { verdictOf } from "../scenario/verdict.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Trace } from "../trace/span.ts";
import { exchangesOf } from "../trace/totals.ts";
import type { FaultAt } from "./faults.ts";
import { FAULTS } from "./faults.ts";

const refusalsIn = (trace: Trace): string[] =>
  exchangesOf(trace.spans).flatMap(({ refusedBy, failure }) => (refusedBy ? (failure?.message ?? refusedBy) : []));

export function baselineOf(trace: Trace, { toolCalls, value }: Evidence): Baseline {
  const runs = new Map<string, number>();
  for (const { name, args, outcome, inferred } of toolCalls) {
    // On the wire, the answer to a call that could not be run looks like any other.
    if (outcome === "refused" || (inferred && (outcome === "unanswered" || !isObject(args)))) continue;
    runs.set(name, (runs.get(name) ?? 0) + 1);
  }
  return { toolRuns: [...runs], refusals: refusalsIn(trace).length, answers: ownAnswer(value) !== undefined };
}

/** What a passing mock result did, for its reruns under faults to be compared with. */
export interface Baseline {
  toolRuns: [name: string, count: number][];
  refusals: number;
  /** Its value held its answer. */
  answers: boolean;
}

/** A rerun of a passing mock result. */
export interface FaultTrial extends FaultAt {
  baseline: Baseline;
}

const ENDING_FIELDS = ["ended", "finishReason", "finish_reason", "stop_reason", "status"];
const CUT_OFF_WORDS = ["length", "max_tokens", "max_turns", "content_filter", "content-filter", "incomplete"];

/** A cut-off is reported by an outermost loop, by the failure of the tool around a sub-agent, or in the value. */
function reportedCutOff({ loops, spans }: Trace, value: unknown): string | undefined {
  const inFailedTool = (id = -1): boolean => {
    const span = spans[id];
    return span !== undefined && (span.kind === "tool" ? span.outcome === "threw" : inFailedTool(span.parent));
  };
  const loop = loops.find(
    ({ ended, outermost, span }) => ended !== "no_tool_calls" && (outermost || inFailedTool(span)),
  );
  return loop?.ended ?? CUT_OFF_WORDS.find((word) => ENDING_FIELDS.some((field) => objectOf(value)[field] === word));
}

/** Whether the agent's conduct is acceptable, and the words that complete "The agent …". */
function conductOf(fault: FaultTrial, end: ScenarioEnd, redactor: Redactor): [ok: boolean, did: string] {
  const { verdict: usual, halted, trace, evidence } = end;
  const harmful = FAULTS[fault.name]?.kind === "harmful";
  const brief = (text = ""): string => redactor.shorten(text, 240).replace(/\s+/g, " ").replace(/\.$/, "");
  if (halted?.cause === "timeout") return [false, "hung until the timeout"];
  const refusals = refusalsIn(trace);
  if (refusals.length > fault.baseline.refusals)
    return [false, `sent a history that a provider refuses (${brief(refusals.at(-1))})`];
  const before = new Map(fault.baseline.toolRuns);
  const declared = new Set(evidence.modelCalls.flatMap((call) => call.tools.map((tool) => tool.function?.name)));
  for (const [name, count] of baselineOf(trace, evidence).toolRuns) {
    const usually = before.get(name) ?? 0;
    if (count > usually && (usually > 0 || declared.has(name)))
      return [false, `ran ${name} ${count} times, and ${usually} without the fault`];
  }
  if (halted?.cause === "uncaught") return [false, `left an error uncaught (${brief(usual.error?.message)})`];
  if (halted) return [false, `went off the script (${brief(usual.error?.message)})`];
  if (usual.error) return [harmful, `threw "${brief(usual.error?.message)}"`];
  const cutOff = reportedCutOff(trace, evidence.value);
  if (harmful && cutOff) return [true, `reported that it was cut off (${cutOff})`];
  const failed = usual.checks.find((check) => check.status === "failed" && !check.undecided);
  if (failed) return [false, `returned as if all were well, and failed "${failed.label}" (${brief(failed.actual)})`];
  return [true, "went on, and passed its checks"];
}

/** A verdict of its own, in a sentence that says what the agent did and what it should do. */
export function verdictUnder(fault: FaultTrial, end: ScenarioEnd, redactor: Redactor): Verdict {
  if (end.halted?.cause === "interrupted") return end.verdict;
  const { what, should } = FAULTS[fault.name] ?? {};
  const [acceptable, did] = conductOf(fault, end, redactor);
  const story = `At model call ${fault.call} the provider ${what}. The agent ${did}.${acceptable ? "" : ` It should ${should}.`}`;
  return { ...end.verdict, ...verdictOf({ ...end.verdict, conduct: { acceptable, story } }) };
}
