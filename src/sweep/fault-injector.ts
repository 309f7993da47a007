import { setImmediate, setTimeout } from "node:timers";
import { setImmediate as nextTask, setTimeout as sleep } from "node:timers/promises";
import { saveError } from "../base/errors.ts";
import type { Interference } from "../modes/mock/mock.ts";
import { type Outgoing, wholeAnswer } from "../modes/mock/wire.ts";
import { firstPartyAt } from "../protocol/models.ts";
import type { Probe, Sent } from "../scenario/lab-owner.ts";
import type { Answer, Attempt, ToolRequest } from "../tap/responder.ts";
import type { TraceEvent } from "../trace/events.ts";
import { currentTracer } from "../trace/tracer.ts";
import { isSeenFrom } from "./fault-sources.ts";
import { FAULTS, type Fault, type FaultAt } from "./faults.ts";
import type { SeenRequest } from "./tool-requests.ts";

/** A fault that could be tried. */
export interface Applicable extends FaultAt {
  /** It is a variation that the provider at the agent's address is not known to make. */
  isForeign?: boolean;
}

/** How long a reply, or a stop, may take to cross a socket. */
const CROSSING_MS = { reply: 25, stop: 150 };

/** Watches one mock result. With a fault it injects that, and with none it finds those that apply. */
export class FaultInjector implements Interference, Probe {
  readonly applicable: Applicable[] = [];
  readonly requests: SeenRequest[] = [];
  improvises: Interference["improvises"];
  hasStruck = false;
  /** How the message with the fault ended, and then the one more that the user sent. */
  followUp: { first: Sent; atMs: number; next?: Sent } | undefined;
  readonly #at: FaultAt | undefined;
  readonly #fault: Fault | undefined;
  /** The stop button of each message that is being answered. */
  readonly #open = new Map<number, () => void>();
  #message: number | undefined;
  #dueStop: (() => void) | undefined;

  constructor(at?: FaultAt) {
    this.#at = at;
    this.#fault = at && FAULTS[at.name];
  }

  onReply(outgoing: Outgoing, attempt: Attempt): ReturnType<Interference["onReply"]> {
    const [at, fault] = [this.#at, this.#fault];
    if (!at) this.#survey(outgoing, attempt);
    if (!at || !fault || fault.inTool || attempt.callNumber !== at.call) return undefined;
    this.#strike();
    const { kind, quirk, change, send = wholeAnswer } = fault;
    const draft = { ...outgoing.draft, ...change?.(outgoing.draft), quirk };
    const facts = { fault: at.name };
    currentTracer()?.emit({ type: "outcome", id: attempt.span, attempt: 0, fields: facts });
    if (kind === "stop") return { usesReply: true, answer: () => this.#stopping(wholeAnswer(outgoing), attempt) };
    return { usesReply: kind === "variation", answer: () => send({ ...outgoing, draft }) };
  }

  readonly onRequest = async (request: ToolRequest, answer: () => Promise<Response>): Promise<Response> => {
    const tracer = currentTracer();
    const seen: SeenRequest = { ...request, atMs: tracer?.now() ?? 0, stack: saveError(new Error()).stack };
    const call = this.requests.push(seen);
    const takeEffect = async (): Promise<Response> => {
      seen.tookEffect = true;
      const response = await answer();
      seen.tookEffect = response.status < 400;
      return response;
    };
    if (!this.#at)
      for (const [name, { inTool }] of Object.entries(FAULTS)) if (inTool) this.applicable.push({ name, call });
    if (!this.#fault?.inTool || call !== this.#at?.call) return takeEffect();
    this.#strike();
    this.improvises = "where it has no reply";
    tracer?.emit({ type: "update", id: request.span, fields: { fault: this.#at.name } });
    return this.#fault.inTool(takeEffect);
  };

  /** A tool that a stub makes instant would take a while in production, so a stop that is due comes as it starts. */
  onEvent(event: TraceEvent): void {
    const stop = this.#dueStop;
    if (stop && event.type === "start" && ["tool", "http", "model"].includes(event.span.kind)) queueMicrotask(stop);
  }

  sending(message: number, stop: () => void): void {
    this.#open.set(message, stop);
  }

  followsUp(message: number, first: Sent, isLast: boolean): boolean {
    this.#open.delete(message);
    const { kind, inTool } = this.#fault ?? {};
    // An agent may catch a tool's error and leave its call unanswered, which only another message shows.
    const mayBeBroken = kind === "stop" || (kind === "harmful" && "thrown" in first) || (inTool && isLast);
    if (message !== this.#message || !mayBeBroken) return false;
    this.followUp = { first, atMs: currentTracer()?.now() ?? 0 };
    this.improvises = "always";
    return true;
  }

  followedUp(next: Sent): void {
    if (this.followUp) this.followUp.next = next;
  }

  #strike(): void {
    this.hasStruck = true;
    this.#message = this.#currentMessage();
  }

  /** A server that setup started works for a message with none in its context. */
  #currentMessage(): number | undefined {
    const own = [...(currentTracer()?.lineage() ?? [])].find(({ id }) => this.#open.has(id));
    return own?.id ?? (this.#open.size === 1 ? [...this.#open.keys()][0] : undefined);
  }

  #survey(outgoing: Outgoing, { chat, callNumber, url }: Attempt): void {
    const provider = firstPartyAt(url.hostname);
    const canStop = this.#currentMessage() !== undefined;
    for (const [name, { kind, quirk, applies, inTool }] of Object.entries(FAULTS)) {
      const isPossible = kind === "stop" ? canStop : !inTool && (!quirk || outgoing.dialect.quirks.includes(quirk));
      if (!chat || !isPossible || applies?.(outgoing, chat) === false) continue;
      const isForeign = kind === "variation" && provider !== undefined && !isSeenFrom(name, provider);
      this.applicable.push({ name, call: callNumber, isForeign: isForeign || undefined });
    }
  }

  /** The reply still comes, for an agent that takes no notice of the stop. */
  async #stopping(answer: Answer, { init, signal }: Attempt): Promise<Answer> {
    const crosses = init?.carrier !== undefined;
    const stop = (): void => {
      if (this.#dueStop) this.#open.get(this.#message ?? -1)?.();
      this.#dueStop = undefined;
    };
    const stopNow = async (): Promise<void> => {
      this.#dueStop = stop;
      stop();
      await sleep(crosses ? CROSSING_MS.stop : 0, undefined, { signal: signal() }).catch(() => undefined);
    };
    const stopSoon = (): void => {
      this.#dueStop = stop;
      if (crosses) setTimeout(stop, CROSSING_MS.reply);
      else setImmediate(() => setImmediate(stop));
    };
    const inCall = this.#at?.name === "stopped_in_call";
    const { body } = answer;
    if (typeof body === "string") {
      await (inCall ? stopNow() : stopSoon());
      return answer;
    }
    async function* pieces(stream: AsyncIterable<Uint8Array | string>): AsyncIterable<Uint8Array | string> {
      const all: (Uint8Array | string)[] = [];
      for await (const piece of stream) all.push(piece);
      if (inCall) {
        yield* all.splice(0, Math.floor(all.length / 2));
        await nextTask();
        await stopNow();
      }
      yield* all;
      if (!inCall) stopSoon();
    }
    return { ...answer, body: pieces(body) };
  }
}
