import type { SavedError } from "../base/errors.ts";
import type { FaultAt } from "../modes/mock/mock.ts";
import type { Target } from "../protocol/providers.ts";
import type { Summary } from "../results/result.ts";
import type { Scenario } from "../scenario/define.ts";
import type { Verdict } from "../scenario/verdict.ts";
import type { Secret } from "../secrets/find.ts";
import type { Knowledge } from "../secrets/redactor.ts";
import type { TraceEvent } from "../trace/events.ts";
import type { Mode } from "../trace/span.ts";
import type { LoadFailure } from "./loading/load.ts";

/** The pipe on which a scenario's process reports. It writes synchronously, so a hang or a crash loses nothing. */
export const REPORT_FD = 3;

/** How long cleanups may take before a result ends without them. */
export const CLEANUP_MS = 5000;

export interface ScenarioPlan
  extends Pick<Scenario, "name" | "claim" | "modes" | "skip" | "timeoutMs" | "passRate" | "waive"> {
  /** The length of its script, if it has one. */
  replies?: number;
}

/** A chapter without its code, which stays in the process that loaded it. */
export interface Manifest {
  title?: string;
  about?: string;
  serial: boolean;
  scenarios: ScenarioPlan[];
}

/** What a passing mock result did, for its fault trials to be compared with. */
export interface Baseline {
  toolRuns: [name: string, count: number][];
  refusals: number;
  /** Its value held its answer. */
  answers: boolean;
}

/** One result to make. */
export interface Job {
  id: number;
  scenario: string;
  mode: Mode;
  trial: number;
  timeoutMs: number;
  target?: Target;
  /** Under mock: also find the faults that apply. */
  survey?: boolean;
  fault?: FaultAt & { baseline: Baseline };
}

export interface WorkerSetup {
  chapter: string;
  file: string;
  live: boolean;
  recordedIn: string[];
  concurrency: number;
  /** A private folder that ends with the run. */
  scratch: string;
  maxCalls: number;
  allowHosts: string[];
  rulesOff: string[];
  /** So that the process can redact before it shortens. */
  known: Knowledge;
  /** The judge, or why it cannot be reached. */
  judge?: Target | string;
  redirect: boolean;
}

export type Command = { type: "load"; setup: WorkerSetup } | { type: "run"; job: Job } | { type: "stop" };

export interface JobEnd {
  verdict: Verdict;
  durationMs: number;
  /** Its `lab.dir`, if it was used. */
  dir?: string;
  survey?: { faults: FaultAt[]; baseline: Baseline };
}

export type Replayed = Pick<Summary, "model" | "recording">;

export type WorkerReport =
  | { type: "loaded"; manifest: Manifest }
  | { type: "unloadable"; failure: LoadFailure }
  | { type: "begin"; job: number; replayed?: Replayed }
  | { type: "event"; job: number; event: TraceEvent }
  | { type: "cleaning"; job: number }
  | { type: "end"; job: number; end: JobEnd }
  /** Something went wrong in the name of a result that had already ended, or of none. */
  | { type: "late"; job?: number; error: SavedError }
  | { type: "exiting"; job: number }
  | { type: "secrets"; secrets: Secret[] }
  | { type: "print"; text: string };
