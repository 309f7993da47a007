// The package's own files. Every bundle lies in dist/, so these hold wherever this code is bundled.
import { fileURLToPath } from "node:url";

/** The folder that holds the package's `package.json`, `chapters/` and `recordings/`. */
export const packageFolder = (): string => fileURLToPath(new URL("..", import.meta.url));

export const bundleUrl = (name: string): URL => new URL(name, import.meta.url);

export const bundlePath = (name: string): string => fileURLToPath(bundleUrl(name));

/** Whether a text, such as a stack's frame, names the package's own code: a bundle, or its source through the map. */
export const namesOwnCode = (text: string): boolean =>
  ["../dist/", "../src/"].some((folder) => text.includes(bundleUrl(folder).href) || text.includes(bundlePath(folder)));
