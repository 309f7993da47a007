import { type ChildProcess, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { HAS_GROUPS, ownGroup } from "../modes/child/own-group.ts";
import type { Environment } from "../trace/secrets.ts";

export interface ProcessGroup {
  child: ChildProcess;
  /** Kills the process and all that it started. */
  kill(): void;
}

/** Starts a scenario's process in a group of its own, which cannot outlive this process however it ends. */
export function startWorkerGroup(cwd: string, env: Environment): ProcessGroup {
  const script = fileURLToPath(new URL("worker.js", import.meta.url));
  const child = spawn(process.execPath, [script], {
    cwd,
    env,
    detached: HAS_GROUPS,
    stdio: ["ignore", "pipe", "pipe", "pipe", "ipc"],
  });
  return { child, kill: ownGroup(child) };
}
