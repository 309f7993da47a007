// Timers are imported, since a test runner may have put fake ones in place of the globals.

import { clearTimeout, setTimeout } from "node:timers";
import { setImmediate as nextTask } from "node:timers/promises";
import { HarnessError, messageOf, saveError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { bodyOf, ownAnswer } from "../checks/answer.ts";
import { runChecks } from "../checks/check.ts";
import { checkResult, neverJudged, skipped } from "../checks/check-type.ts";
import { checkContext, type Evidence, gatherEvidence } from "../checks/evidence.ts";
import { unrecordable } from "../tap/other-http.ts";
import { NO_CALL_HINT } from "../tap/responder.ts";
import { inferredEvents } from "../trace/infer.ts";
import type { CheckOutcome, Trace } from "../trace/span.ts";
import { answeredBy, modelSpans } from "../trace/totals.ts";
import { type Halt, NOT_AWAITED, scopes } from "../trace/tracer.ts";
import { createJudge, createLab } from "./create-lab.ts";
import type { Scenario } from "./define.ts";
import { throwIfFailed } from "./program-errors.ts";
import { type Host, RunningResult, type ScenarioRun } from "./running-result.ts";
import { checkStubsHeld } from "./stub-tools.ts";
import { INTERRUPTED, isBad, type Verdict, verdictOf } from "./verdict.ts";

export interface ScenarioEnd {
  verdict: Verdict;
  halted?: Halt;
  evidence: Evidence;
  trace: Trace;
  durationMs: number;
  /** The finish reason of the last UI message stream that the scenario read. */
  finishReason?: string;
  /** The result's `lab.dir`, if the scenario used it. */
  dir?: string;
}

type Settled<T> = { value: T } | { thrown: unknown };
type Driven = { ran: Settled<unknown>; evidence: Evidence };

/** After a halt, code that obeys the signal gets this long to unwind and close its spans. */
const UNWIND_MS = 50;
const WORK = ["turn", "agent", "graph", "node"];
/** Frameworks upload their traces in the background, also while an agent waits for an approval. */
const TELEMETRY = /\/(traces|ingest|ingestion|runs(\/batch|\/multipart)?|info)$/;

const NO_MODEL_CALL = `No model answered a call of this scenario, so it tested none. ${NO_CALL_HINT} If it needs no model, give it \`mock: []\`.`;

/** Whether the agent is still working. A tool that it abandoned before a later model call does not count. */
function isAtWork({ tap, tracer: { trace } }: RunningResult): boolean {
  const lastCall = modelSpans(trace.spans).at(-1);
  const open = trace.spans.filter(({ durationMs }) => durationMs === undefined);
  // If the last reply asked for tools, an open request is the work of a tool that has no span.
  const asked = Boolean(lastCall?.attempts.at(-1)?.reply?.calls.length);
  const tools = open.filter(({ kind, name }) => kind === "tool" || (kind === "http" && asked && !TELEMETRY.test(name)));
  return (
    tap.waiting ||
    open.some(({ kind }) => WORK.includes(kind)) ||
    tools.some(({ startMs }) => startMs > (lastCall?.startMs ?? 0))
  );
}

const needsModel = ({ mock }: Scenario): boolean => !mock || mock.some(({ kind }) => kind !== "embeddings");

const isAssertion = (error: unknown): boolean =>
  error instanceof Error && (error.name === "AssertionError" || "matcherResult" in error);

/** Runs user code in the result's scope. If the result is halted and the code does not stop, it is abandoned. */
function untilHalted<T>(result: RunningResult, body: () => Promise<T>): Promise<Settled<T>> {
  const { tracer } = result;
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    result.onStop = (reason) => {
      timer = setTimeout(() => {
        tracer.abandoned = true;
        resolve({ thrown: reason });
      }, UNWIND_MS);
    };
    const settle = (settled: Settled<T>): void => {
      clearTimeout(timer);
      result.onStop = undefined;
      resolve(settled);
    };
    tracer.enter(0, body).then(
      (value) => settle({ value }),
      (thrown: unknown) => settle({ thrown }),
    );
  });
}

/** Runs the agent, and completes the trace with what only the wire shows. */
async function drive(result: RunningResult, run: ScenarioRun, host: Host): Promise<Driven> {
  const { tracer } = result;
  const lab = createLab(result);
  let body: string | undefined;
  const ran = await untilHalted(result, async () => {
    await run.beforeEach?.(lab);
    const value = await run.scenario.run(lab);
    await throwIfFailed(value, result);
    body = await bodyOf(value, tracer);
    return value;
  });
  run.sweep?.detach();
  // Lets a rejection that nothing awaits, and the end of a stream, arrive.
  await nextTask();
  host.interceptors.gateway.drain();
  if (run.sweep?.hasStalled) tracer.abandoned = true;
  else if ("value" in ran && isAtWork(result)) tracer.fail(NOT_AWAITED);
  const wrapped = new Set([...scopes.wrappedTools, ...tracer.toolRuns.wrapped]);
  for (const event of inferredEvents(tracer.trace, { wrapped, watched: tracer.toolRuns.watched })) tracer.emit(event);
  checkStubsHeld(tracer, run.sweep !== undefined);
  const value = "value" in ran && !result.halted ? ran.value : undefined;
  const evidence = gatherEvidence(tracer.trace, value, result.mode, body);
  tracer.returned = "value" in ran;
  if (run.sweep?.ownAnswerOnly) evidence.answer = body ?? ownAnswer(evidence.value);
  return { ran, evidence };
}

