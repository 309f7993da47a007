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
      // Both processes keep their offsets, so the part that has been read becomes a hole that takes no disk space.
      ftruncateSync(reports.fd);
      bell?.write("\n");
    } else started.onReport?.(report);
  };
  const reports = writing(tmpdir(), () => new LineTail(file, take));
  // Reports are not redacted yet. The file is unlinked at once, so that it cannot outlive the run.
  rmSync(file);
  const child = spawn(process.execPath, [...nodeOptions, bundlePath("worker.js")], {
    cwd: project,
    env,
    detached: HAS_GROUPS,
    stdio: ["ignore", "pipe", "pipe", reports.fd, "pipe", "ipc"],
  });
  // Node's types call an extra pipe one-way, but it is a duplex stream.
  const bell = child.stdio[BELL_FD] as Duplex | undefined;
  bell?.on("data", () => reports.drain()).on("error", () => undefined);
  const started: WorkerProcess = { child: child.on("error", () => undefined), reports, killGroup: ownGroup(child) };
  return started;
}

let early: { options: ProcessOptions; started: WorkerProcess } | undefined;

/** Starts the offline worker that most runs need first. Returns a function that kills it if no run has taken it. */
export function startEarly(): () => void {
  try {
    const project = process.cwd();
    const options = { project, env: offlineEnvironment(readEnvironment(project, process.env).env), nodeOptions: [] };
    early = { options, started: start(options) };
  } catch {
    // The run will hit the same error, and can report it properly.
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
