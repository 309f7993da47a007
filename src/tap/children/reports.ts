import { LineTail } from "../../base/line-tail.ts";
import type { TraceEvent } from "../../trace/events.ts";
import type { CheckOutcome } from "../../trace/span.ts";
import type { Tracer } from "../../trace/tracer.ts";
import type { Report } from "./link.ts";

/** Reads what child processes append to their file, and adds it to the result under one span. */
export class ChildReports {
  readonly #tail: LineTail<Report>;
  readonly #tracer: Tracer;
  readonly #root: () => number;
  readonly #onCheck: (outcome: CheckOutcome) => void;
  /** Our span ids, by `pid:id` in the child. */
  readonly #ids = new Map<string, number>();

  constructor(file: string, tracer: Tracer, root: () => number, onCheck: (outcome: CheckOutcome) => void) {
    this.#tail = new LineTail(file, (report) => this.#take(report));
    this.#tracer = tracer;
    this.#root = root;
    this.#onCheck = onCheck;
  }

  spanFor(childId: string | undefined): number {
    return this.#ids.get(childId ?? "") ?? this.#root();
  }

  drain(): void {
    this.#tail.drain();
  }

  /** Spans that a child left open were interrupted when it ended. */
  close(): void {
    this.#tail.close();
    for (const id of this.#ids.values()) {
      if (this.#tracer.trace.spans[id]?.durationMs === undefined) this.#tracer.end(id, { interrupted: true });
    }
  }

  #take(report: Report): void {
    if ("problem" in report) this.#tracer.fail(report.problem);
    else if ("news" in report) {
      // A child may be killed in a tool, so only what became of one is taken.
      if ("error" in report.news) this.#tracer.toolRuns.hear(report.news, this.#tracer.now());
    } else if ("check" in report)
      this.#onCheck({ ...report.check, span: this.spanFor(`${report.pid}:${report.check.span}`) });
    else this.#adopt(report.pid, report.event);
  }

  #adopt(pid: number, event: TraceEvent): void {
    const tracer = this.#tracer;
    const ours = (id: number | undefined): number => this.spanFor(`${pid}:${id}`);
    if (event.type === "start") {
      if (event.span.id !== 0)
        this.#ids.set(`${pid}:${event.span.id}`, tracer.start(event.span, ours(event.span.parent)));
    } else if (event.type === "loop") {
      const nested = [...tracer.lineage(this.#root())].some(({ kind }) => kind === "tool" || kind === "turn");
      tracer.emit({
        type: "loop",
        loop: { ...event.loop, span: ours(event.loop.span), outermost: event.loop.outermost && !nested },
      });
    } else if (event.type === "update" || event.type === "note") tracer.emit({ ...event, id: ours(event.id) });
  }
}
