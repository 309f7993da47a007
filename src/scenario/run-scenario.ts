import { setImmediate as nextTask } from "node:timers/promises";
import { HarnessError, messageOf, saveError } from "../base/errors.ts";
import { bodyOf, ownAnswer } from "../checks/answer.ts";
import { runChecks } from "../checks/check.ts";
import { finding, skipped } from "../checks/check-type.ts";
import { checkContext, type Evidence, gatherEvidence } from "../checks/evidence.ts";
import { CLEANUP_MS } from "../runner/messages.ts";
import { send, sendNewEnvironment } from "../runner/worker/channel.ts";
import { faultVerdict } from "../sweep/conduct.ts";
import { FAULTS } from "../sweep/faults.ts";
import type { Responder } from "../tap/responder.ts";
import { NO_CALL_HINT } from "../tap/responder.ts";
import { inferredEvents } from "../trace/infer.ts";
import type { CheckOutcome } from "../trace/span.ts";
import { answeredBy, modelSpans } from "../trace/totals.ts";
import { scopes } from "../trace/tracer.ts";
import { createJudge, createLab } from "./create-lab.ts";
import type { Chapter, Scenario } from "./define.ts";
import type { RunningResult } from "./running-result.ts";
import type { Verdict } from "./verdict.ts";
import { INTERRUPTED, verdictOfChecks, verdictOfError } from "./verdict.ts";

/** After a halt, code that obeys the signal gets this long to unwind and close its spans. */
const UNWIND_MS = 50;

const NOT_AWAITED =
  "`run` returned while its agent was still at work, so there is no verdict. Await the agent's promise, and read its stream to the end.";
const NO_MODEL_CALL = `No model answered a call of this scenario, so it tested none. ${NO_CALL_HINT} If it needs no model, give it \`mock: []\`.`;

const WORK = ["turn", "agent", "graph", "node"];

/** A tool that the agent has given up on, and gone on without, is not its work any more. */
function isAtWork({ tap, tracer: { trace } }: RunningResult): boolean {
  const lastCallMs = modelSpans(trace.spans).at(-1)?.startMs ?? 0;
  const open = trace.spans.filter(({ durationMs }) => durationMs === undefined);
  return (
    tap.waiting || open.some(({ kind, startMs }) => WORK.includes(kind) || (kind === "tool" && startMs > lastCallMs))
  );
}

const needsModel = ({ mock }: Scenario): boolean => !mock || mock.some(({ kind }) => kind !== "embeddings");

type Settled<T> = { value: T } | { thrown: unknown };

const isAssertion = (error: unknown): boolean =>
  error instanceof Error && (error.name === "AssertionError" || "matcherResult" in error);

/** Runs user code in the result's scope until it settles, or the result is halted and it does not. */
function untilHalted<T>(result: RunningResult, body: () => Promise<T>): Promise<Settled<T>> {
  const { signal, tracer } = result;
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    const giveUp = (): void => {
      timer = setTimeout(() => {
        tracer.abandoned = true;
        resolve({ thrown: signal.reason });
      }, UNWIND_MS);
    };
    const settle = (settled: Settled<T>): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
      resolve(settled);
    };
    signal.addEventListener("abort", giveUp);
    tracer.enter(0, body).then(
      (value) => settle({ value }),
      (thrown: unknown) => settle({ thrown }),
    );
  });
}

async function cleanUp(result: RunningResult): Promise<void> {
  if (result.cleanups.length === 0) return;
  send({ type: "cleaning", job: result.job.id });
  const fail = (message: string, cause?: unknown): void =>
    result.halt({ cause: "uncaught", error: new Error(message, { cause }) });
  const runAll = async (): Promise<void> => {
    for (let cleanup = result.cleanups.pop(); cleanup; cleanup = result.cleanups.pop()) {
      await Promise.resolve()
        .then(cleanup)
        .catch((error: unknown) => fail("A cleanup given to lab.defer threw", error));
    }
  };
  let timer: NodeJS.Timeout | undefined;
  const tooSlow = new Promise((resolve) => {
    timer = setTimeout(
      () => resolve(fail(`A cleanup given to lab.defer took more than ${CLEANUP_MS / 1000} s.`)),
      CLEANUP_MS,
    );
  });
  await Promise.race([result.tracer.enter(0, runAll), tooSlow]);
  sendNewEnvironment(result.tracer.redactor);
  clearTimeout(timer);
}

