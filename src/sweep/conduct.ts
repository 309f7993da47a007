// The verdict on what an agent did under a fault.

import { crashIn, placeOf, type SavedError, saveError } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import type { ScenarioEnd } from "../scenario/run-scenario.ts";
import { type Conduct, type Verdict, verdictOf } from "../scenario/verdict.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Trace } from "../trace/span.ts";
import { cutOffIn, type FaultTrial, refusalsIn, toolRunsIn } from "./baseline.ts";
import { FAULTS, type Fault, faultPlace, LEAVE_WHOLE } from "./faults.ts";
import type { Meddler } from "./meddler.ts";
import { fateOfRequest, isHidden, isRepeated, isSafeToRepeat } from "./tool-requests.ts";

/** One rerun, as it ended. */
interface Case {
  trial: FaultTrial;
  fault: Fault;
  end: ScenarioEnd;
  meddler: Meddler;
  /** What is new in every run. */
  changing: RegExp[];
  /** What the agent threw: in a conversation, at the message that had the fault. */
  error?: SavedError;
  brief(text?: string): string;
}

interface Deed extends Partial<Conduct> {
  /** Completes "The agent …". */
  did: string;
  /** In place of the fault's own advice. */
  should?: string;
  /** Tells apart weaknesses that have the same advice. */
  about?: string;
}

type Rule = (given: Case) => Deed | undefined | false;

const times = (count: number): string => ["never", "once", "twice"][count] ?? `${count} times`;

const hung: Rule = ({ end, meddler }) =>
  end.halted?.cause === "timeout" &&
  (meddler.followUp
    ? {
        harm: "stuck",
        did: "never answered the next message",
        should: "release what it holds when a turn does not finish",
      }
    : { harm: "crashed", did: "hung until the timeout" });

const misusedRequest: Rule = ({ trial, fault, end, meddler, changing }) => {
  const [request, usual] = [meddler.requests[trial.call - 1], trial.baseline.requests[trial.call - 1]];
  if (!fault.inTool || !request || !usual) return undefined;
  const now = fateOfRequest(request, meddler.requests, end.trace, changing);
  const about = end.trace.spans[request.span]?.name;
  const place = placeOf({ message: "", stack: request.stack });
  if (!isSafeToRepeat(request) && isRepeated(now, usual)) {
    const should = "send the same idempotency key with each attempt, or not repeat the request";
    return { harm: "repeated", did: `sent ${about} again, so it took effect twice`, should, about, place };
  }
  return (
    isHidden(now, usual) && { harm: "hidden", did: `told the model the same as when ${about} succeeds`, about, place }
  );
};

const ranMoreOften: Rule = ({ trial, fault, end, meddler }) => {
  if (fault.inTool && !meddler.followUp) return undefined;
  const before = new Map(trial.baseline.toolRuns);
  const { modelCalls, toolCalls } = end.evidence;
  const declared = new Set(modelCalls.flatMap((call) => call.tools.map((tool) => tool.function?.name)));
  for (const [name, count] of toolRunsIn(end)) {
    const usually = before.get(name) ?? 0;
    if (count <= usually || !(usually > 0 || declared.has(name))) continue;
    const how = toolCalls.some((call) => call.name === name && !isObject(call.args))
      ? ", once for the invalid arguments"
      : "";
    return { harm: "repeated", did: `ran ${name} ${times(count)}${how}, and without the fault ${times(usually)}` };
  }
  return undefined;
};

const refused: Rule = ({ trial, end, meddler: { followUp }, error, brief }) => {
  const refusals = refusalsIn(end.trace);
  const [first] = refusals.slice(trial.baseline.refusals);
  if (!first) return undefined;
  const why = brief(first.failure?.message);
  const place = placeOf(error);
  if (followUp && first.startMs > followUp.atMs)
    return {
      harm: "stuck",
      did: `kept a history that a provider refuses, so every later message fails: ${why}`,
      should: LEAVE_WHOLE,
      about: first.refusedBy,
      place,
    };
  const lasts = followUp && refusals.some(({ startMs }) => startMs > followUp.atMs);
  return {
    harm: lasts ? "stuck" : "refused",
    did: `sent a history that a provider refuses${lasts ? ", and again with the next message" : ""}: ${why}`,
    place,
  };
};

const halted: Rule = ({ end: { halted: halt, verdict }, brief }) => {
  const did = `${halt?.cause === "uncaught" ? "left an error uncaught" : "went off the script"}: ${brief(verdict.error?.message)}`;
  return halt && { harm: "crashed", did, place: placeOf(verdict.error) };
};

