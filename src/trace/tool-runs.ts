import type { SavedError } from "../base/errors.ts";
import type { Trace } from "./span.ts";
import { exchangesOf } from "./totals.ts";

/** What a framework's hook reports about a tool call. The wire does not show this. */
export type ToolReport = { callId: string } & (
  | { outcome: "started" | "returned" }
  | { outcome: "threw" | "refused"; error: SavedError }
);

export type ReportedFailure = Extract<ToolReport, { error: SavedError }> & { atMs: number };

/** One call of a tool that a stub or a recording may answer. */
export interface StubbedCall {
  span: number;
  /** What the tool would be given. */
  given: unknown[];
  /** Runs the real tool. */
  run(): unknown;
}

export interface ToolStub {
  /** The stub was given only a name, so it is not certain that agentlab can intercept the tool. */
  byName: boolean;
  answer(call: StubbedCall): unknown;
}

/** What one result knows of its agent's own tools, besides their spans. */
export class ToolRuns {
  /** The names that `traceTool` was given during this result. */
  readonly wrapped: Set<string> = new Set();
  /** The names that `defineTool` was given during this result. */
  readonly defined: Set<string> = new Set();
  /** The tools in `replayTools`, and those given to `lab.stubTool`, by name. */
  readonly stubs: Map<string, ToolStub> = new Map();
  /** The spans in which each `traceTool` wrapper ran. */
  readonly byWrapper: Map<unknown, number[]> = new Map();
  /** The wrapped tools that ran where no span can be made, such as in a plain child, possibly for this result. */
  readonly untraced: Set<string> = new Set();
  readonly failures: ReportedFailure[] = [];
  /** When each call that a framework is running began, by its id. */
  readonly running: Map<string, number> = new Map();
  readonly #trace: Trace;

  constructor(trace: Trace) {
    this.#trace = trace;
  }

  record(news: ToolReport, atMs: number): void {
    if (news.outcome === "started") this.running.set(news.callId, atMs);
    else this.running.delete(news.callId);
    if ("error" in news) this.failures.push({ ...news, atMs });
  }

  /** Whether the model has asked for the tool more often than it has run. */
  awaits(name: string): boolean {
    const { spans } = this.#trace;
    const asked = exchangesOf(spans).flatMap(({ reply }) => reply?.calls.filter((call) => call.name === name) ?? []);
    return asked.length > spans.filter((span) => span.kind === "tool" && span.name === name).length;
  }

  /** Whether a reply is still arriving, from which an agent may already have started a tool. */
  get listening(): boolean {
    return exchangesOf(this.#trace.spans).some(({ providerMs }) => providerMs === undefined);
  }
}
