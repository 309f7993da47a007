import { existsSync, readFileSync } from "node:fs";
import { register } from "node:module";
import { dirname, join, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { saveError } from "../../base/errors.ts";
import { USES_SYNC_HOOKS } from "../../base/module-hooks.ts";
import { bundleUrl, packageFolder } from "../../base/paths.ts";
import type { Chapter } from "../../scenario/define.ts";
import { preloadFor } from "./preload.ts";
import { validateChapter } from "./validate.ts";

export interface LoadFailure {
  message: string;
  /** The command that installs the optional peer dependencies that the chapter lacks. */
  install?: string;
}

/** Names every peer in the missing package's scope, at the versions that agentlab is tested with. */
function installCommand(message: string): string | undefined {
  const missing = /Cannot find package '((@[\w-]+)\/[\w-]+)'/.exec(message);
  const { peerDependencies, devDependencies } = JSON.parse(readFileSync(join(packageFolder(), "package.json"), "utf8"));
  if (!missing || !Object.hasOwn(peerDependencies, missing[1] ?? "")) return undefined;
  const family = Object.keys(peerDependencies).filter((name) => name.startsWith(`${missing[2]}/`));
  return `npm install --save-dev ${family.map((name) => `${name}@${devDependencies[name]}`).join(" ")}`;
}

export async function loadChapter(file: string, log: string): Promise<{ chapter: Chapter } | { failure: LoadFailure }> {
  try {
    await registerLoader(file, log);
    return { chapter: validateChapter((await import(pathToFileURL(file).href)).default) };
  } catch (thrown) {
    const { message, stack } = saveError(thrown);
    const place = stack?.split("\n")[0]?.trim();
    const problem = message.replace(/^Transform failed with .*\n/, "");
    return { failure: { message: place ? `${problem} (${place})` : problem, install: installCommand(message) } };
  }
}

function nearestTsconfig(path: string): string | undefined {
  const folder = dirname(path);
  const file = join(folder, "tsconfig.json");
  return existsSync(file) ? file : folder === path ? undefined : nearestTsconfig(folder);
}

/**
 * Lets this process import TypeScript, with the `tsconfig.json` nearest to `entry`, and `agentlab` as the running copy.
 * `log` gets each file that it loads.
 */
export async function registerLoader(entry: string, log?: string): Promise<void> {
  await preloadFor(entry);
  // A chapter that ships with agentlab keeps the project's.
  const tsconfig = entry.includes(`${sep}node_modules${sep}`)
    ? undefined
    : (process.env.TSX_TSCONFIG_PATH ?? nearestTsconfig(entry));
  process.setSourceMapsEnabled(true);
  if (USES_SYNC_HOOKS) (await import("./sync-hooks.ts")).registerSyncHooks({ log, tsconfig });
  else register(bundleUrl("hooks.js"), { data: { log, tsconfig } });
}
