import { readSync, writeFileSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { codeOf } from "../../base/errors.ts";
import { BELL_FD, REPORT_FD, type WorkerReport } from "../pool/messages.ts";

/** After this much, the process waits while its parent catches up and empties the file. */
const MOST_UNREAD = 32_000_000;

function write(text: string): void {
  try {
    writeFileSync(REPORT_FD, text);
  } catch (error) {
    writeSync(2, `Could not write to a temporary file (${codeOf(error)}). Free some space in ${tmpdir()}.\n`);
    process.kill(process.pid, "SIGKILL");
  }
}

/** Reports are written at once, so that a crash loses none. While `isBusy`, the parent finds them in its own time. */
export function reportSender(isBusy: () => boolean): (report: WorkerReport) => void {
  let held = "";
  let unread = 0;
  return (report) => {
    held += `${JSON.stringify(report)}\n`;
    // Another report follows these before any of the user's code runs.
    const event = report.type === "event" ? report.event : undefined;
    if (event?.type === "value" || (event?.type === "start" && event.span.kind === "model")) return;
    unread += held.length;
    const isFull = unread > MOST_UNREAD;
    write(isFull ? `${held}${JSON.stringify({ type: "full" } satisfies WorkerReport)}\n` : held);
    held = "";
    if (isFull || (!event && !isBusy())) writeSync(BELL_FD, "\n");
    if (!isFull) return;
    readSync(BELL_FD, Buffer.alloc(1));
    unread = 0;
  };
}
