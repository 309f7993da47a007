import { writeSync } from "node:fs";
import { type Environment, type Secret, secretsInEnvironment } from "../../trace/secrets.ts";
import { REPORT_FD, type WorkerReport } from "../messages.ts";

const MOST_HELD_LENGTH = 65_536;
let unsent = "";

/** Writes a report, and any that were held back before it. Returns its length. */
export function send(report: WorkerReport, hold = false): number {
  const line = `${JSON.stringify(report)}\n`;
  unsent += line;
  if (!hold || unsent.length > MOST_HELD_LENGTH) {
    writeSync(REPORT_FD, unsent);
    unsent = "";
  }
  return line.length;
}

const told = new Set<string>();

/** The parent does all the redacting, so it must hear of each secret before any event that may hold it. */
export function sendSecrets(secrets: Secret[]): void {
  const fresh = secrets.filter(({ value }) => !told.has(value) && told.add(value));
  if (fresh.length > 0) send({ type: "secrets", secrets: fresh });
}

const scanned: Environment = {};

/** Scenarios load secrets of their own, so the environment is looked at again after each. */
export function sendNewEnvironment(): void {
  for (const name of Object.keys(process.env)) {
    const value = process.env[name];
    if (scanned[name] === value) continue;
    scanned[name] = value;
    sendSecrets(secretsInEnvironment({ [name]: value }));
  }
}
