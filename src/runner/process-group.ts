import { type ChildProcess, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { Environment } from "../trace/secrets.ts";

const HAS_GROUPS = process.platform !== "win32";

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
  // Windows ends a child, and its children, with its parent.
  if (!HAS_GROUPS || !child.pid) return { child, kill: () => child.kill("SIGKILL") };
  const group = -child.pid;
  // A spinning child cannot notice that its parent was killed. This shell can: its input closes.
  const reaper = spawn("/bin/sh", ["-c", 'read _; kill -s KILL -- "$0"', String(group)], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  return {
    child,
    kill() {
      try {
        process.kill(group, "SIGKILL");
      } catch {
        // Nothing is left in the group.
      }
      reaper.kill("SIGKILL");
    },
  };
}
