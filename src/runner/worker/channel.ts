import { writeSync } from "node:fs";
import { type Environment, type Secret, secretsInEnvironment } from "../../secrets/find.ts";
import type { Redactor } from "../../secrets/redactor.ts";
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

/** The parent redacts what is stored, so it must hear of each secret before any event that may hold it. */
export function sendSecrets(redactor: Redactor, secrets: Secret[]): void {
  const fresh = redactor.add(secrets);
  if (fresh.length > 0) send({ type: "secrets", secrets: fresh });
}

const scanned: Environment = {};

/** Scenarios load secrets of their own, so the environment is looked at again after each. */
export function sendNewEnvironment(redactor: Redactor): void {
  for (const name of Object.keys(process.env)) {
    const value = process.env[name];
    if (scanned[name] === value) continue;
    scanned[name] = value;
    sendSecrets(redactor, secretsInEnvironment({ [name]: value }));
  }
}
