// One result to make, in whichever process makes it: who answers it, and what a sweep makes of it.

import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { codeOf, HarnessError, saveError, UsageError } from "../base/errors.ts";
import { createLive } from "../modes/live.ts";
import { Mock } from "../modes/mock/mock.ts";
import { Masks } from "../modes/replay/masks.ts";
import { Replay } from "../modes/replay/replay.ts";
import { splitModel, type Target } from "../protocol/providers.ts";
import { findRecording, readRecording, recordingFile } from "../results/recordings.ts";
import type { ResultKey, Summary } from "../results/result.ts";
import type { Scenario } from "../scenario/define.ts";
import { runScenario } from "../scenario/run-scenario.ts";
import type { Host, ScenarioRun } from "../scenario/running-result.ts";
import { type Verdict, verdictOf } from "../scenario/verdict.ts";
import { type Baseline, baselineOf, type FaultTrial, verdictUnder } from "../sweep/conduct.ts";
import { FAULTS, type FaultAt, injecting, surveyInto } from "../sweep/faults.ts";

export interface Job extends Omit<ResultKey, "target" | "fault"> {
  id: number;
  /** Absent under a debugger. */
  timeoutMs?: number;
  target?: Target;
  /** Under mock: also find the faults that apply. */
  survey?: boolean;
  fault?: FaultTrial;
}

export interface JobEnd extends Pick<Summary, "model" | "recording"> {
  verdict: Verdict;
  durationMs: number;
  /** Its `lab.dir`, if it was used. */
  dir?: string;
  survey?: { faults: FaultAt[]; baseline: Baseline };
  /** A tool call that only the wire shows got no answer, so the agent may still be running that tool. */
  mayGoOn?: boolean;
}

/** The settings that the modes go by. */
export interface ModeSettings {
  /** The folders whose `recordings/` replay: the project, and for shipped chapters then the package. */
  recordedIn: string[];
  rulesOff: string[];
  /** The judge, or why it cannot be reached. */
  judge?: Target | string;
  /** Takes one of the run's live calls, or throws when none is left. */
  takeCall(): void;
  /** The command that records a scenario. */
  recordCommand(job: Job): string;
}

type Answering = Pick<ScenarioRun, "responder" | "model"> & { replayed?: Pick<Summary, "model" | "recording"> };

/** `lab.dir` has a new path in every run. */
const LAB_DIR = /(?<![\w/\\.~:-])(?:[A-Z]:)?[\w/\\.~-]{0,200}agentlab-run-\w+[\\/]+result-\w+/;

/** A call is taken by creating the file with its number, which only one of a run's processes can do. */
export function callTaker(scratch: () => string, maxCalls: number): () => void {
  let number = 0;
  return () => {
    while (++number <= maxCalls) {
      try {
        return closeSync(openSync(join(scratch(), `call-${number}`), "wx"));
      } catch (error) {
        if (codeOf(error) !== "EEXIST")
          throw new HarnessError(`Could not count a live call in ${scratch()} (${codeOf(error)}).`);
      }
    }
    throw new HarnessError(
      `The run has made its ${maxCalls} live calls, so this one was not sent. Raise --max-calls to allow more.`,
    );
  };
}

function replayFor(job: Job, scenario: Scenario, settings: ModeSettings, { redactor }: Host): Answering {
  const file = findRecording(settings.recordedIn, job.chapter, job.scenario);
  const recordCommand = settings.recordCommand(job);
  if (!file)
    throw new UsageError(
      `There is no recording at ${recordingFile(".", job.chapter, job.scenario)}. Make one: ${recordCommand}`,
    );
  const { calls, model, server, recordedAt, durationMs } = readRecording(file);
  const { name, provider } = splitModel(model ?? "replay");
  const masks = new Masks([...(scenario.mask ?? []), LAB_DIR], process.env, redactor);
  return {
    responder: new Replay({ calls, masks, addedLimit: provider?.defaultLimit, recordCommand }),
    model: name,
    replayed: { model, recording: { recordedAt, durationMs, server } },
  };
}

/** It throws for a recording that is missing or damaged. */
function answeringFor(job: Job, scenario: Scenario, settings: ModeSettings, host: Host, found: FaultAt[]): Answering {
  const { mode, target, fault, survey } = job;
  const { judge, takeCall, rulesOff } = settings;
  if (mode === "replay") return replayFor(job, scenario, settings, host);
  if (mode === "live") {
    const responder = createLive({
      network: host.switchboard.network,
      takeCall,
      judge,
      redirect: host.redirect,
      target,
    });
    return { responder, model: target?.name || "none" };
  }
  const interfere = fault ? injecting(fault) : survey ? surveyInto(found) : undefined;
  // A harmful fault may rightly end a scenario early.
  const mayEndEarly = FAULTS[fault?.name ?? ""]?.kind === "harmful";
  return { responder: new Mock({ script: scenario.mock ?? [], rulesOff, interfere, mayEndEarly }), model: "mock" };
}

export const unrun = (error: unknown): JobEnd => ({ verdict: verdictOf({ error: saveError(error) }), durationMs: 0 });

export async function runJob(
  job: Job,
  run: Omit<ScenarioRun, "mode" | "responder" | "model">,
  settings: ModeSettings,
  host: Host,
): Promise<JobEnd> {
  const { mode, timeoutMs, fault } = job;
  const faults: FaultAt[] = [];
  let answering: Answering;
  try {
    answering = answeringFor(job, run.scenario, settings, host, faults);
  } catch (error) {
    return unrun(error);
  }
  const end = await runScenario(
    { ...run, ...answering, mode, timeoutMs, ownAnswerOnly: fault?.baseline.answers },
    host,
  );
  return {
    ...answering.replayed,
    verdict: fault ? verdictUnder(fault, end, host.redactor) : end.verdict,
    durationMs: end.durationMs,
    dir: end.dir,
    mayGoOn: !fault && end.evidence.toolCalls.some(({ inferred, outcome }) => inferred && outcome === "unanswered"),
    survey: job.survey ? { faults, baseline: baselineOf(end.trace, end.evidence) } : undefined,
  };
}
