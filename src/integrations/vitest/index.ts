// `agentlab/vitest`: the plugin, which runs in vitest's main process.

import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { newScratch, removeScratch } from "../../base/files.ts";
import { bundlePath } from "../../base/paths.ts";
import { escapeRegExp, inert } from "../../base/text.ts";
import { coverageLine } from "../../report/coverage.ts";
import { pagesReporter, storeReporter } from "../../report/reporters.ts";
import { combine, type Outcome, type Reporter } from "../../results/reporter.ts";
import { runsFolder } from "../../results/run-format.ts";
import { readRun } from "../../results/run-reader.ts";
import { RunWriter } from "../../results/run-writer.ts";
import { DEFAULT_TIMEOUT_SECONDS } from "../../runner/settings.ts";
import type { RunnerOptions, SharedRun } from "../test/settings.ts";
import { isOn, namedFaults, namedModes, newTestRun, sharedRun } from "../test/settings.ts";
import { hideSharedSecrets } from "../test/shared-secrets.ts";

export type { RunnerOptions };

/** The plugin. Its hooks are left out of the type, because their types differ between vitest's versions. */
export interface AgentlabPlugin {
  name: string;
}

interface TestConfig {
  setupFiles?: string | string[];
  testTimeout?: number;
}

type Log = (text: string) => void;

interface PluginContext {
  vitest: { config: { reporters: unknown[]; testNamePattern?: RegExp; shard?: object }; logger: { log: Log } };
  project: { config: { root: string }; provide(key: string, value: SharedRun): void };
}

interface Extent {
  interrupted: boolean;
  /** A filter on the tests' names, or a shard, left scenarios out. */
  isPart: boolean;
}

/** Ends the run that the test files have stored, if any has, and writes its pages. */
async function endRun(
  { out, info, project, scratch }: SharedRun,
  { interrupted, isPart }: Extent,
  log: Log,
): Promise<void> {
  const folder = info && join(runsFolder(out), info.id);
  if (!folder || !existsSync(folder)) return;
  const [run, writer] = [readRun(folder), new RunWriter(out, info)];
  if (run && scratch) hideSharedSecrets(scratch, writer, run);
  const outcome: Outcome = {
    summaries: [],
    errors: [],
    chapters: run?.chapters.map((chapter) => chapter.info) ?? [],
    interrupted,
    durationMs: Date.now() - Date.parse(info.startedAt),
    project,
    writer,
  };
  const results = run?.chapters.flatMap((chapter) => chapter.results) ?? [];
  const coverage = !interrupted && !isPart && coverageLine(results.map(({ summary }) => summary));
  if (coverage) log(inert(coverage));
  const printer: Reporter = {
    warning: log,
    problem: ({ message }) => log(message),
    end: ({ pages }) => pages && log(`Page: ${relative(process.cwd(), pages.first)}`),
  };
  const reporter = combine([storeReporter(), pagesReporter(), printer], outcome, inert);
  await reporter.end(outcome, reporter);
  if (outcome.errors.length > 0) process.exitCode = 1;
}

/** Puts the tap in before a test file imports anything, and writes the pages when a run ends. */
export function agentlab(options: RunnerOptions = {}): AgentlabPlugin {
  const plugin = {
    name: "agentlab",
    config(config: { test?: TestConfig }): object {
      const setup = bundlePath("vitest-setup.js");
      config.test = { ...config.test, setupFiles: [setup, config.test?.setupFiles ?? []].flat() };
      // Long enough for a scenario's own timeout to come first, and say what it was waiting for.
      if (namedModes()?.includes("live") || isOn("AGENTLAB_UPDATE") || namedFaults())
        config.test.testTimeout ??= 2 * DEFAULT_TIMEOUT_SECONDS.live * 1000;
      // Makes Node load agentlab in vitest's place, so that there is one copy even if it is linked or modules are reset.
      const own = new RegExp(`${escapeRegExp(bundlePath(".").replaceAll("\\", "/"))}/(?!vitest-setup)`);
      // Under jsdom or happy-dom, Vite loads no file from outside the project, where a linked agentlab's setup file is.
      return { server: { fs: { allow: [setup] } }, test: { server: { deps: { external: [own] } } } };
    },
    configureVitest({ vitest, project }: PluginContext): void {
      let shared = sharedRun(project.config.root, options);
      vitest.config.reporters.push({
        onTestRunStart(): void {
          shared = { ...shared, info: newTestRun(shared), scratch: newScratch() };
          project.provide("agentlab", shared);
        },
        async onTestRunEnd(_modules: unknown, _errors: unknown, reason: string): Promise<void> {
          const { testNamePattern, shard } = vitest.config;
          const extent = { interrupted: reason === "interrupted", isPart: Boolean(testNamePattern ?? shard) };
          await endRun(shared, extent, (text) => vitest.logger.log(text)).finally(
            () => shared.scratch && removeScratch(shared.scratch),
          );
        },
      });
    },
  };
  return plugin;
}