/** The outcomes of the scenario's checks, or what keeps them from being run. */
async function evaluate(result: RunningResult, run: ScenarioRun, driven: Driven): Promise<Settled<CheckOutcome[]>> {
  const { ran, evidence } = driven;
  const { tracer, mode, halted } = result;
  const { checks = [] } = run.scenario;
  if (halted) return { thrown: halted.error };
  if ("thrown" in ran) {
    if (!isAssertion(ran.thrown)) return ran;
    const place = saveError(ran.thrown).stack?.split("\n")[0]?.trim() ?? "in run";
    result.addCheck({ label: `the assertion ${place}`, ...checkResult(false, "it holds", messageOf(ran.thrown)) });
  }
  if (mode !== "mock" && needsModel(run.scenario) && answeredBy(tracer.trace).length === 0) {
    const lastError = evidence.modelCalls.at(-1)?.error;
    const message = lastError ? `No model call was answered. The last one: ${lastError}` : NO_MODEL_CALL;
    return { thrown: new HarnessError(message) };
  }
  if (evidence.value === false && checks.length + result.checks.length === 0)
    result.addCheck({
      label: "run does not return false",
      ...checkResult(false, "anything but false, since there are no checks", "false"),
    });
  return untilHalted(result, async () => {
    const context = checkContext(tracer, createJudge(result));
    const outcomes = await tracer.afterRun(() => runChecks(checks, evidence, context));
    const [unjudged] = tracer.unjudged;
    if (unjudged) throw new HarnessError(neverJudged(unjudged));
    const left = "value" in ran ? run.responder.leftOver?.() : undefined;
    const label = `the ${mode === "mock" ? "script" : "recording"} is used up`;
    return left ? [...outcomes, { label, ...checkResult(false, "every reply asked for", left) }] : outcomes;
  });
}

async function cleanUp({ cleanups, tracer }: RunningResult): Promise<void> {
  const fail = (message: string, cause?: unknown): void =>
    tracer.halt({ cause: "uncaught", error: new Error(message, { cause }) });
  const runAll = async (): Promise<void> => {
    for (let cleanup = cleanups.pop(); cleanup; cleanup = cleanups.pop()) {
      await Promise.resolve()
        .then(cleanup)
        .catch((error: unknown) => fail("A cleanup given to lab.defer threw", error));
    }
  };
  let timer: NodeJS.Timeout | undefined;
  const tooSlow = new Promise((resolve) => {
    const message = `A cleanup given to lab.defer took more than ${LIMITS.cleanupMs / 1000} s.`;
    timer = setTimeout(() => resolve(fail(message)), LIMITS.cleanupMs);
  });
  await Promise.race([tracer.afterRun(runAll), tooSlow]);
  clearTimeout(timer);
}

/** Runs one scenario, its checks and its cleanups, and gives the verdict. */
export async function runScenario(run: ScenarioRun, host: Host): Promise<ScenarioEnd> {
  const { scenario, signal, timeoutMs } = run;
  const result = new RunningResult(run, host);
  const { tracer } = result;
  const interrupt = (): void => tracer.halt({ cause: "interrupted", error: new Error(INTERRUPTED) });
  const timeOut = (seconds: number): void => {
    const message = `Timed out after ${seconds} s. If it needs longer, raise --timeout or the scenario's timeoutMs.`;
    tracer.halt({ cause: "timeout", error: new Error(message) });
  };
  const timer = timeoutMs === undefined ? undefined : setTimeout(timeOut, timeoutMs, timeoutMs / 1000);
  signal.addEventListener("abort", interrupt);

  const { ran, evidence } = await drive(result, run, host);
  // Secrets that the scenario put into the environment must be known before the checks quote anything.
  host.learn("environment");
  const evaluated = await evaluate(result, run, { ran, evidence });
  clearTimeout(timer);
  if (result.cleanups.length > 0) {
    run.onCleanup?.();
    await cleanUp(result);
    host.learn("environment");
  }
  host.interceptors.gateway.drain();
  signal.removeEventListener("abort", interrupt);

  const { halted } = result;
  const notRun = (): CheckOutcome[] =>
    (scenario.checks ?? []).map(({ label }) => ({ label, ...skipped("the scenario did not finish") }));
  const broken = halted ? { thrown: halted.error } : "thrown" in evaluated ? evaluated : undefined;
  const verdict = verdictOf({
    interrupted: halted?.cause === "interrupted",
    error: broken && saveError(broken.thrown),
    checks: [...result.checks, ...("value" in evaluated ? evaluated.value : notRun())],
  });
  if (!broken || (!halted && "value" in ran)) verdict.answer = evidence.answer;
  const hint = isBad(verdict.status) && run.responder.hint?.();
  // The agent's own error may already quote what the hint has to say.
  if (hint && !verdict.error?.message.includes(hint.quote ?? hint.text)) verdict.message += `\n${hint.text}`;
  const warnings = [
    ...tracer.warnings,
    ...[...result.tap.other.unrecordedHosts].map(unrecordable),
    ...(run.responder.warnings?.() ?? []),
  ];
  if (warnings.length > 0) verdict.warnings = warnings;
  result.close();
  return {
    verdict,
    halted,
    evidence,
    trace: tracer.trace,
    durationMs: tracer.now(),
    finishReason: tracer.finishReason,
    dir: result.folder,
  };
}
