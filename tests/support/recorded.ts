import { expect } from "vitest";
import { doubler, fakeProvider } from "./fake-provider.ts";
import { runInMemory } from "./in-process.ts";

/** Records the scenarios against a provider with this script, and returns the run. */
export async function record(scenarios, script = doubler, options = {}) {
  const provider = await fakeProvider(script);
  const live = await runInMemory(scenarios, { ...provider.flags, record: true, ...options });
  expect(live.exitCode, live.results[0].message).toBe(0);
  provider.close();
  return live;
}

export const recorded = async (...given) => (await record(...given)).project;

export const replay = (p, scenarios, options = {}) =>
  runInMemory(scenarios, { project: p, mode: ["replay"], ...options });

/** `--update` against a provider with this script. The run has that provider's `requests`. */
export async function update(p, scenarios, script = doubler, options = {}) {
  const { flags, requests } = await fakeProvider(script);
  const run = await runInMemory(scenarios, {
    ...flags,
    mode: undefined,
    update: true,
    project: p,
    pages: true,
    ...options,
  });
  return { ...run, requests };
}
