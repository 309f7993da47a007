import { type ChildProcess, spawn } from "node:child_process";

/** Start a child with this as `detached`, so that it leads a group that holds all that it starts. */
export const HAS_GROUPS: boolean = process.platform !== "win32";

/** Returns the function that kills a child's group. The group cannot outlive this process, however that ends. */
export function ownGroup(child: ChildProcess): () => void {
  // Windows ends a child, and its children, with its parent.
  if (!HAS_GROUPS || !child.pid) return () => child.kill("SIGKILL");
  const group = -child.pid;
  // A spinning child cannot notice that its parent was killed. This shell can: its input closes.
  const reaper = spawn("/bin/sh", ["-c", 'read _; kill -s KILL -- "$0"', String(group)], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  function send(signal: "SIGKILL" | 0): boolean {
    try {
      return process.kill(group, signal);
    } catch {
      return false;
    }
  }
  function kill(): void {
    // The id of a group that has ended may go to a stranger.
    if (reaper.killed) return;
    send("SIGKILL");
    reaper.kill("SIGKILL");
  }
  child.once("exit", () => send(0) || reaper.kill("SIGKILL"));
  return kill;
}
