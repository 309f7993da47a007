// Adjusts the environment of every process and thread that a scenario starts.
import childProcess, { ChildProcess } from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import { devNull } from "node:os";
import threads, { type WorkerOptions } from "node:worker_threads";
import { isObject } from "../../base/json.ts";
import { type Environment, KNOWN_LOOKS } from "../../secrets/find.ts";
import { variable } from "../../secrets/names.ts";
import { LINK_VARIABLE, type Link, readLink } from "../../trace/link.ts";
import { TOKEN_PREFIX } from "./headers.ts";

const SHORTEST_CREDENTIAL = 8;
/** The shortest credential under a name that could also be a setting's, such as `TOKEN_MODE`. */
const SHORTEST_DOUBTFUL = 14;
const COPIED_SHARE = 0.75;
const PROXY = /^(https?|all)_proxy$/i;

export const dummyKey = (name: string): string => `sk-offline-${name}`;

/** With these, a cloud SDK reads no file of credentials in the home folder, and asks no metadata server. */
const NO_CLOUD: Environment = {
  AWS_ACCESS_KEY_ID: "offline",
  AWS_SECRET_ACCESS_KEY: dummyKey("AWS_SECRET_ACCESS_KEY"),
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  AWS_CONFIG_FILE: devNull,
  AWS_EC2_METADATA_DISABLED: "true",
  GOOGLE_APPLICATION_CREDENTIALS: devNull,
  CLOUDSDK_CONFIG: devNull,
  AZURE_CONFIG_DIR: devNull,
};

function isCredential(name: string, value = ""): boolean {
  // The key that `lab.spawn` gives opens only the gateway.
  if (value.length < SHORTEST_CREDENTIAL || value.startsWith(TOKEN_PREFIX)) return false;
  if (variable.isRemoteCredential(name)) return true;
  if (variable.maybeRemoteCredential(name) && value.length >= SHORTEST_DOUBTFUL) return true;
  return /^sk-[\w-]{16}/.test(value) || value.search(KNOWN_LOOKS) >= 0;
}

/** Replaces credentials with dummies. If they were just removed, a child could load the real ones from `.env`. */
function withoutCredentials(env: Environment): Environment {
  const kept = Object.entries(env).filter(([name]) => !variable.leadsToCredential(name) && !PROXY.test(name));
  return {
    ...Object.fromEntries(kept.map(([name, value]) => [name, isCredential(name, value) ? dummyKey(name) : value])),
    ...NO_CLOUD,
  };
}

/** The variables that put the guard into a Node process or thread. */
export function linkVariables(link: Link, preload: string, nodeOptions = ""): Record<string, string> {
  const option = `--require ${JSON.stringify(preload)}`;
  const NODE_OPTIONS = nodeOptions.includes(option) ? nodeOptions : `${option} ${nodeOptions}`.trim();
  return { [LINK_VARIABLE]: JSON.stringify(link), NODE_OPTIONS };
}

/** The variables that a scenario passed on purpose. For `{ ...process.env, A: "1" }`, that is only `A`. */
export function passedIn(given: Environment): Environment {
  const names = Object.keys(process.env);
  const isCopy = LINK_VARIABLE in given || names.filter((name) => name in given).length > names.length * COPIED_SHARE;
  return isCopy
    ? Object.fromEntries(Object.entries(given).filter(([name, value]) => value !== process.env[name]))
    : given;
}

/** Offline, a child gets no real credentials except those that the scenario passed on purpose. */
export function childEnvironment(
  inherited: Environment,
  passed: Environment,
  link: Link,
  preload: string,
): Environment {
  const handedOn = Object.entries(inherited).filter(([name]) => link.passed?.includes(name));
  const meant = { ...Object.fromEntries(handedOn), ...passed };
  const env = { ...(link.rules.live ? inherited : withoutCredentials(inherited)), ...meant };
  return { ...env, ...linkVariables({ ...link, passed: Object.keys(meant) }, preload, env.NODE_OPTIONS) };
}

/** Links every process and thread that starts while `linkOf` gives a link. Returns a function that removes the patch. */
export function linkChildren(linkOf: () => Link | undefined, preload: string): () => void {
  function prepare(given: Environment = process.env): Environment {
    const link = linkOf();
    if (!link) return given;
    // The variables of `lab.childEnv` have a link of their own, and may have been added to this process's.
    const own = given[LINK_VARIABLE] === process.env[LINK_VARIABLE] ? undefined : readLink(given);
    return childEnvironment(given, passedIn(given), own ?? link, preload);
  }

  const { Worker } = threads;
  const { spawnSync, execSync, execFileSync } = childProcess;
  const blocking = { spawnSync, execSync, execFileSync };
  // Every way of starting a process that does not block ends in this method, which Node's types leave out.
  const prototype = ChildProcess.prototype as unknown as { spawn(options: { envPairs?: string[] }): unknown };
  const { spawn } = prototype;
  prototype.spawn = function linked(options) {
    const pairs = (options.envPairs ?? []).map((pair) => pair.split(/(?<=.)=(.*)/s, 2));
    const env = Object.entries(prepare(Object.fromEntries(pairs))).filter(([, value]) => value !== undefined);
    return spawn.call(this, { ...options, envPairs: env.map((pair) => pair.join("=")) });
  };
  for (const [name, start] of Object.entries(blocking)) {
    const linked = (command: string, ...rest: unknown[]): unknown => {
      const options: { env?: Environment } = rest.find(isObject) ?? {};
      const env = prepare(options.env ?? undefined);
      return Reflect.apply(start, childProcess, [command, ...rest.filter(Array.isArray), { ...options, env }]);
    };
    Object.assign(childProcess, { [name]: linked });
  }
  threads.Worker = class extends Worker {
    constructor(file: string | URL, options: WorkerOptions = {}) {
      const link = linkOf();
      const env = typeof options.env === "symbol" ? process.env : { ...(options.env ?? process.env) };
      const { NODE_OPTIONS } = env;
      if (link) Object.assign(env, linkVariables(link, preload, NODE_OPTIONS));
      // A thread reads NODE_OPTIONS again only if it is given options of its own.
      const linked = typeof options.env === "symbol" ? { execArgv: [], ...options } : { ...options, env };
      super(file, link ? linked : options);
      // The thread has read NODE_OPTIONS by now. Left in a shared environment, it would put the guard into every later
      // child.
      if (NODE_OPTIONS === undefined) delete env.NODE_OPTIONS;
      else env.NODE_OPTIONS = NODE_OPTIONS;
    }
  };
  syncBuiltinESMExports();
  return () => {
    prototype.spawn = spawn;
    Object.assign(childProcess, blocking);
    threads.Worker = Worker;
    syncBuiltinESMExports();
  };
}
