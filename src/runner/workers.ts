import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ChapterFile } from "../chapter/discover.ts";
import { writing } from "../store/usage-error.ts";
import type { Redactor } from "../trace/redactor.ts";
import { liveEnvironment, offlineEnvironment } from "./environment.ts";
import { concurrencyOf, type RunSettings, timeoutMsOf } from "./settings.ts";
import { WorkerHandle } from "./worker-handle.ts";

/** Processes that have loaded a chapter and wait for its jobs. Past this many, a chapter is loaded again when its turn comes. */
const MAX_WARM = 8;
const LEAST_PATIENCE_MS = 15_000;

/** Starts a run's processes, and sees that none is left. */
export class Workers {
  readonly #settings: RunSettings;
  readonly #redactor: Redactor;
  readonly #scratch = writing(tmpdir(), () => realpathSync(mkdtempSync(join(tmpdir(), "agentlab-run-"))));
  readonly #all: WorkerHandle[] = [];
  readonly #warm = new Map<string, WorkerHandle>();

  constructor(settings: RunSettings, redactor: Redactor) {
    this.#settings = settings;
    this.#redactor = redactor;
  }

  start(chapter: ChapterFile, live: boolean): WorkerHandle {
    const warm = this.#warm.get(`${live} ${chapter.id}`);
    this.#warm.delete(`${live} ${chapter.id}`);
    if (warm) return warm;
    const settings = this.#settings;
    const { project, env, allowHosts, rulesOff, redirect, judge } = settings;
    const concurrency = concurrencyOf(settings, live);
    const worker = new WorkerHandle({
      project,
      env: live ? liveEnvironment(env, redirect) : offlineEnvironment(env, allowHosts),
      setup: {
        chapter: chapter.id,
        file: chapter.file,
        live,
        concurrency,
        scratch: this.#scratch,
        maxCalls: settings.maxCalls,
        allowHosts,
        rulesOff,
        redirect,
        judge: live ? judge : undefined,
      },
      patienceMs: Math.max(LEAST_PATIENCE_MS, timeoutMsOf(settings, live)),
      onSecrets: (secrets) => this.#redactor.add(secrets),
    });
    this.#all.push(worker);
    return worker;
  }

  keepWarm(chapter: ChapterFile, live: boolean, worker: WorkerHandle): void {
    if (this.#warm.size < MAX_WARM) this.#warm.set(`${live} ${chapter.id}`, worker);
    else worker.kill();
  }

  killAll(): void {
    for (const worker of this.#all) worker.kill();
  }

  close(): void {
    this.killAll();
    rmSync(this.#scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}
