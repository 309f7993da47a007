import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { bundlePath } from "../base/paths.ts";
import type { Target } from "../protocol/providers.ts";
import { KEY_VARIABLES } from "../protocol/providers.ts";
import type { RunInfo } from "../results/run-format.ts";
import type { Environment } from "../secrets/find.ts";
import { dummyKey } from "../tap/children/environment.ts";
import type { Mode } from "../trace/span.ts";
import type { Price } from "../trace/totals.ts";

/** All that a run needs to know, from flags, the environment and the config. */
export interface RunSettings {
  project: string;
  /** The folders whose `recordings/` replay: the project, and for shipped chapters then the package. */
  recordedIn: string[];
  /** What scenarios see, `.env` included. */
  env: Environment;
  modes: Mode[];
  /** `--mode` chose them: a missing recording is then an error, and a scenario that fits none of them is not. */
  modesNamed: boolean;
  /** Where the chapters are, as globs, if that is not `chapters/`. */
  chapterGlobs?: string[];
  /** The models of the live columns. With none, live is one column in which agents go where their code says. */
  targets: Target[];
  /** Whether the targets also take the calls of an agent's own client. */
  redirect: boolean;
  /** The judge, or why it cannot be reached. */
  judge?: Target | string;
  /** Likewise for the model that plays the user. */
  user?: Target | string;
  record: boolean;
  /** Only the scenarios that no longer replay run live, and are recorded. */
  update: boolean;
  /** Only some of each chapter's scenarios run, so no threshold applies. */
  narrowed: RunInfo["narrowed"];
  faults: boolean;
  /** Also the variations that an agent's own provider is not known to make. */
  allFaults: boolean;
  repeat: number;
  concurrency?: number;
  timeoutSeconds?: number;
  /** Node's option for a debugger. With one, results run one at a time and have no timeouts. */
  inspect?: string;
  maxCalls: number;
  allowHosts: string[];
  rulesOff: string[];
  prices: Record<string, Price>;
}

export const concurrencyOf = (settings: RunSettings, live: boolean): number =>
  settings.inspect ? 1 : (settings.concurrency ?? (live ? 4 : 1));

export const DEFAULT_TIMEOUT_SECONDS = { live: 300, offline: 30 } as const;

export const timeoutMsOf = (settings: RunSettings, live: boolean): number =>
  (settings.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS[live ? "live" : "offline"]) * 1000;

const OTHER_MODEL_KEYS =
  /^(AZURE_OPENAI|AZURE|GOOGLE|GOOGLE_GENERATIVE_AI|XAI|TOGETHER|TOGETHER_AI|COHERE|CO|FIREWORKS|CEREBRAS|PERPLEXITY|VOYAGE|AI_GATEWAY|LANGSMITH|LANGCHAIN)_API_KEY$|^(ANTHROPIC_AUTH_TOKEN|OPENAI_ADMIN_KEY|AWS_BEARER_TOKEN_BEDROCK)$/;
// A proxy on this machine would carry a connection past the guard.
const WITHHELD = /^((https?|all)_proxy|AGENTLAB_(JUDGE_|USER_)?BASE_URL|OPENAI_CUSTOM_HEADERS)$/i;
const TRACING = ["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"];

const dummies = (names: string[]): Environment => Object.fromEntries(names.map((name) => [name, dummyKey(name)]));

/** Vertex's client needs a login in order to start. The tap answers its request for a token. */
export function offlineGoogleLogin(env: Environment): Environment {
  const config = env.CLOUDSDK_CONFIG ?? join(env.APPDATA ?? join(homedir(), ".config"), "gcloud");
  const hasOwn = env.GOOGLE_APPLICATION_CREDENTIALS || existsSync(join(config, "application_default_credentials.json"));
  // With no project, it would ask a metadata server for one.
  const GCLOUD_PROJECT = env.GCLOUD_PROJECT || env.GOOGLE_CLOUD_PROJECT || "offline";
  return hasOwn ? {} : { GOOGLE_APPLICATION_CREDENTIALS: bundlePath("offline-login.json"), GCLOUD_PROJECT };
}

/** For mock and replay: no real model key, and no tracing. */
export function offlineEnvironment(env: Environment): Environment {
  const kept = Object.entries(env).filter(([name]) => !WITHHELD.test(name) && !TRACING.includes(name));
  return {
    ...offlineGoogleLogin(env),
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
