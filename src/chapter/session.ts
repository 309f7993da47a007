import type { Bridge } from "../modes/child/bridge.ts";
import type { StubHandler } from "../modes/tap.ts";
import type { CheckOutcome, Mode } from "../trace/result.ts";
import type { Environment } from "../trace/secrets.ts";
import type { Tracer } from "../trace/tracer.ts";

/** What a `lab` stands on: the scenario's own process, or a child that has joined it. */
export interface Session {
  tracer: Tracer;
  mode: Mode;
  /** The project's folder, wherever a scenario has moved to since. */
  project: string;
  /** The model's name in `lab`'s own requests. */
  model: string;
  signal: AbortSignal;
  fetch: typeof fetch;
  dir(): string;
  addCheck(outcome: CheckOutcome): void;
  defer(cleanup: () => unknown): void;
  stub(urlPrefix: string, handler: StubHandler): void;
  /** `passed` has the variables that the scenario gives the child. */
  openBridge(span: number, passed?: Environment): Promise<Bridge>;
}
