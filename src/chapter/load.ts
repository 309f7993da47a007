import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { saveError } from "../trace/saved-error.ts";
import type { Chapter } from "./define.ts";
import { loadedLog } from "./loaded-files.ts";
import { registerLoader } from "./loader.ts";
import { validateChapter } from "./validate.ts";

export interface LoadFailure {
  message: string;
  /** The command that installs the optional peers that it lacks. */
  install?: string;
}

/** The peers that belong with a missing one, at the versions that the package is tested with. */
function installCommand(message: string): string | undefined {
  const missing = /Cannot find package '((@[\w-]+)\/[\w-]+)'/.exec(message);
  const { peerDependencies, devDependencies } = JSON.parse(
    readFileSync(new URL("../package.json", import.meta.url), "utf8"),
  );
  if (!missing || !Object.hasOwn(peerDependencies, missing[1] ?? "")) return undefined;
  const family = Object.keys(peerDependencies).filter((name) => name.startsWith(`${missing[2]}/`));
  return `npm install --save-dev ${family.map((name) => `${name}@${devDependencies[name]}`).join(" ")}`;
}

export async function loadChapter(
  file: string,
  scratch: string,
): Promise<{ chapter: Chapter } | { failure: LoadFailure }> {
  try {
    await registerLoader(loadedLog(scratch));
    return { chapter: validateChapter((await import(pathToFileURL(file).href)).default) };
  } catch (thrown) {
    const { message, stack } = saveError(thrown);
    const place = stack?.split("\n")[0]?.trim();
    const problem = message.replace(/^Transform failed with .*\n/, "");
    return { failure: { message: place ? `${problem} (${place})` : problem, install: installCommand(message) } };
  }
}
