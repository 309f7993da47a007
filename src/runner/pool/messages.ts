// What the parent and a chapter's process say to each other.

import type { SavedError } from "../../base/errors.ts";
import type { Secret } from "../../secrets/find.ts";
import type { Knowledge } from "../../secrets/redactor.ts";
import type { TraceEvent } from "../../trace/events.ts";
import type { HttpExchange } from "../../trace/tool-answers.ts";
import type { Job, JobEnd } from "../job.ts";
import type { LoadFailure } from "../loading/load.ts";
import type { Manifest } from "../manifest.ts";
import type { RunSettings } from "../settings.ts";

/** The file to which a worker appends its reports. The writes are synchronous, so a hang or a crash loses none. */
export const REPORT_FD = 3;
/** The pipe on which a worker wakes the parent when it runs out of work. Waking it for every report would be slow. */
export const BELL_FD = 4;

export interface WorkerSetup
  extends Pick<
    RunSettings,
    | "recordedIn"
    | "rulesOff"
    | "judge"
    | "user"
    | "allowHosts"
    | "redirect"
    | "maxCalls"
    | "record"
    | "replayTools"
    | "namesModel"
  > {
  chapter: string;
  /** The recording that answers what the chapter requests outside its scenarios. */
  setupFile?: string;
  file: string;
  live: boolean;
  /** How many jobs the worker may run at once. */
  concurrency: number;
  /** A private folder that ends with the run. */
  scratch: string;
  /** The file in which the worker lists every file that it loads. */
  loadedLog: string;
  /** The secrets known so far, so that the worker can redact a text before shortening it. */
  known: Knowledge;
}

export type Command = { type: "load"; setup: WorkerSetup } | { type: "run"; jobs: Job[] } | { type: "stop" };

export type WorkerReport =
  | { type: "loaded"; manifest: Manifest }
  | { type: "unloadable"; failure: LoadFailure }
  /** A job's first event has the time of `clockMs`, since the parent may read it a good while later. */
  | { type: "event"; job: number; event: TraceEvent; atMs?: number }
  | { type: "cleaning"; job: number }
  | { type: "end"; job: number; end: JobEnd }
  /** An error came from a job that had already ended, or from outside any job. */
  | { type: "late"; job?: number; error: SavedError }
  | { type: "setupRequest"; index: number; exchange: HttpExchange }
  | { type: "waiting" }
  | { type: "exiting"; job: number }
  | { type: "secrets"; secrets: Secret[] }
  | { type: "print"; text: string }
  /** The reports file is large. The worker waits until the parent has emptied it and answered on the bell pipe. */
  | { type: "full" };
