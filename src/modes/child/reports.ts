import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { parseJson } from "../../protocol/json.ts";
import type { TraceEvent } from "../../trace/events.ts";
import type { CheckOutcome } from "../../trace/result.ts";
import type { Tracer } from "../../trace/tracer.ts";
import type { Report } from "./link.ts";

/** Reads what child processes append to their file, and adds it to the result under one span. */
export class ChildReports {
  readonly #fd: number;
  readonly #tracer: Tracer;
  readonly #root: number;
  readonly #onCheck: (outcome: CheckOutcome) => void;
  /** Our span ids, by `pid:id` in the child. */
  readonly #ids = new Map<string, number>();
  #offset = 0;
  #closed = false;

  constructor(file: string, tracer: Tracer, root: number, onCheck: (outcome: CheckOutcome) => void) {
    this.#fd = openSync(file, "w+", 0o600);
    this.#tracer = tracer;
    this.#root = root;
    this.#onCheck = onCheck;
  }

  spanFor(childId: string | undefined): number {
    return this.#ids.get(childId ?? "") ?? this.#root;
  }

  /** Takes in every whole line that is new. */
  drain(): void {
    if (this.#closed) return;
    const fresh = Buffer.alloc(fstatSync(this.#fd).size - this.#offset);
    const whole = fresh.subarray(0, readSync(this.#fd, fresh, 0, fresh.length, this.#offset)).lastIndexOf("\n") + 1;
    this.#offset += whole;
    for (const line of fresh.toString("utf8", 0, whole).split("\n")) {
      // Only agentlab's own code writes to the file.
      const report = parseJson(line) as Report | undefined;
      if (!report) continue;
      if ("fault" in report) this.#tracer.fail(report.fault);
      else if ("check" in report)
        this.#onCheck({ ...report.check, span: this.spanFor(`${report.pid}:${report.check.span}`) });
      else this.#adopt(report.pid, report.event);
    }
  }

  /** Spans that a child left open were interrupted when it ended. */
  close(): void {
    this.drain();
    this.#closed = true;
    closeSync(this.#fd);
    for (const id of this.#ids.values()) {
      if (this.#tracer.trace.spans[id]?.durationMs === undefined) this.#tracer.end(id, { interrupted: true });
    }
  }

  #adopt(pid: number, event: TraceEvent): void {
    const tracer = this.#tracer;
    const ours = (id: number | undefined): number => this.spanFor(`${pid}:${id}`);
    if (event.type === "start") {
      if (event.span.id !== 0)
        this.#ids.set(`${pid}:${event.span.id}`, tracer.start(event.span, ours(event.span.parent)));
    } else if (event.type === "loop") {
      const nested = [...tracer.lineage(this.#root)].some(({ kind }) => kind === "tool" || kind === "turn");
      tracer.emit({
        type: "loop",
        loop: { ...event.loop, span: ours(event.loop.span), outermost: event.loop.outermost && !nested },
      });
    } else if (event.type === "update" || event.type === "note") tracer.emit({ ...event, id: ours(event.id) });
  }
}
