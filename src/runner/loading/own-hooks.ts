// Module hooks that make a chapter load the same way in any project, with or without a package.json or an install.
// Node calls them asynchronously before version 26, and synchronously from then on, so `next` may or may not give a promise.

import { appendFileSync, readFileSync } from "node:fs";
import type { LoadFnOutput, LoadHookContext, ResolveFnOutput, ResolveHookContext } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";

type NowOrLater<Value> = Value | Promise<Value>;
type NextResolve = (specifier: string, context?: Partial<ResolveHookContext>) => NowOrLater<ResolveFnOutput>;
type NextLoad = (url: string, context?: Partial<LoadHookContext>) => NowOrLater<LoadFnOutput>;

export interface HookSettings {
  /** The file in which loaded modules are listed. */
  log?: string;
  tsconfig?: string;
}

/** Like `then`, for a step that may be synchronous. The result is a promise only if the step's is. */
function after<Value, Result>(
  step: () => NowOrLater<Value>,
  onValue: (value: Value) => NowOrLater<Result>,
  onError?: () => NowOrLater<Result>,
): NowOrLater<Result> {
  let value: NowOrLater<Value>;
  try {
    value = step();
  } catch (error) {
    if (onError) return onError();
    throw error;
  }
  return value instanceof Promise ? value.then(onValue, onError) : onValue(value);
}

const OWN = /^agentlab(?:\/(mcp|langchain|test))?$/;
const PROVIDED = /^(zod|openai)(\/|$)/;
const PEER = /^@(langchain|modelcontextprotocol)\//;
const TYPESCRIPT = /\.tsx?$/;
const MODULE_SYNTAX = /\bfrom\s*["'][^"'\n]+["'];?\s*$|^\s*export\s+(default|const|let|function|async|class|\{)/m;
const COMMONJS_SYNTAX = /^\s*(module\.)?exports(\.\w+)?\s*=/m;

/** What TypeScript written for CommonJS expects to have, and how an ES module gets it. */
const COMMONJS_NAMES: [name: string, used: RegExp, value: string][] = [
  ["__dirname", /\b__dirname\b/, "import.meta.dirname"],
  ["__filename", /\b__filename\b/, "import.meta.filename"],
  ["require", /\brequire[(.]/, '(await import("node:module")).createRequire(import.meta.url)'],
  ["module", /\brequire\.main\b/, "{}"],
];

const bundles = new URL(".", import.meta.url).href;
const packageRoot = new URL("..", import.meta.url).href;

/** Source is ESM whatever the project's `type` says, so that its `import "agentlab"` comes through here. */
function isModuleSource(url: string): boolean {
  const { protocol, pathname } = new URL(url);
  const shipped = url.startsWith(`${packageRoot}chapters/`);
  if (protocol !== "file:" || (pathname.includes("/node_modules/") && !shipped)) return false;
  if (!pathname.endsWith(".js")) return TYPESCRIPT.test(pathname);
  const source = readFileSync(new URL(url), "utf8");
  return MODULE_SYNTAX.test(source) && !COMMONJS_SYNTAX.test(source);
}

/** Reads zod's version, because late releases of zod 3 also export `zod/v4/core`. */
const isVersion4 = (core: string): boolean =>
  /"version": *"4\./.test(readFileSync(new URL("../../package.json", core), "utf8"));

export function resolveOwn(
  specifier: string,
  context: ResolveHookContext,
  next: NextResolve,
): NowOrLater<ResolveFnOutput> {
  const own = OWN.exec(specifier);
  if (own)
    return { url: new URL(`${own[1] ?? "index"}.js`, import.meta.url).href, format: "module", shortCircuit: true };
  const { parentURL } = context;
  if (specifier.startsWith("./") && parentURL?.startsWith(bundles))
    return { url: new URL(specifier, parentURL).href, format: "module", shortCircuit: true };
  const project = pathToFileURL(`${process.cwd()}/`).href;
  const from = (parent: string | undefined, name = specifier): NowOrLater<ResolveFnOutput> =>
    next(name, { ...context, parentURL: parent });
  const fromEither = (first?: string, second?: string): NowOrLater<ResolveFnOutput> =>
    after(
      () => from(first),
      (found) => found,
      () => from(second),
    );
  // The `z` that the package exports is the project's, so that the two make the same kind of schema.
  if (specifier === "zod" && parentURL === new URL("index.js", import.meta.url).href) {
    return after(
      () => from(project, "zod/v4/core"),
      ({ url }) => from(isVersion4(url) ? project : parentURL),
      () => from(parentURL),
    );
  }
  if (PROVIDED.test(specifier)) return fromEither(parentURL, import.meta.url);
  // The package's own files share the project's copy of a peer, wherever the package is installed.
  if (PEER.test(specifier) && ["dist/", "chapters/"].some((folder) => parentURL?.startsWith(packageRoot + folder)))
    return fromEither(project, parentURL);
  return after(
    () => next(specifier, context),
    (resolved) => (isModuleSource(resolved.url) ? { ...resolved, format: "module" } : resolved),
  );
}

function withCommonJsNames(url: string, loaded: LoadFnOutput): LoadFnOutput {
  if (loaded.format !== "module" || !TYPESCRIPT.test(new URL(url).pathname)) return loaded;
  const source = String(loaded.source);
  const declared = (name: string): boolean =>
    new RegExp(`\\b(const|let|var|function|import)\\s[^=;(]*\\b${name}\\b`).test(source);
  const shims = COMMONJS_NAMES.filter(([name, used]) => used.test(source) && !declared(name));
  // The shims share the first line of code, so that line numbers stay right.
  const prelude = shims.map(([name, , value]) => `const ${name} = ${value};`).join("");
  return prelude ? { ...loaded, source: source.replace(/^(#!.*\n)?/, (shebang) => shebang + prelude) } : loaded;
}

export function loadOwn(
  url: string,
  context: LoadHookContext,
  next: NextLoad,
  { log }: HookSettings,
): NowOrLater<LoadFnOutput> {
  if (log && url.startsWith("file:")) appendFileSync(log, `${fileURLToPath(url)}\n`);
  return after(
    () => next(url, context),
    (loaded) => withCommonJsNames(url, loaded),
  );
}

/** An installed package's JavaScript needs nothing from tsx, and a package may have hundreds of files. */
export const isInstalledScript = (url: string): boolean => /^file:.*\/node_modules\/(?!agentlab\/).*\.m?js$/.test(url);

export const loadInstalled = (url: string, { format }: LoadHookContext): LoadFnOutput | undefined =>
  format === "module" && isInstalledScript(url)
    ? { format, source: readFileSync(new URL(url)), shortCircuit: true }
    : undefined;
