import { writeSync } from "node:fs";
import type { TraceEvent } from "../../trace/events.ts";
import type { Secret } from "../../trace/secrets.ts";
import { REPORT_FD, type WorkerReport } from "../messages.ts";

let unsent = "";

/** `followed` says that another report comes before any user code runs, so that the two can share a write. */
export function send(report: WorkerReport, followed = false): void {
  unsent += `${JSON.stringify(report)}
`;
  if (followed) return;
  writeSync(REPORT_FD, unsent);
  unsent = "";
}

export function sendEvent(job: number, event: TraceEvent): void {
  const opensCall = event.type === "start" && "attempts" in event.span;
  send({ type: "event", job, event }, opensCall || event.type === "value" || event.type === "loop");
}

const told = new Set<string>();

/** The parent does all the redacting, so it must hear of each secret before any event that may hold it. */
export function sendSecrets(secrets: Secret[]): void {
  const fresh = secrets.filter(({ value }) => !told.has(value) && told.add(value));
  if (fresh.length > 0) send({ type: "secrets", secrets: fresh });
}
