import { writeSync } from "node:fs";
import type { Secret } from "../../trace/secrets.ts";
import { REPORT_FD, type WorkerReport } from "../messages.ts";

export function send(report: WorkerReport): void {
  const data = Buffer.from(`${JSON.stringify(report)}\n`);
  for (let written = 0; written < data.length; ) written += writeSync(REPORT_FD, data, written);
}

const told = new Set<string>();

/** The parent does all the redacting, so it must hear of each secret before any event that may hold it. */
export function sendSecrets(secrets: Secret[]): void {
  const fresh = secrets.filter(({ value }) => !told.has(value) && told.add(value));
  if (fresh.length > 0) send({ type: "secrets", secrets: fresh });
}
