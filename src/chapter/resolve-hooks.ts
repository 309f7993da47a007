// Module hooks that make a chapter load the same way in any project, with or without a package.json or an install.
import { readFileSync } from "node:fs";
import type { ResolveFnOutput, ResolveHook } from "node:module";
import { pathToFileURL } from "node:url";

const OWN = /^agentlab(?:\/(mcp|langchain))?$/;
const PROVIDED = /^(zod|openai)(\/|$)/;
const PEER = /^@(langchain|modelcontextprotocol)\//;
const MODULE_SYNTAX = /^\s*(import\s+[\w{*"']|export\s)/m;

const packageRoot = new URL("..", import.meta.url).href;

/** Source is ESM whatever the project's `type` says, so that its `import "agentlab"` comes through here. */
function isModuleSource(url: string): boolean {
  const { protocol, pathname } = new URL(url);
  const shipped = url.startsWith(`${packageRoot}chapters/`);
  if (protocol !== "file:" || (pathname.includes("/node_modules/") && !shipped)) return false;
  return (
    /\.tsx?$/.test(pathname) || (pathname.endsWith(".js") && MODULE_SYNTAX.test(readFileSync(new URL(url), "utf8")))
  );
}

export const resolve: ResolveHook = async (specifier, context, next) => {
  const own = OWN.exec(specifier);
  if (own)
    return { url: new URL(`${own[1] ?? "index"}.js`, import.meta.url).href, format: "module", shortCircuit: true };
  const { parentURL } = context;
  const from = async (parent: string | undefined): Promise<ResolveFnOutput> =>
    next(specifier, { ...context, parentURL: parent });
  if (PROVIDED.test(specifier)) return from(parentURL).catch(() => from(import.meta.url));
  // The package's own files share the project's copy of a peer, wherever the package is installed.
  if (PEER.test(specifier) && ["dist/", "chapters/"].some((folder) => parentURL?.startsWith(packageRoot + folder))) {
    return from(pathToFileURL(`${process.cwd()}/`).href).catch(() => from(parentURL));
  }
  const resolved = await next(specifier, context);
  return isModuleSource(resolved.url) ? { ...resolved, format: "module" } : resolved;
};
