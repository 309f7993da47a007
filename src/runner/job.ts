// One result to make, in whichever process makes it: and what a sweep makes of it.

import { saveError } from "../base/errors.ts";
import { Replay } from "../modes/replay/replay.ts";
import type { Target } from "../protocol/providers.ts";
import { dirPattern } from "../results/recorded-dir.ts";
import { DamagedRecording } from "../results/recordings.ts";
import type { ResultKey, Summary } from "../results/result.ts";
import { runScenario } from "../scenario/run-scenario.ts";
import type { Host, ScenarioRun } from "../scenario/running-result.ts";
import { type Verdict, verdictOf } from "../scenario/verdict.ts";
import { type Baseline, baselineOf, type FaultTrial } from "../sweep/baseline.ts";
import type { Applicable } from "../sweep/fault-injector.ts";
import { FaultInjector } from "../sweep/fault-injector.ts";
import { verdictUnder } from "../sweep/judge.ts";
import { requestOutcomes } from "../sweep/tool-requests.ts";
import type { Answering, ModeSettings } from "./create-responder.ts";
import { answeringFor } from "./create-responder.ts";

export interface Job extends Omit<ResultKey, "target" | "fault"> {
  id: number;
  /** Absent under a debugger. */
  timeoutMs?: number;
  target?: Target;
  /** Under live: whether it is to be recorded, and whether the old recording answers what it can. */
  record?: "anew" | "update";
  /** Under mock: also find the faults that apply. */
  survey?: boolean;
  fault?: FaultTrial;
}

export interface JobEnd extends Pick<Summary, "model" | "recording" | "changing"> {
  verdict: Verdict;
  durationMs: number;
  /** Its `lab.dir`, if it was used. */
  dir?: string;
  survey?: { faults: Applicable[]; baseline: Baseline };
  /** Under replay: the recording is damaged, or the agent no longer does what it has. */
  isOutdated?: boolean;
  /** A tool call that only the wire shows got no answer, so the agent may still be running that tool. */
  mayGoOn?: boolean;
}

export const unrun = (error: unknown): JobEnd => ({ verdict: verdictOf({ error: saveError(error) }), durationMs: 0 });

export async function runJob(
  job: Job,
  run: Omit<ScenarioRun, "mode" | "responder" | "model">,
  settings: ModeSettings,
  host: Host,
): Promise<JobEnd> {
  const { mode, timeoutMs, fault, survey } = job;
  const injector = fault || survey ? new FaultInjector(fault) : undefined;
  let answering: Answering;
  try {
    answering = answeringFor(job, run.scenario, settings, host, injector);
  } catch (error) {
    return { ...unrun(error), isOutdated: error instanceof DamagedRecording };
  }
  const sink: ScenarioRun["sink"] = (event) => {
    injector?.onEvent(event);
    run.sink(event);
  };
  const end = await runScenario(
    { ...run, ...answering, mode, timeoutMs, sink, probe: injector, ownAnswerOnly: fault?.baseline.answers },
    host,
  );
  const changing = [...(run.scenario.mask ?? []), ...(end.dir ? [dirPattern(end.dir)] : [])].map(
    ({ source, flags }) => new RegExp(source, `${flags.replace(/[gy]/g, "")}g`),
  );
  const outcomes = injector ? requestOutcomes(injector.requests, end.trace, changing) : [];
  return {
    ...answering.replayed,
    isOutdated: answering.responder instanceof Replay && answering.responder.isOutdated,
    changing: changing.length > 0 ? changing.map(({ source, flags }) => [source, flags]) : undefined,
    verdict: fault && injector ? verdictUnder(fault, end, injector, outcomes, host.redactor) : end.verdict,
    durationMs: end.durationMs,
    dir: end.dir,
    mayGoOn: !fault && end.evidence.toolCalls.some(({ inferred, outcome }) => inferred && outcome === "unanswered"),
    survey: survey && injector ? { faults: injector.applicable, baseline: baselineOf(end, outcomes) } : undefined,
  };
}
