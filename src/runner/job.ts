import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { codeOf, HarnessError, UsageError } from "../base/errors.ts";
import { createLive } from "../modes/live.ts";
import { type FaultAt, Mock } from "../modes/mock/mock.ts";
import { Masks } from "../modes/replay/masks.ts";
import { Replay } from "../modes/replay/replay.ts";
import { splitModel } from "../protocol/providers.ts";
import { findRecording, readRecording, recordingFile } from "../results/recordings.ts";
import type { Scenario } from "../scenario/define.ts";
import type { Environment } from "../secrets/find.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Responder } from "../tap/responder.ts";
import type { Job, Replayed, WorkerSetup } from "./messages.ts";

export interface Surroundings {
  setup: WorkerSetup;
  project: string;
  /** Node's own fetch. */
  network: typeof fetch;
  takeCall(): void;
  redactor: Redactor;
  children: Children;
}

/** The processes and threads that scenarios start. */
export interface Children {
  environment(passed: Environment): Environment;
  /** Takes in what they have reported so far. */
  drain(): void;
}

export interface Answering {
  responder: Responder;
  /** The model's name in `lab`'s own requests. */
  model: string;
  replayed?: Replayed;
}

/** `lab.dir` has a new path in every run. */
const LAB_DIR = /(?<![\w/\\.~:-])(?:[A-Z]:)?[\w/\\.~-]{0,200}agentlab-run-\w+[\\/]+result-\w+/;

const shellWord = (text: string): string =>
  /^[\w@%+=:,./][\w@%+=:,./-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

function replayFor(scenario: Scenario, { setup, redactor }: Surroundings): Answering {
  const file = findRecording(setup.recordedIn, setup.chapter, scenario.name);
  const command = `agentlab run ${shellWord(setup.chapter)} --scenario ${shellWord(scenario.name)} --mode live --record`;
  if (!file)
    throw new UsageError(
      `There is no recording at ${recordingFile(".", setup.chapter, scenario.name)}. Make one: ${command}`,
    );
  const { calls, model, server, recordedAt, durationMs } = readRecording(file);
  const { name, provider } = splitModel(model ?? "replay");
  const masks = new Masks([...(scenario.mask ?? []), LAB_DIR], process.env, redactor);
  return {
    responder: new Replay({ calls, masks, addedLimit: provider?.defaultLimit, recordCommand: command }),
    model: name,
    replayed: { model, recording: { recordedAt, durationMs, server } },
  };
}

/** Who answers a job's model calls. It throws for a recording that is missing or damaged. */
export function answeringFor(
  job: Job,
  scenario: Scenario,
  around: Surroundings,
  onApplicable: (fault: FaultAt) => void,
): Answering {
  const { setup, network, takeCall } = around;
  if (job.mode === "replay") return replayFor(scenario, around);
  if (job.mode === "live") {
    const { judge, redirect } = setup;
    return {
      responder: createLive({ network, takeCall, judge, redirect, target: job.target }),
      model: job.target?.name || "none",
    };
  }
  const options = { script: scenario.mock ?? [], rulesOff: setup.rulesOff, fault: job.fault };
  return { responder: new Mock({ ...options, ...(job.survey && { onApplicable }) }), model: "mock" };
}

/**
 * Returns a function that takes one of the run's live calls, or throws when none is left. A call is taken by creating
 * the file with its number, which only one of the run's processes can do, and which needs no word from the parent.
 */
export function callTaker({ scratch, maxCalls }: WorkerSetup): () => void {
  let number = 0;
  return () => {
    while (++number <= maxCalls) {
      try {
        return closeSync(openSync(join(scratch, `call-${number}`), "wx"));
      } catch (error) {
        if (codeOf(error) !== "EEXIST")
          throw new HarnessError(`Could not count a live call in ${scratch} (${codeOf(error)}).`);
      }
    }
    throw new HarnessError(
      `The run has made its ${maxCalls} live calls, so this one was not sent. Raise --max-calls to allow more.`,
    );
  };
}