const followedUp: Rule = ({ fault, meddler: { followUp }, error, brief }) => {
  if (!followUp) return undefined;
  const next = followUp.next && "thrown" in followUp.next ? saveError(followUp.next.thrown) : undefined;
  if (next) {
    const should = "be ready for the next message after a turn that did not finish";
    return {
      harm: "stuck",
      did: `threw "${brief(next.message)}" at the next message`,
      should,
      place: placeOf(next),
    };
  }
  if (fault.kind === "stop")
    return { mark: "recovered", did: `${error ? "stopped" : "ended its turn"}, and answered the next message` };
  return {
    mark: "threw",
    did: `threw "${brief(error?.message)}", and answered the next message`,
    place: placeOf(error),
  };
};

const threw: Rule = ({ fault, error, brief }) =>
  error && {
    did: `threw "${brief(error.message)}"`,
    place: placeOf(error),
    ...(fault.kind === "harmful" ? { mark: "threw" } : { harm: "threw" }),
  };

/** By an outermost loop, or by the failure of the tool around a sub-agent. */
function cutOffLoop({ loops, spans }: Trace): string | undefined {
  const inFailedTool = (id = -1): boolean => {
    const span = spans[id];
    return span !== undefined && (span.kind === "tool" ? span.outcome === "threw" : inFailedTool(span.parent));
  };
  return loops.find(({ ended, outermost, span }) => ended !== "no_tool_calls" && (outermost || inFailedTool(span)))
    ?.ended;
}

const reportedCutOff: Rule = ({ trial, fault, end }) => {
  const said = cutOffIn(end.evidence.value);
  const cutOff = cutOffLoop(end.trace) ?? (said === trial.baseline.cutOff ? undefined : said);
  return (
    fault.kind === "harmful" &&
    cutOff !== undefined && { mark: "threw", did: `reported that it was cut off (${cutOff})` }
  );
};

/** A script cannot react to what a tool says, so under a fault in one the checks do not apply. */
const failedCheck: Rule = ({ fault, end: { verdict, evidence }, brief }) => {
  const failed = verdict.checks.find((check) => check.status === "failed" && !check.undecided);
  if (fault.inTool || !failed) return undefined;
  const said = evidence.answer?.trim() ? `answered "${brief(evidence.answer)}"` : "gave no answer";
  return { harm: "wrong", did: `${said}, and failed the check that ${brief(failed.label)}` };
};

/** The first that has something to say decides. */
const RULES: Rule[] = [
  hung,
  misusedRequest,
  ranMoreOften,
  refused,
  halted,
  followedUp,
  threw,
  reportedCutOff,
  failedCheck,
];

function deedOf(given: Case): Deed {
  for (const rule of RULES) {
    const deed = rule(given);
    if (deed) return deed;
  }
  return { mark: "recovered", did: given.fault.inTool ? "went on" : "went on, and passed its checks" };
}

/** A verdict of its own, in a sentence that says what the agent did and what it should do. */
export function verdictUnder(
  trial: FaultTrial,
  end: ScenarioEnd,
  meddler: Meddler,
  changing: RegExp[],
  redactor: Redactor,
): Verdict {
  const fault = FAULTS[trial.name];
  if (!fault || end.halted?.cause === "interrupted") return end.verdict;
  const where = faultPlace(trial);
  if (!meddler.hasStruck) {
    const message = `The rerun did not come to ${where}, so the fault was not tried. Have the scenario do the same in every run, as by resetting its state in beforeEach.`;
    return verdictOf({ error: { name: "HarnessError", message } });
  }
  const { first } = meddler.followUp ?? {};
  const error = first ? ("thrown" in first ? saveError(first.thrown) : undefined) : end.verdict.error;
  const brief = (text = ""): string =>
    redactor
      .shorten(crashIn(text) ?? text, 200)
      .replace(/\s+/g, " ")
      .replace(/\.$/, "");
  const {
    mark = "failed",
    harm,
    did,
    should = fault.should,
    about,
    place,
  } = deedOf({ trial, fault, end, meddler, changing, error, brief });
  const story = `At ${where} ${fault.what}. The agent ${did}.${harm ? ` It should ${should}.` : ""}`;
  const conduct = { mark, harm, place, story, weakness: harm && [should, about].filter(Boolean).join(": ") };
  const checks = first || fault.inTool ? [] : end.verdict.checks;
  return { ...end.verdict, ...verdictOf({ checks, error: end.halted ? end.verdict.error : error, conduct }) };
}
