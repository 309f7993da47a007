import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { HAS_GROUPS, ownGroup } from "../../base/process-group.ts";

/** The wait after closing stdin, and again after SIGTERM. It is short because a result's cleanups share 5 s. */
const GRACE_MS = 300;

export interface ServerProcess {
  child: ChildProcessWithoutNullStreams;
  /** Resolves when the server and its children have exited, and their output has been read. */
  ended: Promise<void>;
  /** Closes the server's stdin, then sends SIGTERM, then SIGKILL. */
  stop(): Promise<void>;
}

const within = (ms: number, event: Promise<unknown>): Promise<boolean> =>
  Promise.race([event.then(() => true), sleep(ms, false, { ref: false })]);

/** Starts a server in its own process group, because the real server is often a child of `npx` or a shell. */
export async function startServer(
  command: string,
  args: string[],
  options: { cwd?: string; env: NodeJS.ProcessEnv },
): Promise<ServerProcess> {
  const child = spawn(command, args, { ...options, detached: HAS_GROUPS });
  if (child.pid === undefined) throw (await once(child, "error"))[0];
  const signalAll = ownGroup(child);
  // Writing to a dead server fails. Ignore that error, because the exit status explains more.
  child.stdin.on("error", () => undefined);
  const closed = once(child, "close");
  const exited = once(child, "exit");
  const ended = exited.then(async () => {
    signalAll("SIGKILL");
    await within(GRACE_MS, closed);
  });
  return {
    child,
    ended,
    async stop() {
      child.stdin.end();
      for (const signal of ["SIGTERM", "SIGKILL"] as const) if (!(await within(GRACE_MS, exited))) signalAll(signal);
      await ended;
    },
  };
}
