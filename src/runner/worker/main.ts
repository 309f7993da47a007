// The process that loads one chapter and runs its scenarios, for either live or the offline modes.

import { close as closeInspector } from "node:inspector";
import { tuneEngine } from "../../base/engine.ts";
import { saveError } from "../../base/errors.ts";
import { shellWord } from "../../base/text.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { clockMs, currentScope, currentTracer, scopes } from "../../trace/tracer.ts";
import { callTaker } from "../call-limit.ts";
import { ChapterRunner, type JobListener } from "../chapter-runner.ts";
import { openHost } from "../host.ts";
import { loadChapter } from "../loading/load.ts";
import { logReads } from "../loading/loaded-files.ts";
import { manifestOf } from "../manifest.ts";
import { updateCommand } from "../mode-input.ts";
import { OpenRecordings } from "../open-recordings.ts";
import type { Command, WorkerSetup } from "../pool/messages.ts";
import { ReplayedSetup, recordSetup, type SetupTraffic } from "../setup-traffic.ts";
import { reportSender } from "./reports.ts";

/** How long timers that scenarios left running get to show whether they throw. */
const LINGER_MS = 100;
/** How long an agent that may be inside a tool gets to call its model again. An idle process ends at once. */
const LINGER_FOR_AGENT_MS = 3000;

const exit = process.exit.bind(process);
let traffic: SetupTraffic | undefined;
let running: ChapterRunner | undefined;
/** True if an agent may still be working after its scenario ended. */
let mayGoOn = false;
/** The job of each result, by the span at its root. */
const jobsByRoot = new WeakMap<object, number>();

const send = reportSender(() => running?.hasMore ?? false);

const listener: JobListener = {
  onEvent(job, event) {
    const isFirst = event.type === "start" && event.span.id === 0;
    if (isFirst) jobsByRoot.set(event.span, job.id);
    send({ type: "event", job: job.id, event, atMs: isFirst ? clockMs() : undefined });
  },
  onCleanup: (job) => send({ type: "cleaning", job: job.id }),
  onEnd(job, end) {
    if (end.mayGoOn) mayGoOn = true;
    send({ type: "end", job: job.id, end });
  },
  onWaiting: () => send({ type: "waiting" }),
  onLate: (job, error) => send({ type: "late", job: job?.id, error }),
  // Setup and its cleanup may call a traced tool. Any other call with no scenario in its context is an error.
  onSetup(isRunning) {
    scopes.onStray = isRunning ? undefined : (message) => send({ type: "late", error: { name: "Error", message } });
  },
};

/** Sends printed text to the trace of the result whose code printed it. */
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
  const { live, allowHosts, redirect, loadedLog, setupFile, replayTools } = setup;
  const isOnline = live && !setupFile && !replayTools;
  const recordsSetup = isOnline && setup.record;
  const reads = logReads(loadedLog);
  const host = openHost({
    project: process.cwd(),
    redactor: new Redactor(setup.known),
    allowHosts,
    redirect,
    outside: {
      live: isOnline,
      keepsKeys: live,
      allowHosts,
      redirect,
      usesRecording: recordsSetup || Boolean(setupFile),
    },
    sendForSetup: (call) => traffic?.send(call),
    scratch: () => setup.scratch,
    onProgram: reads.add,
    onSecrets: (secrets) => send({ type: "secrets", secrets }),
    onStray: (error) => send({ type: "late", error: saveError(error) }),
  });
  const recordings = new OpenRecordings(host.project, host.redactor);
  const advice = `If the change is meant, update the recordings: agentlab run ${shellWord(setup.chapter)} --update`;
  traffic = recordsSetup
    ? recordSetup(host, (index, exchange) => send({ type: "setupRequest", index, exchange }))
    : setupFile
      ? new ReplayedSetup(setupFile, host, recordings, advice)
      : undefined;
  takeOutput();
  const uncaught = (error: unknown): void =>
    host.interceptors.blame(currentScope()?.tracer, { cause: "uncaught", error });
  process.on("uncaughtException", uncaught).on("unhandledRejection", uncaught);
  process.on("exit", () => {
    const job = jobsByRoot.get(currentScope()?.tracer.trace.spans[0] ?? {});
    if (job !== undefined) send({ type: "exiting", job });
    host.interceptors.gateway.drain();
  });
  const loaded = await loadChapter(setup.file, loadedLog);
  reads.addRequired();
  host.learn("environment");
  if ("failure" in loaded) return send({ type: "unloadable", failure: loaded.failure });
  tuneEngine();
  const settings = {
    ...setup,
    recordings,
    setup: traffic,
    takeCall: callTaker(() => setup.scratch, setup.maxCalls),
    updateCommand,
  };
  running = new ChapterRunner(loaded.chapter, host, settings, setup.concurrency, listener);
  send({ type: "loaded", manifest: manifestOf(loaded.chapter) });
}

async function stop(): Promise<void> {
  await running?.stop();
  traffic?.close?.();
  // A scenario may have set an exit code, which would look like a crash.
  process.exitCode = 0;
  process.off("message", obey);
  // Node would wait for a debugger to leave.
  closeInspector();
  setTimeout(() => exit(0), mayGoOn ? LINGER_FOR_AGENT_MS : LINGER_MS).unref();
}

function obey(command: Command): void {
  if (command.type === "load") void load(command.setup);
  else if (command.type === "run") void running?.accept(command.jobs);
  else if (command.type === "stop") void stop();
}

Error.stackTraceLimit = 30;
process.on("message", obey);
