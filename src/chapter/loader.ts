import { register } from "node:module";

/** Lets this process import TypeScript, and `agentlab` as the running copy. `log` gets each file that it loads. */
export async function registerLoader(log?: string): Promise<void> {
  // Whatever loads after the hooks are in place loads slowly, so the library goes first.
  await import(new URL("index.js", import.meta.url).href);
  process.setSourceMapsEnabled(true);
  register(new URL("hooks.js", import.meta.url), { data: { log } });
  // By name, so that tsx loads only in the hooks' thread, and not here as well.
  register("tsx/esm", { parentURL: import.meta.url, data: {} });
}
