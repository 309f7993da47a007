import { existsSync, readFileSync } from "node:fs";
import { setImmediate } from "node:timers";
import { messageOf, type SavedError, saveError, UsageError } from "../../base/errors.ts";
import { newScratch, removeScratch } from "../../base/files.ts";
import { inert } from "../../base/text.ts";
import { KEY_VARIABLES } from "../../protocol/providers.ts";
import type { Reporter } from "../../results/reporter.ts";
import { callTaker, type ModeSettings } from "../../runner/create-responder.ts";
import { offlineGoogleLogin } from "../../runner/environment.ts";
import { openHost } from "../../runner/host.ts";
import { type Job, runJob } from "../../runner/job.ts";
import { validateScenario } from "../../runner/loading/validate.ts";
import { isCertain, runInOrder } from "../../runner/order.ts";
import { planScenario, scenarioPlan } from "../../runner/plan.ts";
import { ResultCollector } from "../../runner/result-collector.ts";
import type { RunSettings } from "../../runner/settings.ts";
import type { Scenario } from "../../scenario/define.ts";
import type { Host } from "../../scenario/running-result.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { dummyKey } from "../../tap/gateway/environment.ts";
import { applyEvent, emptyTrace } from "../../trace/events.ts";
import { currentScope, scopes } from "../../trace/tracer.ts";
import { assertPassed } from "./assertion.ts";
import { type SharedRun, sharedRun, testSettings } from "./settings.ts";
import { TestStore } from "./store.ts";
import { currentFile, realDate, type Test } from "./tests.ts";

/** The scenarios that one process of a test runner runs. */
export class TestProcess {
  readonly #redactor = new Redactor();
  readonly #settings: RunSettings;
  readonly #modeSettings: ModeSettings;
  readonly #host: Host;
  readonly #store: TestStore;
  #scratch: string | undefined;
  #lastId = 0;

  constructor(shared: SharedRun) {
    const settings = testSettings(shared, this.#redactor);
    const scratch = (): string => this.#scratch ?? this.#ownScratch();
    this.#scratch = shared.scratch;
    this.#settings = settings;
    this.#store = new TestStore(shared, this.#redactor);
    this.#host = openHost({ ...settings, redactor: this.#redactor, scratch, onStray: throwInRunner });
    process.on("uncaughtExceptionMonitor", (error) => currentScope()?.tracer.halt({ cause: "uncaught", error }));
    this.#modeSettings = {
      ...settings,
      takeCall: callTaker(scratch, settings.maxCalls),
      updateCommand: () => "run the test with AGENTLAB_UPDATE=1",
    };
  }

  /** Clients look for a key as they are imported. A test file that does not mention agentlab sees no change. */
  prepareFor(file: string): void {
    if (existsSync(file) && readFileSync(file, "utf8").includes("agentlab")) this.#fillEnvironment();
  }

  async run(given: Scenario, test: Test): Promise<void> {
    const scenario = validateScenario(given);
    const { writer, chapter } = this.#store.add(scenario, test);
    const problems: string[] = [];
    const reporter: Reporter = {
      notice: (text) => process.stderr.write(`${text}\n`),
      result: ({ summary }) =>
        summary.warnings?.map((text) => process.stderr.write(`${inert(`${summary.scenario}: ${text}`)}\n`)),
      problem: ({ message }) => problems.push(message),
    };
    const collector = new ResultCollector(this.#settings, writer, this.#redactor, reporter);
    const planned = planScenario(chapter.id, scenarioPlan(scenario), this.#settings, () => ++this.#lastId);
    this.#fillEnvironment();
    collector.expect(chapter, planned.filter(isCertain));
    await runInOrder(chapter, planned, collector, async (jobs) => {
      for (const job of collector.settleUnrun(jobs))
        if (!collector.broken.signal.aborted && !test.signal?.aborted)
          await this.#runJob(job, scenario, test, collector);
    });
    collector.hideLateSecrets();
    collector.broken.signal.throwIfAborted();
    this.#store.settle();
    if (problems.length > 0) throw new UsageError(this.#redactor.text(problems.join("\n")));
    assertPassed(collector.summaries, test);
  }

  async #runJob(job: Job, scenario: Scenario, test: Test, collector: ResultCollector): Promise<void> {
    const { serial, signal = new AbortController().signal } = test;
    const [trace, startedAt] = [emptyTrace(), realDate()];
    const onLate = (error: SavedError): void => {
      collector.amend(job, error);
      throwInRunner(new Error(this.#redactor.text(`${scenario.name}: ${error.message}`)));
    };
    // vitest leaves a rejection to any other listener, so this one is there only while it has a result to blame.
    const onRejection = (error: unknown): void =>
      this.#host.interceptors.blame(currentScope()?.tracer, { cause: "uncaught", error });
    process.on("unhandledRejection", onRejection);
    try {
      // The store's copy is redacted in place, and what the agent left running may still read its own.
      const sink: Parameters<typeof runJob>[1]["sink"] = (event) => applyEvent(trace, structuredClone(event));
      const end = await runJob(job, { scenario, serial, signal, sink, onLate }, this.#modeSettings, this.#host);
      collector.add({ job, trace, startedAt, end });
    } finally {
      process.off("unhandledRejection", onRejection);
    }
    if (signal.aborted)
      collector.amend(job, saveError(new Error(`The test runner stopped it: ${messageOf(signal.reason)}`)));
  }

  /** Live gets the values of `.env`. Where no key is needed, a client must still find one in order to start. */
  #fillEnvironment(): void {
    const { modes, env, redirect } = this.#settings;
    const live = modes.includes("live");
    if (live) for (const [name, value] of Object.entries(env)) process.env[name] ||= value;
    else Object.assign(process.env, offlineGoogleLogin(process.env));
    if (!live || redirect) for (const name of KEY_VARIABLES) process.env[name] ||= dummyKey(name);
  }

  #ownScratch(): string {
    const folder = newScratch();
    process.once("exit", () => removeScratch(folder));
    this.#scratch = folder;
    return folder;
  }
}

/** For an error that no running test can be given: every runner fails on an uncaught one. */
function throwInRunner(error: unknown): void {
  scopes.current.exit(() =>
    setImmediate(() => {
      throw error;
    }),
  );
}

let opened: TestProcess | undefined;

/** The first call puts the tap in. A process has only one. */
export function tappedProcess(shared?: SharedRun): TestProcess {
  if (!opened) {
    opened = new TestProcess(shared ?? sharedRun(process.cwd()));
    opened.prepareFor(currentFile());
  }
  return opened;
}
