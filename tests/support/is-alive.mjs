import { existsSync, readFileSync } from "node:fs";

/** A process that has ended but not been collected, as happens in a container with no init, does not count. */
export function isAlive(pid) {
  try {
    process.kill(Number(pid), 0);
    return !existsSync("/proc") || !/\) Z /.test(readFileSync(`/proc/${Number(pid)}/stat`, "utf8"));
  } catch {
    return false;
  }
}
