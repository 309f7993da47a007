// The process that loads one chapter and runs its scenarios, for either live or the offline modes.

import { close as closeInspector } from "node:inspector";
import { clientHeaders } from "../../agent/model-client.ts";
import { saveError } from "../../base/errors.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { currentScope, currentTracer } from "../../trace/tracer.ts";
import { openHost } from "../host.ts";
import { loadChapter } from "../loading/load.ts";
import { logReads } from "../loading/loaded-files.ts";
import type { Command, WorkerSetup } from "../messages.ts";
import { manifestOf } from "../plan.ts";
import { ChapterProcess } from "./chapter-process.ts";
import { reportSender } from "./reports.ts";

/** How long timers that scenarios left running get to show whether they throw. */
const LINGER_MS = 100;
/** How long an agent that may be inside a tool gets to call its model again. An idle process ends at once. */
const LINGER_FOR_AGENT_MS = 3000;

const exit = process.exit.bind(process);
let running: ChapterProcess | undefined;

const send = reportSender(() => running?.hasMore ?? false);

/** What is printed goes into the trace of the result whose code printed it. */
function takeOutput(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      const text = typeof chunk === "string" ? chunk : new TextDecoder().decode(chunk);
      const tracer = currentTracer();
      if (tracer && !tracer.closed) tracer.print(text);
      else send({ type: "print", text });
      const done = rest.at(-1);
      if (typeof done === "function") process.nextTick(done);
      return true;
    };
  }
}

async function load(setup: WorkerSetup): Promise<void> {
  const { live, allowHosts, redirect, loadedLog } = setup;
  const reads = logReads(loadedLog);
  const host = openHost({
    project: process.cwd(),
    redactor: new Redactor(setup.known),
    allowHosts,
    redirect,
    outside: { live, allowHosts, redirect },
    scratch: () => setup.scratch,
    onProgram: reads.add,
    onSecrets: (secrets) => send({ type: "secrets", secrets }),
    onStray: (error) => send({ type: "late", error: saveError(error) }),
  });
  takeOutput();
  const uncaught = (error: unknown): void =>
    host.interceptors.blame(currentScope()?.tracer, { cause: "uncaught", error });
  process.on("uncaughtException", uncaught).on("unhandledRejection", uncaught);
  process.on("exit", () => {
    running?.exiting();
    host.interceptors.gateway.drain();
  });
  const loaded = await loadChapter(setup.file, loadedLog);
  reads.addRequired();
  host.learn("environment");
  if ("failure" in loaded) return send({ type: "unloadable", failure: loaded.failure });
  running = new ChapterProcess(loaded.chapter, setup, host, send);
  send({ type: "loaded", manifest: manifestOf(loaded.chapter) });
  // This has time while the parent plans. A failure shows at the first call.
  clientHeaders().catch(() => undefined);
}

async function stop(): Promise<void> {
  await running?.stop();
  // What a scenario put here says nothing about how the process ends.
  process.exitCode = 0;
  process.off("message", obey);
  // Node would wait for a debugger to leave.
  closeInspector();
  setTimeout(() => exit(0), running?.mayGoOn ? LINGER_FOR_AGENT_MS : LINGER_MS).unref();
}

function obey(command: Command): void {
  if (command.type === "load") void load(command.setup);
  else if (command.type === "run") running?.accept(command.jobs);
  else if (command.type === "spare") running?.spare();
  else if (command.type === "stop") void stop();
}

Error.stackTraceLimit = 30;
process.on("message", obey);
