import { readSync, writeFileSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { codeOf } from "../../base/errors.ts";
import type { TraceEvent } from "../../trace/events.ts";
import { BELL_FD, REPORT_FD, type WorkerReport } from "../pool/messages.ts";

/** After writing this many characters, the worker waits for the parent to catch up and empty the file. */
const MOST_UNREAD = 32_000_000;

function write(text: string): void {
  try {
    writeFileSync(REPORT_FD, text);
  } catch (error) {
    writeSync(2, `Could not write to a temporary file (${codeOf(error)}). Free some space in ${tmpdir()}.\n`);
    process.kill(process.pid, "SIGKILL");
  }
}

/** Whether an event can share the next write, because another event follows at once or the parent can infer it again. */
function mayWait(event: TraceEvent): boolean {
  if (event.type === "start") return event.span.kind === "model" || Boolean(event.span.inferred);
  if (event.type === "outcome") return Boolean(event.endsSpan);
  return event.type === "value" || (event.type === "update" && "parent" in event.fields);
}

/** Writes reports at once, so that a crash loses none. While `isBusy`, the parent polls for them and is not woken. */
export function reportSender(isBusy: () => boolean): (report: WorkerReport) => void {
  let held = "";
  let unread = 0;
  return (report) => {
    held += `${JSON.stringify(report)}\n`;
    const event = report.type === "event" ? report.event : undefined;
    if (event && mayWait(event)) return;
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
