import pLimit, { type LimitFunction } from "p-limit";
import { saveError } from "../../base/errors.ts";
import type { FaultAt } from "../../modes/mock/mock.ts";
import type { Chapter, Scenario } from "../../scenario/define.ts";
import { runScenario } from "../../scenario/run-scenario.ts";
import { RunningResult } from "../../scenario/running-result.ts";
import { INTERRUPTED, verdictOfError } from "../../scenario/verdict.ts";
import { baselineOf } from "../../sweep/conduct.ts";
import { scopes } from "../../trace/tracer.ts";
import { type Answering, answeringFor, type Surroundings } from "../job.ts";
import type { Job, JobEnd, Manifest } from "../messages.ts";
import { send, sendNewEnvironment } from "./channel.ts";

export function manifestOf({ title, about, serial = false, scenarios, waive: chapterWaive }: Chapter): Manifest {
  const plans = scenarios.map(({ name, claim, modes, skip, timeoutMs, passRate, waive, mock }) => ({
    name,
    claim,
    modes,
    skip,
    timeoutMs,
    passRate,
    waive: (waive ?? chapterWaive) && { ...chapterWaive, ...waive },
    replies: mock?.length,
  }));
  return { title, about, serial, scenarios: plans };
}

/** A loaded chapter, running the jobs that the parent sends between its setup and its cleanup. */
export class ChapterProcess {
  readonly #chapter: Chapter;
  readonly #scenarios: Map<string, Scenario>;
  readonly #running: Set<RunningResult>;
  readonly #around: Surroundings;
  readonly #limit: LimitFunction;
  readonly #jobs = new Set<Promise<void>>();
  #setUp: Promise<unknown> | undefined;
  #stopping = false;

  constructor(chapter: Chapter, running: Set<RunningResult>, around: Surroundings) {
    this.#chapter = chapter;
    this.#scenarios = new Map(chapter.scenarios.map((scenario) => [scenario.name, scenario]));
    this.#running = running;
    this.#around = around;
    this.#limit = pLimit(chapter.serial ? 1 : around.setup.concurrency);
  }

  accept(job: Job): void {
    const done = this.#limit(async () => {
      if (!this.#stopping) send({ type: "end", job: job.id, end: await this.#run(job) });
      this.#jobs.delete(done);
    });
    this.#jobs.add(done);
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    for (const result of this.#running) result.halt({ cause: "interrupted", error: new Error(INTERRUPTED) });
    await Promise.all(this.#jobs);
    const cleanup = await this.#setUp?.catch(() => undefined);
    const { onStray } = scopes;
    try {
      scopes.onStray = () => undefined;
      if (typeof cleanup === "function") await cleanup();
    } catch (cause) {
      send({ type: "late", error: saveError(new Error("The cleanup that setup returned threw", { cause })) });
    }
    scopes.onStray = onStray;
  }

  async #runSetup(): Promise<unknown> {
    try {
      return await this.#chapter.setup?.();
    } catch (cause) {
      throw Object.assign(
        new Error("The chapter's setup threw", { cause }),
        cause instanceof Error && { stack: cause.stack },
      );
    } finally {
      sendNewEnvironment(this.#around.redactor);
    }
  }

  async #run(job: Job): Promise<JobEnd> {
    const faults: FaultAt[] = [];
    const scenario = this.#scenarios.get(job.scenario);
    let answering: Answering;
    try {
      if (!scenario)
        throw new Error("The chapter no longer has this scenario. Give scenarios the same names on every load.");
      this.#setUp ??= this.#runSetup();
      await this.#setUp;
      answering = answeringFor(job, scenario, this.#around, (fault) => faults.push(fault));
    } catch (error) {
      return { verdict: verdictOfError(error, []), durationMs: 0 };
    }
    send({ type: "begin", job: job.id, replayed: answering.replayed });
    const result = new RunningResult(job, scenario, answering, this.#around, this.#chapter.serial);
    const { tracer } = result;
    this.#running.add(result);
    // Setup and its cleanup may use a wrapped tool. Between them, a run of one belongs to some scenario.
    scopes.onStray = (message) => send({ type: "late", error: { name: "Error", message } });
    const { verdict, evidence } = await runScenario(result, this.#chapter, scenario, answering.responder);
    result.close();
    this.#running.delete(result);
    const survey = job.survey ? { faults, baseline: baselineOf(tracer.trace, evidence) } : undefined;
    return { verdict, durationMs: tracer.now(), dir: result.folder, survey };
  }
}
