import { AsyncLocalStorage } from "node:async_hooks";
import { HarnessError, saveError } from "../base/errors.ts";
import { isObject, plainData } from "../base/json.ts";
import { LIMITS, OUTPUT_DROPPED } from "../base/limits.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { applyEvent, emptyTrace, type SpanFields, type TraceEvent } from "./events.ts";
import { Pool } from "./pool.ts";
import { roundMs, type Span, type SpanDetail, type SpanOf, type Trace } from "./span.ts";
import { ToolRuns } from "./tool-runs.ts";
import { lineageOf } from "./totals.ts";

/** Where the running code is: in which result, and in which of its spans. */
export interface Scope {
  tracer: Tracer;
  span: number;
  /** The code is a check or a cleanup, or was started by one, so it does not count as the agent's. */
  afterRun?: boolean;
}

/** State that a process's results share. Code that gets no `lab`, such as `fetch`, finds its result here. */
interface Scopes {
  current: AsyncLocalStorage<Scope>;
  running: Set<Tracer>;
  /** The names that `traceTool` was given outside any result. */
  wrappedTools: Set<string>;
  /** The names that `defineTool` was given outside any result. */
  definedTools: Set<string>;
  /** The names of the frameworks' tools that an adapter saw being made, here or in a child. */
  knownTools: Set<string>;
  /** Gets a problem that belongs to no running result. */
  onStray?(message: string): void;
}

export const scopes: Scopes = {
  current: new AsyncLocalStorage(),
  running: new Set(),
  wrappedTools: new Set(),
  definedTools: new Set(),
  knownTools: new Set(),
};

/** The scope that started the running code, though its result may have ended since. */
export const currentScope = (): Scope | undefined => scopes.current.getStore();

/** The result that the running code belongs to. Code that outlives a timed-out result still belongs to that result. */
export function currentTracer(): Tracer | undefined {
  const own = currentScope()?.tracer;
  if (own && (!own.closed || own.abandoned)) return own;
  const [first] = scopes.running;
  return first?.serial && scopes.running.size === 1 ? first : own;
}

/** Text without the secrets that the running result knows. */
export const redacted = (text: string): string => currentTracer()?.redactor.text(text) ?? text;

/** The start of a text, to quote in a message. Outside a result, where no secrets are known, the text stays whole. */
export const brief = (text: string, limit: number): string => currentTracer()?.redactor.excerpt(text, limit) ?? text;

// Saved at import, since a test runner may replace it with a fake clock.
const { bigint: nowNs } = process.hrtime;

/** A clock that all processes on a machine share, so that their spans line up. */
export const clockMs = (): number => Number(nowNs() / 1000n) / 1000;

/** Why a result was ended from outside its `run`. */
export interface Halt {
  cause: "harness" | "timeout" | "uncaught" | "interrupted";
  error: unknown;
  /** The result errors, but its agent is not stopped. */
  goOn?: boolean;
}

export interface TracerOptions {
  name: string;
  originMs: number;
  sink(event: TraceEvent): void;
  onHalt(halt: Halt): void;
  redactor: Redactor;
  /** No other result runs at the same time, so code outside any result, such as a shared server, counts for this one. */
  serial?: boolean;
}

export const NOT_AWAITED =
  "`run` returned while its agent was still at work, so there is no verdict. Await the agent's promise, and read its stream to the end.";

/** Estimates a value's length as JSON. */
function sizeOf(value: unknown): number {
  if (Array.isArray(value)) return value.reduce((size: number, item) => size + sizeOf(item) + 4, 2);
  if (isObject(value)) return Object.keys(value).reduce((size, key) => size + sizeOf(value[key]) + 4, 2);
  return typeof value === "string" ? value.length + 4 : 8;
}

/** Records one result, and reports each event as it happens so that a crash loses none. */
export class Tracer {
  readonly trace: Trace = emptyTrace();
  readonly pool: Pool = new Pool((value) => this.emit({ type: "value", value }));
  readonly originMs: number;
  readonly redactor: Redactor;
  readonly serial: boolean;
  readonly toolRuns: ToolRuns = new ToolRuns(this.trace);
  /** The checks that were made during this result, and have not been judged. */
  readonly unjudged: Set<{ label: string }> = new Set();
  /** Warnings for the user, which do not change the verdict. */
  readonly warnings: Set<string> = new Set();
  /** `run` has returned and the checks have their evidence, so what the agent does from now on is never judged. */
  returned = false;
  /** The finish reason of the last UI message stream that the scenario read. */
  finishReason: string | undefined;
  /** Once the result has ended, events are dropped. */
  closed = false;
  /** The result ended before its `run` did. */
  abandoned = false;
  readonly #options: TracerOptions;
  readonly #depths: number[] = [0];
  #lastMs = 0;
  #notes = 0;
  #size = 0;

