import { clearInterval, setImmediate, setInterval, setTimeout } from "node:timers";
import { setImmediate as nextTask, setTimeout as sleep } from "node:timers/promises";
import { saveError } from "../base/errors.ts";
import type { ScriptInterference } from "../modes/mock/mock.ts";
import { type Outgoing, wholeAnswer } from "../modes/mock/wire.ts";
import { firstPartyAt } from "../protocol/models.ts";
import type { Answer, Attempt, Sent, ToolRequest } from "../tap/responder.ts";
import type { TraceEvent } from "../trace/events.ts";
import { currentTracer } from "../trace/tracer.ts";
import type { Rerun } from "./baseline.ts";
import { isSeenFrom } from "./fault-sources.ts";
import { FAULTS, type Fault, type FaultAt } from "./faults.ts";
import type { SeenRequest } from "./tool-requests.ts";

/** A fault that could be tried. */
export interface Applicable extends FaultAt {
  /** True for a variation that the agent's own provider is not known to send. */
  isForeign?: boolean;
}

/** How long a reply, or a stop, may take to cross a socket. */
const CROSSING_MS = { reply: 25, stop: 150 };
const FAKE_TICK_MS = 20;

/** Watches one mock result. In a rerun it injects the faults, and otherwise it lists those that could be tried. */
export class FaultInjector implements ScriptInterference {
  readonly applicable: Applicable[] = [];
  readonly requests: SeenRequest[] = [];
  readonly mayEndEarly: boolean;
  readonly ownAnswerOnly: boolean | undefined;
  /** The faults that have not been injected yet. */
  readonly pending: Set<FaultAt>;
  improvises: ScriptInterference["improvises"];
  /** How the message with the fault ended, and how the user's follow-up message then ended. */
  followUp: { first: Sent; atMs: number; next?: Sent } | undefined;
  readonly #faults: FaultAt[];
  /** The stop button of each message that is being answered. */
  readonly #open = new Map<number, () => void>();
  /** The latest fault that was injected, and the message that was being answered then. */
  #injected: { fault: Fault; message?: number } | undefined;
  #dueStop: (() => void) | undefined;
  #fakeTicker: NodeJS.Timeout | undefined;

  constructor(rerun?: Rerun) {
    this.#faults = rerun?.faults ?? [];
    this.pending = new Set(this.#faults);
    this.mayEndEarly = this.#faults.some(({ name }) => FAULTS[name]?.kind === "harmful");
    this.ownAnswerOnly = rerun?.baseline.answers;
  }

  onReply(outgoing: Outgoing, attempt: Attempt): ReturnType<ScriptInterference["onReply"]> {
    if (this.#faults.length === 0) this.#survey(outgoing, attempt);
    const fault = this.#takeFault(attempt.callNumber, false);
    if (!fault) return undefined;
    const { name, kind, quirk, change, send = wholeAnswer } = fault;
    const draft = { ...outgoing.draft, ...change?.(outgoing.draft), quirk };
    currentTracer()?.emit({ type: "outcome", id: attempt.span, attempt: 0, fields: { fault: name } });
    if (kind === "stop")
      return {
        usesReply: true,
        answer: () => this.#stopping(wholeAnswer(outgoing), attempt, name === "stopped_in_call"),
      };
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
    if (this.#faults.length === 0)
      for (const [name, { inTool }] of Object.entries(FAULTS)) if (inTool) this.applicable.push({ name, call });
    const fault = this.#takeFault(call, true);
    if (!fault?.inTool) return takeEffect();
    this.improvises = "where it has no reply";
    tracer?.emit({ type: "update", id: request.span, fields: { fault: fault.name } });
    return fault.inTool(takeEffect);
  };

  /** A stubbed tool is instant, unlike the real one, so a pending stop is delivered as soon as the next step starts. */
  onEvent(event: TraceEvent): void {
    const stop = this.#dueStop;
    const isStep = event.type === "start" && ["tool", "http", "model"].includes(event.span.kind);
    if (stop && isStep) queueMicrotask(stop);
    if (isStep || event.type === "request") clearInterval(this.#fakeTicker);
  }

  sending(message: number, stop: () => void): void {
    this.#open.set(message, stop);
  }

  followsUp(message: number, first: Sent, isLast: boolean): boolean {
    this.#open.delete(message);
    const { kind, inTool } = this.#injected?.fault ?? {};
    // An agent may catch a tool's error and leave its call unanswered, which only another message shows.
    const mayBeBroken = kind === "stop" || (kind === "harmful" && "thrown" in first) || (inTool && isLast);
    if (message !== this.#injected?.message || !mayBeBroken) return false;
    this.followUp = { first, atMs: currentTracer()?.now() ?? 0 };
    this.improvises = "always";
    return true;
  }

  followedUp(next: Sent): void {
    if (this.followUp) this.followUp.next = next;
  }

  /** The fault that is due at this model call or tool's request, if there is one. */
  #takeFault(call: number, inTool: boolean): (Fault & { name: string }) | undefined {
    const at = this.#faults.find((each) => each.call === call && Boolean(FAULTS[each.name]?.inTool) === inTool);
    const fault = at && FAULTS[at.name];
    if (!fault) return undefined;
    this.pending.delete(at);
    this.#injected = { fault, message: this.#currentMessage() };
    if (fault.kind === "hiccup" || fault.kind === "harmful") this.#advanceFakeClock();
    return { ...fault, name: at.name };
  }

  /** Under vitest's or jest's fake timers, the wait before a retry would never end. So time moves until the agent's next step. */
  #advanceFakeClock(): void {
    const [clock, tracer] = [Reflect.get(globalThis.setTimeout, "clock"), currentTracer()];
    const tick = (): unknown => (tracer?.returned || tracer?.closed ? clearInterval(this.#fakeTicker) : clock.next());
    if (clock) this.#fakeTicker = setInterval(tick, FAKE_TICK_MS).unref();
  }

  /** The message being answered. A server that setup started has none in its context, so it gets the only open one. */
  #currentMessage(): number | undefined {
    const own = currentTracer()
      ?.lineage()
      .find(({ id }) => this.#open.has(id));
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

  /** Presses the user's stop button during or after a reply. The reply still arrives, for an agent that ignores the stop. */
  async #stopping(answer: Answer, { init, signal }: Attempt, inCall: boolean): Promise<Answer> {
    const usesSocket = init?.carrier !== undefined;
    const stop = (): void => {
      if (this.#dueStop) this.#open.get(this.#injected?.message ?? -1)?.();
      this.#dueStop = undefined;
    };
    const stopNow = async (): Promise<void> => {
      this.#dueStop = stop;
      stop();
      await sleep(usesSocket ? CROSSING_MS.stop : 0, undefined, { signal: signal() }).catch(() => undefined);
    };
    const stopSoon = (): void => {
      this.#dueStop = stop;
      if (usesSocket) setTimeout(stop, CROSSING_MS.reply);
      else setImmediate(() => setImmediate(stop));
    };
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
