// What the parent and a chapter's process say to each other.

import type { SavedError } from "../../base/errors.ts";
import type { Secret } from "../../secrets/find.ts";
import type { Knowledge } from "../../secrets/redactor.ts";
import type { TraceEvent } from "../../trace/events.ts";
import type { Job, JobEnd } from "../job.ts";
import type { LoadFailure } from "../loading/load.ts";
import type { Manifest } from "../manifest.ts";
import type { RunSettings } from "../settings.ts";

/** The file to which a chapter's process appends its reports. It writes synchronously, so a hang or a crash loses none. */
export const REPORT_FD = 3;
/** The pipe on which it wakes the parent when it has run out of work. To do so for each report would cost far more. */
export const BELL_FD = 4;

export interface WorkerSetup
  extends Pick<RunSettings, "recordedIn" | "rulesOff" | "judge" | "user" | "allowHosts" | "redirect" | "maxCalls"> {
  file: string;
  live: boolean;
  /** How many of the jobs that it is sent may run at once. */
  concurrency: number;
  /** A private folder that ends with the run. */
  scratch: string;
  /** The file to which it adds the path of each file that it loads. */
  loadedLog: string;
  /** So that it can redact before it shortens. */
  known: Knowledge;
}

export type Command = { type: "load"; setup: WorkerSetup } | { type: "run"; jobs: Job[] } | { type: "stop" };

export type WorkerReport =
  | { type: "loaded"; manifest: Manifest }
  | { type: "unloadable"; failure: LoadFailure }
  | { type: "event"; job: number; event: TraceEvent }
  | { type: "cleaning"; job: number }
  | { type: "end"; job: number; end: JobEnd }
  /** Something went wrong in the name of a result that had already ended, or of none. */
  | { type: "late"; job?: number; error: SavedError }
  | { type: "exiting"; job: number }
  | { type: "secrets"; secrets: Secret[] }
  | { type: "print"; text: string }
  /** The process writes no more until its bell is answered. */
  | { type: "full" };
