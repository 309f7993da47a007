import { chmodSync, existsSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { writing } from "../base/errors.ts";
import { loadedLog } from "../base/paths.ts";
import { KEY_VARIABLES } from "../protocol/providers.ts";
import type { Environment } from "../secrets/find.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { dummyKey } from "../tap/children/environment.ts";
import { type ChapterFile, digestOf } from "./loading/discover.ts";
import { concurrencyOf, type RunSettings, timeoutMsOf } from "./settings.ts";
import { WorkerHandle } from "./worker-handle.ts";

/** Processes that have loaded a chapter and wait for its jobs. Past this many, a chapter is loaded again when its turn comes. */
const MAX_WARM = 8;
const LEAST_PATIENCE_MS = 15_000;

/** A scenario may leave read-only folders in `lab.dir`, whose files could not be deleted. */
function unlock(folder: string): void {
  chmodSync(folder, 0o700);
  for (const entry of readdirSync(folder, { withFileTypes: true }))
    if (entry.isDirectory()) unlock(join(folder, entry.name));
}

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
      env: live ? liveEnvironment(env, redirect) : offlineEnvironment(env),
      setup: {
        chapter: chapter.id,
        file: chapter.file,
        live,
        recordedIn: settings.recordedIn,
        concurrency,
        scratch: this.#scratch,
        maxCalls: settings.maxCalls,
        allowHosts,
        rulesOff,
        known: this.#redactor.knowledge,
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

  /** Ends the waiting process of a side that has no jobs, so that it holds no port that the other side needs. */
  async release(chapter: ChapterFile, live: boolean): Promise<void> {
    if (!this.#warm.has(`${live} ${chapter.id}`)) return;
    const worker = this.start(chapter, live);
    worker.kill();
    await worker.stop();
  }

  /** A digest of each project file that its processes have loaded, and of the config. */
  loadedFiles(): Record<string, string> {
    const { project } = this.#settings;
    const log = loadedLog(this.#scratch);
    const files = new Set([
      join(project, "agentlab.config.json"),
      ...(existsSync(log) ? readFileSync(log, "utf8").split("\n") : []),
    ]);
    const own = [...files].filter(
      (file) => !file.startsWith(this.#scratch) && statSync(file, { throwIfNoEntry: false })?.isFile(),
    );
    return Object.fromEntries(own.sort().map((file) => [relative(project, file), digestOf([file])]));
  }

  killAll(): void {
    for (const worker of this.#all) worker.kill();
  }

  close(): void {
    this.killAll();
    try {
      unlock(this.#scratch);
      rmSync(this.#scratch, { recursive: true, force: true, maxRetries: 3 });
    } catch {
      // A temporary folder left behind must not cost the run its verdict.
    }
  }
}

const OTHER_MODEL_KEYS =
  /^(AZURE_OPENAI|AZURE|GOOGLE|GOOGLE_GENERATIVE_AI|XAI|TOGETHER|TOGETHER_AI|COHERE|CO|FIREWORKS|CEREBRAS|PERPLEXITY|VOYAGE|AI_GATEWAY|LANGSMITH|LANGCHAIN)_API_KEY$|^(ANTHROPIC_AUTH_TOKEN|OPENAI_ADMIN_KEY|AWS_BEARER_TOKEN_BEDROCK)$/;
// A proxy on this machine would carry a connection past the guard.
const WITHHELD = /^((https?|all)_proxy|AGENTLAB_(JUDGE_)?BASE_URL|OPENAI_CUSTOM_HEADERS)$/i;
const TRACING = ["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"];

const dummies = (names: string[]): Environment => Object.fromEntries(names.map((name) => [name, dummyKey(name)]));

/** For mock and replay: no real model key, and no tracing. */
export function offlineEnvironment(env: Environment): Environment {
  const kept = Object.entries(env).filter(([name]) => !WITHHELD.test(name) && !TRACING.includes(name));
  return {
    ...Object.fromEntries(kept),
    ...dummies([...KEY_VARIABLES, ...Object.keys(env).filter((name) => OTHER_MODEL_KEYS.test(name))]),
    LANGSMITH_TRACING: "false",
    LANGCHAIN_TRACING_V2: "false",
  };
}

/** When the chosen model takes an agent's own calls, its client must still find some key in order to start. */
export function liveEnvironment(env: Environment, redirect: boolean): Environment {
  return redirect ? { ...env, ...dummies(KEY_VARIABLES.filter((name) => !env[name])) } : env;
}