  constructor(options: TracerOptions) {
    this.#options = options;
    this.originMs = options.originMs;
    this.redactor = options.redactor;
    this.serial = options.serial ?? false;
    this.emit({ type: "start", span: { kind: "scenario", id: 0, name: options.name, startMs: 0 } });
  }

  /** Never returns the same time twice, because spans and notes are ordered by time. */
  now(): number {
    return this.ago(0);
  }

  /** The time of something that another process did `ageMs` ago. It is never before anything that has a time already. */
  ago(ageMs: number): number {
    this.#lastMs = roundMs(Math.max(this.#lastMs + 0.002, clockMs() - this.originMs - Math.max(0, ageMs)));
    return this.#lastMs;
  }

  emit(event: TraceEvent): void {
    if (this.closed) return;
    applyEvent(this.trace, event);
    this.#size += sizeOf(event);
    if (this.#size <= LIMITS.traceBytes) this.#options.sink(event);
    else
      this.fail(
        `The trace passed the limit of ${LIMITS.traceBytes / 2 ** 20} MB. Have tools and notes hold less, or split the scenario.`,
      );
  }

  halt(halt: Halt): void {
    this.#options.onHalt(halt);
  }

  /** Errors the result even if the agent catches the error, and returns the error for the caller to throw. */
  fail(message: string): HarnessError {
    const error = new HarnessError(message);
    this.halt({ cause: "harness", error });
    return error;
  }

  /** Errors the result for something that has already happened, and lets the agent go on. */
  failAndGoOn(message: string): void {
    this.halt({ cause: "harness", error: new HarnessError(message), goOn: true });
  }

  get current(): number {
    const scope = currentScope();
    return scope?.tracer === this ? scope.span : 0;
  }

  /** The current span, if it is that of a tool with this name which is still running. */
  openTool(name: string): SpanOf<"tool"> | undefined {
    const span = this.trace.spans[this.current];
    return span?.kind === "tool" && span.name === name && span.durationMs === undefined ? span : undefined;
  }

  /** The span and those around it, innermost first. */
  lineage(id: number = this.current): Span[] {
    return lineageOf(this.trace.spans, id);
  }

  start(
    detail: SpanDetail & { name: string; startMs?: number; actor?: Span["actor"] },
    parent: number = this.current,
  ): number {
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
    if (this.returned && !this.closed && this.#isAgentsWork(detail)) this.failAndGoOn(NOT_AWAITED);
    this.#depths[id] = depth;
    const actor = detail.actor ?? this.trace.spans[parent]?.actor;
    const afterRun = currentScope()?.afterRun || undefined;
    const startMs = detail.startMs ?? this.now();
    this.emit({ type: "start", span: { ...detail, id, parent, actor, afterRun, startMs } });
    return id;
  }

  /** After `run`, a check or a cleanup may call models and tools, except a tool call that the agent had left pending. */
  #isAgentsWork({ kind, name }: Pick<Span, "kind" | "name">): boolean {
    if (!currentScope()?.afterRun) return kind === "model" || kind === "tool";
    return (
      kind === "tool" && this.trace.spans.some((span) => span.inferred && span.kind === kind && span.name === name)
    );
  }

  end(id: number, fields: SpanFields = {}, atMs: number = this.now()): void {
    const durationMs = roundMs(atMs - (this.trace.spans[id]?.startMs ?? 0));
    this.emit({ type: "update", id, fields: { ...fields, durationMs } });
  }

  /** Calls `body` with the span as the current one. */
  enter<T>(span: number, body: () => T): T {
    const around = currentScope();
    return scopes.current.run({ tracer: this, span, afterRun: around?.tracer === this && around.afterRun }, body);
  }

  /** Calls the result's checks or cleanups. */
  afterRun<T>(body: () => T): T {
    return scopes.current.run({ tracer: this, span: 0, afterRun: true }, body);
  }

  async within<T>(detail: SpanDetail & { name: string; actor?: Span["actor"] }, body: () => T): Promise<Awaited<T>> {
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
    const kept = text.length < room ? text : `${this.redactor.excerpt(text, room).padEnd(room)}${OUTPUT_DROPPED}`;
    this.emit({ type: "print", text: kept });
  }
}
