import type { TraceEvent } from "../../trace/events.ts";
import type { Tracer } from "../../trace/tracer.ts";

/** Adds the spans that a program reports with `joinLab` to its result, under the program's own span. */
export class ProgramSpans {
  readonly #tracer: Tracer;
  readonly #root: () => number;
  /** The result's span ids, by `pid:id` in the program. */
  readonly #ids = new Map<string, number>();

  constructor(tracer: Tracer, root: () => number) {
    this.#tracer = tracer;
    this.#root = root;
  }

  spanFor(childId: string | undefined): number {
    return this.#ids.get(childId ?? "") ?? this.#root();
  }

  /** Marks the spans that the program left open as interrupted. */
  close(): void {
    for (const id of this.#ids.values()) {
      if (this.#tracer.trace.spans[id]?.durationMs === undefined) this.#tracer.end(id, { interrupted: true });
    }
  }

  adopt(pid: number, event: TraceEvent): void {
    const tracer = this.#tracer;
    const ours = (id: number | undefined): number => this.spanFor(`${pid}:${id}`);
    if (event.type === "start") {
      if (event.span.id !== 0)
        this.#ids.set(`${pid}:${event.span.id}`, tracer.start(event.span, ours(event.span.parent)));
    } else if (event.type === "loop") {
      const nested = tracer.lineage(this.#root()).some(({ kind }) => kind === "tool" || kind === "turn");
      tracer.emit({
        type: "loop",
        loop: { ...event.loop, span: ours(event.loop.span), outermost: event.loop.outermost && !nested },
      });
    } else if (event.type === "update" || event.type === "note") tracer.emit({ ...event, id: ours(event.id) });
  }
}
