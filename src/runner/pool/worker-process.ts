import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { ftruncateSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { writing } from "../../base/errors.ts";
import { sameJson } from "../../base/json.ts";
import { LineTail } from "../../base/line-tail.ts";
import { bundlePath } from "../../base/paths.ts";
import { HAS_GROUPS, ownGroup } from "../../base/process-group.ts";
import type { Environment } from "../../secrets/find.ts";
import { offlineEnvironment, readEnvironment } from "../environment.ts";
import { BELL_FD, type WorkerReport } from "./messages.ts";

export interface ProcessOptions {
  project: string;
  env: Environment;
  /** Node's own options, such as `--inspect`. */
  nodeOptions: string[];
}

/** A process that waits to be told which chapter to load. */
export interface WorkerProcess {
  child: ChildProcess;
  reports: LineTail<WorkerReport>;
  onReport?(report: WorkerReport): void;
  /** Kills the process and all that it started. */
  killGroup(): void;
}

function start({ project, env, nodeOptions }: ProcessOptions): WorkerProcess {
  const file = join(tmpdir(), `agentlab-reports-${randomUUID()}`);
  const take = (report: WorkerReport): void => {
    if (report.type === "full") {
      // Both ends keep their place in the file, of which all before it becomes a hole.
      ftruncateSync(reports.fd);
      bell?.write("\n");
    } else started.onReport?.(report);
  };
  const reports = writing(tmpdir(), () => new LineTail(file, take));
  // What it holds is not redacted yet, so it has no name by which it could outlive the run.
  rmSync(file);
  const child = spawn(process.execPath, [...nodeOptions, bundlePath("worker.js")], {
    cwd: project,
    env,
    detached: HAS_GROUPS,
    stdio: ["ignore", "pipe", "pipe", reports.fd, "pipe", "ipc"],
  });
  // Node types a further pipe as going one way, and it goes both.
  const bell = child.stdio[BELL_FD] as Duplex | undefined;
  bell?.on("data", () => reports.drain()).on("error", () => undefined);
  const started: WorkerProcess = { child: child.on("error", () => undefined), reports, killGroup: ownGroup(child) };
  return started;
}

let early: { options: ProcessOptions; started: WorkerProcess } | undefined;

/** Starts the offline process that most runs ask for first. Returns what ends it, if this one never does. */
export function startEarly(): () => void {
  try {
    const project = process.cwd();
    const options = { project, env: offlineEnvironment(readEnvironment(project, process.env).env), nodeOptions: [] };
    early = { options, started: start(options) };
  } catch {
    // The run meets the same problem, and reports it to every output.
  }
  return () => {
    early?.started.killGroup();
    early?.started.reports.close();
    early = undefined;
  };
}

export function startProcess(options: ProcessOptions): WorkerProcess {
  if (!early?.started.child.connected || !sameJson(early.options, options)) return start(options);
  const { started } = early;
  early = undefined;
  return started;
}
