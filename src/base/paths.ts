// The package's own files, found the same way from a bundle and from the source.
import { createRequire } from "node:module";
import { dirname, join, sep } from "node:path";
import { pathToFileURL } from "node:url";

/** The folder that holds the package's `package.json`, `chapters/` and `recordings/`. */
export const packageFolder = (): string => dirname(createRequire(import.meta.url).resolve("agentlab/package.json"));

export const bundlePath = (name: string): string => join(packageFolder(), "dist", name);

export const bundleUrl = (name: string): URL => pathToFileURL(bundlePath(name));

/** Whether a text, such as a stack frame, names a bundle or a source file of agentlab itself. */
export const namesOwnCode = (text: string): boolean =>
  ["dist", "src"]
    .map((name) => join(packageFolder(), name) + sep)
    .some((folder) => text.includes(folder) || text.includes(pathToFileURL(folder).href));
