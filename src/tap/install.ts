import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { saveError } from "../base/errors.ts";
import { LineTail } from "../base/line-tail.ts";
import { watchSentHeaders } from "../modes/live.ts";
import type { Children, Surroundings } from "../runner/job.ts";
import type { WorkerSetup } from "../runner/messages.ts";
import { send, sendSecrets } from "../runner/worker/channel.ts";
import { type Halt, RunningResult } from "../scenario/running-result.ts";
import type { Watch, WatchReport } from "../trace/tool-runs.ts";
import { currentScope, currentTracer, scopes, type Tracer } from "../trace/tracer.ts";
import { listenToAiSdk } from "./ai-sdk.ts";
import { childEnvironment, passedIn, watchChildren, watchVariables } from "./children/environment.ts";
import { readFetchCall, secretsInCall } from "./fetch-call.ts";
import { installGuard, isAllowed } from "./guard.ts";
import { isUnwantedUpload, recognise } from "./recognise.ts";
import { refusal } from "./tap.ts";
import { watchForUnseenCalls } from "./unseen.ts";

type Running = Set<RunningResult>;

const NO_SCENARIO =
  "A model call was made with no scenario in its context, as at import, in setup, or from a server that setup started. Make it from run or beforeEach, or give the chapter `serial: true` so that a server's calls join the one running scenario.";

const ownerOf = (tracer: Tracer | undefined): RunningResult | undefined =>
  tracer?.owner instanceof RunningResult ? tracer.owner : undefined;

/** A problem belongs to the result whose code caused it, or else to all that it may have harmed. */
function blame(running: Running, tracer: Tracer | undefined, halt: Halt): void {
  const owner = ownerOf(tracer);
  const blamed = owner ? [owner] : [...running];
  for (const result of blamed) result.halt(halt);
  if (blamed.length === 0) send({ type: "late", error: saveError(halt.error) });
}

const unseen = (message: string): Halt => ({ cause: "harness", error: new Error(message), goOn: true });

function interceptFetch(running: Running, { network, setup, redactor }: Surroundings): void {
  globalThis.fetch = async (input, init) => {
    const owner = ownerOf(currentTracer());
    if (owner && (!owner.tracer.closed || owner.tracer.abandoned)) return owner.fetch(input, init);
    const call = readFetchCall(input, init);
    if (isUnwantedUpload(call, setup)) return Response.json({});
    sendSecrets(redactor, secretsInCall(call));
    const request = await recognise(call).catch(() => null);
    if (request === undefined) return network(call.input, call.init);
    const message = owner ? owner.signal.reason.message : NO_SCENARIO;
    blame(running, owner?.tracer, { cause: "harness", error: new Error(message) });
    return refusal(request ?? undefined, message);
  };
}

function interceptChildren(running: Running, setup: WorkerSetup): Children {
  const preload = fileURLToPath(new URL("preload.cjs", import.meta.url));
  const tail = new LineTail<WatchReport & Pick<Watch, "owner">>(
    join(setup.scratch, `watch-${process.pid}`),
    (report) => {
      // A child that outlives the result that started it, as in a pool, may be working for any other.
      const owner = [...running].find(({ job }) => job.id === report.owner);
      if ("problem" in report) blame(running, owner?.tracer, { cause: "harness", error: new Error(report.problem) });
      else for (const { tracer } of owner ? [owner] : running) tracer.toolRuns.untraced.add(report.ran);
    },
  );
  const watchOf = (): Watch => {
    const owner = ownerOf(currentTracer());
    const allowHosts = setup.live ? undefined : (owner?.tap.allowHosts ?? setup.allowHosts);
    return { allowHosts, reports: tail.file, owner: owner?.job.id };
  };
  // For a child that native code starts.
  Object.assign(process.env, watchVariables(watchOf(), preload, process.env.NODE_OPTIONS));
  watchChildren(watchOf, preload);
  process.on("exit", () => tail.drain());
  return {
    environment: (passed) => childEnvironment(process.env, passedIn(passed), watchOf(), preload),
    drain: () => tail.drain(),
  };
}

function interceptOutput(): void {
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

/** Routes the process's fetch, sockets, output and stray errors to the result that caused them. Call it before any user code loads. */
export function intercept(running: Running, given: Omit<Surroundings, "network" | "children">): Surroundings {
  const { setup } = given;
  const lookout = watchForUnseenCalls((message) => blame(running, currentTracer(), unseen(message)));
  const around = { ...given, network: lookout.cleared(globalThis.fetch), children: interceptChildren(running, setup) };
  interceptFetch(running, around);
  interceptOutput();
  listenToAiSdk();
  if (setup.live) watchSentHeaders();
  installGuard({
    allowHosts: () => (setup.live ? undefined : (ownerOf(currentTracer())?.tap.allowHosts ?? setup.allowHosts)),
    onBlocked: (message) => blame(running, currentTracer(), { cause: "harness", error: new Error(message) }),
    onAllowed: (socket, host) => {
      lookout.sawHost(host);
      if (!setup.live && !isAllowed(host, setup.allowHosts)) ownerOf(currentTracer())?.sockets.push(socket);
    },
  });
  scopes.onStray = () => undefined;
  const uncaught = (error: unknown): void => blame(running, currentScope()?.tracer, { cause: "uncaught", error });
  process.on("uncaughtException", uncaught).on("unhandledRejection", uncaught);
  process.on("exit", () => {
    const owner = ownerOf(currentScope()?.tracer);
    if (owner) send({ type: "exiting", job: owner.job.id });
  });
  return around;
}
