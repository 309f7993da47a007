import { register } from "node:module";

/** Lets this process import TypeScript, and `agentlab` as the running copy. */
export async function registerLoader(): Promise<void> {
  // Whatever loads after the hooks are in place loads slowly, so the library goes first.
  const [tsx] = await Promise.all([import("tsx/esm/api"), import(new URL("index.js", import.meta.url).href)]);
  register(new URL("hooks.js", import.meta.url));
  tsx.register();
}
