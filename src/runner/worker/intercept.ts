import { readFetchCall } from "../../modes/fetch-call.ts";
import { installGuard, isAllowed } from "../../modes/guard.ts";
import { secretsInCall } from "../../modes/headers.ts";
import { watchSentHeaders } from "../../modes/live.ts";
import { isUnwantedUpload, recognise } from "../../modes/recognise.ts";
import { refusal } from "../../modes/tap.ts";
import { saveError } from "../../trace/saved-error.ts";
import { currentScope, currentTracer, type Tracer } from "../../trace/tracer.ts";
import { send, sendSecrets } from "./channel.ts";
import type { Surroundings } from "./responders.ts";
import { type Halt, RunningResult } from "./running-result.ts";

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

function interceptFetch(running: Running, { network, setup }: Surroundings): void {
  globalThis.fetch = async (input, init) => {
    const owner = ownerOf(currentTracer());
    if (owner && (!owner.tracer.closed || owner.tracer.abandoned)) return owner.fetch(input, init);
    const call = readFetchCall(input, init);
    if (isUnwantedUpload(call, setup)) return Response.json({});
    sendSecrets(secretsInCall(call));
    const request = await recognise(call);
    if (!request) return network(call.input, call.init);
    const message = owner ? owner.signal.reason.message : NO_SCENARIO;
    blame(running, owner?.tracer, { cause: "harness", error: new Error(message) });
    return refusal(request, message);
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
export function intercept(running: Running, around: Surroundings): void {
  interceptFetch(running, around);
  interceptOutput();
  if (around.setup.live) watchSentHeaders();
  else {
    installGuard({
      allowHosts: () => ownerOf(currentTracer())?.tap.allowHosts ?? around.setup.allowHosts,
      onBlocked: (message) => blame(running, currentTracer(), { cause: "harness", error: new Error(message) }),
      onAllowed: (socket, host) => {
        if (!isAllowed(host, around.setup.allowHosts)) ownerOf(currentTracer())?.sockets.push(socket);
      },
    });
  }
  const uncaught = (error: unknown): void => blame(running, currentScope()?.tracer, { cause: "uncaught", error });
  process.on("uncaughtException", uncaught).on("unhandledRejection", uncaught);
  process.on("exit", () => {
    const owner = ownerOf(currentScope()?.tracer);
    if (owner) send({ type: "exiting", job: owner.job.id });
  });
}