/** What the script or the recording still held. A harmful fault may rightly end a scenario early. */
function leftOverCheck({ job }: RunningResult, responder: Responder): CheckOutcome[] {
  const left = job.fault && FAULTS[job.fault.name]?.kind === "harmful" ? undefined : responder.leftOver?.();
  const label = job.mode === "mock" ? "the script is used up" : "the recording is used up";
  return left ? [{ label, ...finding(false, "every reply asked for", left) }] : [];
}

async function judge(
  result: RunningResult,
  scenario: Scenario,
  ran: Settled<unknown>,
  evidence: Evidence,
): Promise<Settled<CheckOutcome[]>> {
  if (result.halted) return { thrown: result.halted.error };
  if ("thrown" in ran) {
    if (!isAssertion(ran.thrown)) return ran;
    const place = saveError(ran.thrown).stack?.split("\n")[0]?.trim() ?? "in run";
    result.addCheck({ label: `the assertion ${place}`, ...finding(false, "it holds", messageOf(ran.thrown)) });
  }
  const { tracer, mode } = result;
  const { checks = [] } = scenario;
  if (mode !== "mock" && needsModel(scenario) && answeredBy(tracer.trace).length === 0) {
    const lastError = evidence.modelCalls.at(-1)?.error;
    return {
      thrown: new HarnessError(lastError ? `No model call was answered. The last one: ${lastError}` : NO_MODEL_CALL),
    };
  }
  if (evidence.value === false && checks.length + result.checks.length === 0)
    result.addCheck({
      label: "run does not return false",
      ...finding(false, "anything but false, since there are no checks", "false"),
    });
  const judged = await untilHalted(result, () =>
    runChecks(checks, evidence, checkContext(tracer, createJudge(result))),
  );
  const [unjudged] = tracer.unjudged;
  if (unjudged) {
    tracer.doubt(
      `The check "${unjudged.label}" was made while the scenario ran, and so was never judged. Put it in the scenario's checks, or use lab.check.`,
    );
  }
  return judged;
}

/** Runs one scenario, its checks and its cleanups, and gives the verdict. */
export async function runScenario(
  result: RunningResult,
  chapter: Chapter,
  scenario: Scenario,
  responder: Responder,
): Promise<{ verdict: Verdict; evidence: Evidence }> {
  const { tracer, job } = result;
  const timer = setTimeout(() => {
    const error = new Error(
      `Timed out after ${job.timeoutMs / 1000} s. If it needs longer, raise --timeout or the scenario's timeoutMs.`,
    );
    result.halt({ cause: "timeout", error });
  }, job.timeoutMs);
  const lab = createLab(result);
  let body: string | undefined;
  const ran = await untilHalted(result, async () => {
    await chapter.beforeEach?.(lab);
    const value = await scenario.run(lab);
    body = await bodyOf(value);
    return value;
  });
  // Lets a rejection that nothing awaits, and the end of a stream, arrive.
  await nextTask();
  if ("value" in ran && isAtWork(result)) tracer.fail(NOT_AWAITED);
  for (const bridge of result.bridges) bridge.drain();
  result.around.children.drain();
  sendNewEnvironment(tracer.redactor);
  const wrapped = new Set([...scopes.wrappedTools, ...tracer.toolRuns.wrapped]);
  for (const event of inferredEvents(tracer.trace, { wrapped, fates: tracer.toolRuns.fates })) tracer.emit(event);
  const evidence = gatherEvidence(
    tracer.trace,
    "value" in ran && !result.halted ? ran.value : undefined,
    job.mode,
    body,
  );
  // An agent that gave its own answer without the fault gets no credit for words that only the wire saw.
  if (job.fault?.baseline.answers) evidence.answer = ownAnswer(evidence.value);
  const judged = await judge(result, scenario, ran, evidence);
  clearTimeout(timer);
  await cleanUp(result);
  result.around.children.drain();

  const { halted } = result;
  const notRun = (scenario.checks ?? []).map(({ label }) => ({ label, ...skipped("the scenario did not finish") }));
  const checks = [...result.checks, ...("value" in judged ? judged.value : notRun)];
  const broken = halted ? { thrown: halted.error } : "thrown" in judged ? judged : undefined;
  const finished = "value" in ran ? tracer.enter(0, () => leftOverCheck(result, responder)) : [];
  const usual = broken ? verdictOfError(broken.thrown, checks) : verdictOfChecks([...checks, ...finished]);
  usual.answer = broken && (halted || !("value" in ran)) ? undefined : evidence.answer;
  if (halted?.cause === "interrupted")
    return { evidence, verdict: { status: "skipped", message: INTERRUPTED, checks } };
  return {
    evidence,
    verdict: job.fault
      ? faultVerdict({ fault: job.fault, usual, halted, evidence, trace: tracer.trace, redactor: tracer.redactor })
      : usual,
  };
}
