import { AsyncLocalStorage } from "node:async_hooks";
import { shorten } from "../protocol/error-body.ts";
import { applyEvent, emptyTrace, type SpanFields, type TraceEvent } from "./events.ts";
import { HarnessFault, LIMITS } from "./limits.ts";
import { plainData } from "./plain-data.ts";
import { Pool } from "./pool.ts";
import { saveError } from "./saved-error.ts";
import type { Span, SpanDetail, Trace } from "./span.ts";

/** Where the running code is: in which result, and in which of its spans. */
export interface Scope {
  tracer: Tracer;
  span: number;
}

const scopes = new AsyncLocalStorage<Scope>();
let soleResult: Tracer | undefined;

/** The scope that started the running code, though its result may have ended since. */
export const currentScope = (): Scope | undefined => scopes.getStore();

/** In a serial chapter, code with no running result of its own, such as a shared server, belongs to this one. */
export function setSoleResult(tracer: Tracer | undefined): void {
  soleResult = tracer;
}

/** The result that the running code works for. One that was abandoned keeps its stragglers. */
export function currentTracer(): Tracer | undefined {
  const own = currentScope()?.tracer;
  return own && (!own.closed || own.abandoned) ? own : (soleResult ?? own);
}

/** A clock that all processes on a machine share, so that their spans line up. */
export const clockMs = (): number => Number(process.hrtime.bigint() / 1000n) / 1000;

export const roundMs = (ms: number): number => Math.round(ms * 1000) / 1000;

export interface TracerOptions {
  name: string;
  originMs: number;
  /** Whatever made the tracer, for code that has only a scope to go by. */
  owner?: unknown;
  send(event: TraceEvent): void;
  /** Latches a harness fault on the result. */
  fail(fault: HarnessFault): void;
}

/** Records one result, and reports each event as it happens so that a crash loses none. */
export class Tracer {
  readonly trace: Trace = emptyTrace();
  readonly pool: Pool = new Pool((value) => this.emit({ type: "value", value }));
  readonly originMs: number;
  readonly owner: unknown;
  /** The names that `traceTool` was given during this result. */
  readonly wrappedTools: Set<string> = new Set();
  /** Once the result has ended, events are dropped. */
  closed = false;
  /** The result ended before its `run` did. */
  abandoned = false;
  readonly #options: TracerOptions;
  readonly #depths: number[] = [0];
  #lastMs = 0;
  #notes = 0;

  constructor(options: TracerOptions) {
    this.#options = options;
    this.originMs = options.originMs;
    this.owner = options.owner;
    this.emit({ type: "start", span: { kind: "scenario", id: 0, name: options.name, startMs: 0 } });
  }

  /** Never the same twice, because time orders spans and notes. */
  now(): number {
    this.#lastMs = roundMs(Math.max(this.#lastMs + 0.002, clockMs() - this.originMs));
    return this.#lastMs;
  }

  emit(event: TraceEvent): void {
    if (this.closed) return;
    this.#options.send(event);
    applyEvent(this.trace, event);
  }

  /** Latches a harness fault, and returns it for the caller to throw. */
  fail(message: string): HarnessFault {
    const fault = new HarnessFault(message);
    this.#options.fail(fault);
    return fault;
  }

  get current(): number {
    const scope = currentScope();
    return scope?.tracer === this ? scope.span : 0;
  }

  /** The span and those around it, innermost first. */
  *lineage(id: number = this.current): Generator<Span> {
    for (let span = this.trace.spans[id]; span; span = this.trace.spans[span.parent ?? -1]) yield span;
  }

  start(detail: SpanDetail & { name: string; startMs?: number }, parent: number = this.current): number {
    const id = this.trace.spans.length;
    const depth = (this.#depths[parent] ?? 0) + 1;
    if (depth > LIMITS.spanDepth) {
      throw this.fail(
        `Spans are nested more than ${LIMITS.spanDepth} deep at "${detail.name}". Look for a tool or agent that calls itself without end.`,
      );
    }
    if (id > LIMITS.spans) {
      throw this.fail(
        `The scenario passed the limit of ${LIMITS.spans} spans at "${detail.name}". Look for a loop with no end, or split the scenario.`,
      );
    }
    this.#depths[id] = depth;
    this.emit({ type: "start", span: { ...detail, id, parent, startMs: detail.startMs ?? this.now() } });
    return id;
  }

  end(id: number, fields: SpanFields = {}): void {
    const durationMs = roundMs(this.now() - (this.trace.spans[id]?.startMs ?? 0));
    this.emit({ type: "update", id, fields: { ...fields, durationMs } });
  }

  /** Calls `body` with the span as the current one. */
  enter<T>(span: number, body: () => T): T {
    return scopes.run({ tracer: this, span }, body);
  }

  async within<T>(detail: SpanDetail & { name: string }, body: () => T): Promise<Awaited<T>> {
    const id = this.start(detail);
    try {
      const value = await this.enter(id, body);
      this.end(id);
      return value;
    } catch (error) {
      this.end(id, { error: saveError(error) });
      throw error;
    }
  }

  note(name: string, data: unknown, id: number = this.current): void {
    if (++this.#notes > LIMITS.notes) {
      throw this.fail(
        `The scenario passed the limit of ${LIMITS.notes} notes at "${name}". Look for a loop with no end.`,
      );
    }
    this.emit({ type: "note", id, note: { name: String(name), data: plainData(data ?? {}), atMs: this.now() } });
  }

  print(text: string): void {
    const room = LIMITS.outputLength - this.trace.output.length;
    if (room <= 0) return;
    const kept = text.length < room ? text : `${shorten(text, room).padEnd(room)}\n(Later output was dropped.)\n`;
    this.emit({ type: "print", text: kept });
  }
}
