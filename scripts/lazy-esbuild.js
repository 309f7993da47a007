// Takes the place of esbuild in the bundled hooks of tsx, which need esbuild only for a file that is not in their cache.
import { createRequire } from "node:module";

const fromTsx = createRequire(createRequire(import.meta.url).resolve("tsx"));

export const { version } = fromTsx("esbuild/package.json");
export const transform = (...given) => fromTsx("esbuild").transform(...given);
export const transformSync = (...given) => fromTsx("esbuild").transformSync(...given);
