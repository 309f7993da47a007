import { type ChildProcess, spawn } from "node:child_process";

/** Pass this as `detached`, so that the child leads a process group with everything that it starts. */
export const HAS_GROUPS: boolean = process.platform !== "win32";

/** Returns the function that signals a child's group, by default to kill it. The group cannot outlive this process, however that ends. */
export function ownGroup(child: ChildProcess): (signal?: NodeJS.Signals) => void {
  // Windows ends a child, and its children, with its parent.
  if (!HAS_GROUPS || !child.pid) return (signal = "SIGKILL") => child.kill(signal);
  const group = -child.pid;
  // A child in a busy loop cannot notice that its parent was killed. This shell notices, because its input closes.
  const reaper = spawn("/bin/sh", ["-c", 'read _; kill -s KILL -- "$0"', String(group)], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  function send(signal: NodeJS.Signals | 0): boolean {
    try {
      return process.kill(group, signal);
    } catch {
      return false;
    }
  }
  function kill(signal: NodeJS.Signals = "SIGKILL"): void {
    // The system may reuse the id of a group that has ended for another process.
    if (reaper.killed) return;
    send(signal);
    if (signal === "SIGKILL") reaper.kill("SIGKILL");
  }
  child.once("exit", () => send(0) || reaper.kill("SIGKILL"));
  return kill;
}
