// The list of the project's files that a run has loaded. Its processes, and their module hooks' threads, append to it.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const loadedLog = (scratch: string): string => join(scratch, "loaded-files");

export function noteLoaded(log: string, files: string[]): void {
  const bundles = fileURLToPath(new URL(".", import.meta.url));
  const own = files.filter((file) => !/[\\/]node_modules[\\/]/.test(file) && !file.startsWith(bundles));
  if (own.length > 0) appendFileSync(log, `${own.join("\n")}\n`);
}

/** The folder that holds the package's own `chapters/` and `recordings/`. */
export const packageFolder = (): string => fileURLToPath(new URL("..", import.meta.url));
