// The process that loads one chapter and runs its scenarios, for either live or the offline modes.

import { createRequire } from "node:module";
import { loadedLog, noteLoaded } from "../../base/paths.ts";
import type { RunningResult } from "../../scenario/running-result.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { intercept } from "../../tap/install.ts";
import type { Surroundings } from "../job.ts";
import { callTaker } from "../job.ts";
import { loadChapter } from "../loading/load.ts";
import type { Command, WorkerSetup } from "../messages.ts";
import { send, sendNewEnvironment } from "./channel.ts";
import { ChapterProcess, manifestOf } from "./chapter-process.ts";

/** How long timers that scenarios left running get to show whether they throw. */
const LINGER_MS = 100;

const exit = process.exit.bind(process);
let around: Surroundings | undefined;
let running: ChapterProcess | undefined;

/** What CommonJS requires passes no module hook. */
const noteRequired = ({ scratch }: WorkerSetup): void =>
  noteLoaded(loadedLog(scratch), Object.keys(createRequire(import.meta.url).cache));

async function load(setup: WorkerSetup): Promise<void> {
  const results = new Set<RunningResult>();
  around = intercept(results, {
    setup,
    project: process.cwd(),
    takeCall: callTaker(setup),
    redactor: new Redactor(setup.known),
  });
  const loaded = await loadChapter(setup.file, setup.scratch);
  sendNewEnvironment(around.redactor);
  noteRequired(setup);
  if ("failure" in loaded) return void send({ type: "unloadable", failure: loaded.failure });
  running = new ChapterProcess(loaded.chapter, results, around);
  send({ type: "loaded", manifest: manifestOf(loaded.chapter) });
}

async function stop(): Promise<void> {
  await running?.stop();
  if (around) noteRequired(around.setup);
  if (around) sendNewEnvironment(around.redactor);
  // What a scenario put here says nothing about how the process ends.
  process.exitCode = 0;
  process.off("message", obey);
  setTimeout(() => exit(0), LINGER_MS).unref();
}

function obey(command: Command): void {
  if (command.type === "load") void load(command.setup);
  else if (command.type === "run") running?.accept(command.job);
  else if (command.type === "stop") void stop();
}

Error.stackTraceLimit = 30;
process.on("message", obey);
