// How a Node process or thread that a scenario started tells the scenario's process what it could not be allowed.
import { appendFileSync } from "node:fs";

/** Holds a `Watch` as JSON, in the environment of every process and thread that a scenario starts. */
export const WATCH_VARIABLE = "AGENTLAB_WATCH";

export interface Watch {
  /** The hosts that it may reach. Absent under live, where all may. */
  allowHosts?: string[];
  /** The file to which it appends reports. A write to a file survives a SIGKILL that comes straight after it. */
  reports: string;
  /** The result that started it, if one did. */
  owner?: number;
}

/** A problem that errors the result, or the name of a wrapped tool that ran. */
export type WatchReport = { problem: string } | { ran: string };

export const readWatch = (): Watch | undefined => JSON.parse(process.env[WATCH_VARIABLE] ?? "null") ?? undefined;

export function reportToWatcher(report: WatchReport): void {
  const watch = readWatch();
  if (watch) appendFileSync(watch.reports, `${JSON.stringify({ owner: watch.owner, ...report })}\n`);
}
