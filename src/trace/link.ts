// How a Node process or thread that a scenario started knows its rules, and reports to the scenario's process.

import { appendFileSync, existsSync } from "node:fs";
import { isMainThread } from "node:worker_threads";
import type { TraceEvent } from "./events.ts";
import type { CheckOutcome, Mode } from "./span.ts";
import type { ToolReport } from "./tool-runs.ts";

/** All that decides where a request goes. It is plain data, so that a child process can be given it. */
export interface NetworkRules {
  live: boolean;
  /** The hosts that may be reached offline, besides this machine. Their requests are never recorded. */
  allowHosts: string[];
  /** A flag has sent the agent's own calls to the chosen model. */
  redirect?: boolean;
  /** The URL prefixes that have a stub, the newest first. */
  stubs?: string[];
  /** A recording is being made, or answers. */
  usesRecording?: boolean;
}

/** The environment variable that holds a `Link` as JSON. */
export const LINK_VARIABLE = "AGENTLAB_LINK";

export interface Link {
  rules: NetworkRules;
  /** The file to which the child appends its reports. A write to a file survives a SIGKILL straight after it. */
  reports: string;
  /** The process that reads the reports. */
  pid: number;
  /** Identifies the result that gets the reports. Absent for a child that no result started. */
  token?: string;
  /** The variables that the scenario gave the child on purpose, which it may hand on to its own children. */
  passed?: string[];
  /** The tools that the scenario has stubbed, and that therefore must not run in the child. */
  stubbedTools?: string[];
  /** Only for a program that `lab` started, whose requests and spans join the result. */
  joined?: {
    /** The gateway's URL. */
    gateway: string;
    /** The file with the result's current `NetworkRules`, since a stub may be added while the program runs. */
    rulesFile: string;
    mode: Mode;
    model: string;
    dir: string;
    originMs: number;
  };
}

export type ChildReport =
  /** Something that errors the result. */
  | { problem: string }
  /** The name of a `traceTool` wrapper that ran where no span can be made. */
  | { ran: string }
  | { event: TraceEvent }
  | { check: CheckOutcome }
  | { news: ToolReport };

export type ReportLine = ChildReport & { pid: number; token?: string };

export const readLink = (env: NodeJS.ProcessEnv = process.env): Link | undefined =>
  JSON.parse(env[LINK_VARIABLE] || "null") ?? undefined;

/** Does nothing outside a child. The scenario's own process has a link too, for a child that native code starts. */
export function reportToParent(report: ChildReport, link: Link | undefined = readLink()): void {
  if (link && !(link.pid === process.pid && isMainThread) && existsSync(link.reports))
    appendFileSync(link.reports, `${JSON.stringify({ pid: process.pid, token: link.token, ...report })}\n`);
}
