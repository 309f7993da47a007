import { setTimeout as sleep } from "node:timers/promises";
import { HarnessError } from "../../base/errors.ts";
import { type JsonObject, mapStrings } from "../../base/json.ts";
import { EMBEDDINGS } from "../../protocol/embeddings.ts";
import { LONGEST_WAIT_MS, waitMs } from "../../protocol/failures.ts";
import { fitToModel } from "../../protocol/providers.ts";
import type { ResponseBody } from "../../protocol/response-body.ts";
import type { StreamEvent } from "../../protocol/sse.ts";
import { SSE } from "../../protocol/sse.ts";
import { replaceAcrossEvents, replaceIn } from "../../secrets/replace.ts";
import {
  type Answer,
  type Attempt,
  connectionReset,
  inPieces,
  NO_CALL_HINT,
  NO_WAIT,
  type Responder,
} from "../../tap/responder.ts";
import type { Exchange } from "../../trace/span.ts";
import { type Difference, differences } from "./differences.ts";
import type { Bindings, Masks } from "./masks.ts";

const GIVE_UP_WAIT_MS = 1000;

/** What the model would see of a request. Providers have two names for the token limit. */
function seen(body: JsonObject, stream: unknown, unseen: string[]): JsonObject {
  const { max_completion_tokens, ...rest } = body;
  const named = { ...rest, max_tokens: body.max_tokens ?? max_completion_tokens, stream: stream || undefined };
  return Object.fromEntries(Object.entries(named).filter(([field]) => !unseen.includes(field)));
}

export interface ReplayOptions {
  calls: RecordedCall[];
  masks: Masks;
  /** The token limit that live added for the recorded provider, which format 1 did not note. */
  addedLimit?: number;
  /** The command that records the scenario again. */
  recordCommand: string;
}

/** Answers from a recording. It never goes live. */
export class Replay implements Responder {
  readonly sends = false;
  readonly #options: ReplayOptions;
  readonly #unused: Set<RecordedCall>;

  constructor(options: ReplayOptions) {
    this.#options = options;
    this.#unused = new Set(options.calls);
  }

  async answer(attempt: Attempt): Promise<Answer> {
    const match = this.#match(attempt);
    if (match) {
      this.#unused.delete(match.call);
      this.#options.masks.bind(match.found);
      return this.#play(match.call, attempt);
    }
    throw new HarnessError(
      `${this.#miss(attempt)}\nIf the change is meant, record it again: ${this.#options.recordCommand}`,
    );
  }

  leftOver(): string | undefined {
    const { calls, recordCommand } = this.#options;
    if (this.#unused.size === 0) return undefined;
    const hint = this.#unused.size === calls.length ? ` ${NO_CALL_HINT}` : "";
    return `${this.#unused.size} of ${calls.length} recorded calls were not made.${hint} If the change is meant, record it again: ${recordCommand}`;
  }

  /** The first unused call that needs no new mask to match, or else the first that does. */
  #match(attempt: Attempt): { call: RecordedCall; found: Bindings } | undefined {
    let masked: { call: RecordedCall; found: Bindings } | undefined;
    for (const call of this.#unused) {
      const found: Bindings = new Map();
      if (!this.#differences(call, attempt, found).next().done) continue;
      if (found.size === 0) return { call, found };
      masked ??= { call, found };
    }
    return masked;
  }

  *#differences(call: RecordedCall, attempt: Attempt, found: Bindings): Generator<Difference> {
    const { dialect, service, body, stream, url } = attempt;
    const [was, is] = [call.service ?? call.dialect ?? EMBEDDINGS.name, service?.name ?? dialect.name];
    if (was !== is) yield { path: "the API", words: () => [was, is] };
    // An embeddings model decides the vectors.
    const unseen = service === EMBEDDINGS ? [] : dialect.unseen;
    const current = seen(call.fittedTo ? fitToModel(body, call.fittedTo) : body, stream, unseen);
    const recorded = seen(call.request, call.stream ?? call.request.stream, unseen);
    if (recorded.max_tokens === this.#options.addedLimit) current.max_tokens ??= recorded.max_tokens;
    yield* differences(call.replyId, service?.replyId?.(url), this.#options.masks, found, "the reply's id");
    yield* differences(recorded, current, this.#options.masks, found);
  }

  #miss(attempt: Attempt): string {
    const compared = this.#options.calls.map((call) => ({
      call,
      all: [...this.#differences(call, attempt, new Map())],
    }));
    const which =
      attempt.service === EMBEDDINGS
        ? "An embeddings call"
        : attempt.service
          ? `A call to ${attempt.service.name}`
          : `Model call ${attempt.callNumber}`;
    if (compared.some(({ all }) => all.length === 0))
      return `${which} is in the recording, but fewer times than it has now been made.`;
    const distance = ({ call, all }: (typeof compared)[number]): number =>
      all.length + (this.#unused.has(call) ? 0 : 1e6);
    const first = compared.sort((a, b) => distance(a) - distance(b))[0]?.all[0];
    if (!first) return `${which} is not in the recording, which has no calls.`;
    const [recorded, now] = first.words();
    return `${which} is not in the recording. It differs from the nearest request at ${first.path}:\n  recorded: ${recorded}\n  now:      ${now}`;
  }

  async #play(call: RecordedCall, attempt: Attempt): Promise<Answer> {
    const { response, providerMs, firstTokenMs, connectionLost, stoppedEarly } = call;
    // The client gave this call up, and gets the chance to do so again.
    if (!response && stoppedEarly) await sleep(GIVE_UP_WAIT_MS, undefined, { signal: attempt.signal() });
    if (!response) throw connectionReset();
    const { masks } = this.#options;
    const { find } = masks;
    const { status, events, json, text = "" } = response;
    const current = (recorded: string): string => replaceIn(recorded, find);
    const numbered = ({ data, ...event }: StreamEvent): StreamEvent => ({
      ...event,
      data: JSON.parse(masks.withNumbers(JSON.stringify(data))),
    });
    // A proxy may have sent as text what the dialect has in frames of its own.
    const framing = response.headers["content-type"]?.includes(SSE.contentType) ? SSE : attempt.dialect.framing;
    const pieces = events
      ? replaceAcrossEvents(events, find).map(numbered).map(framing.write)
      : [masks.withNumbers(json === undefined ? current(text) : JSON.stringify(mapStrings(json, current)))];
    const headers = new Headers(response.headers);
    if (status >= 400 && waitMs(1, headers, Date.now()) <= LONGEST_WAIT_MS)
      for (const pair of NO_WAIT) headers.set(...pair);
    return {
      status,
      headers: [...headers],
      body: inPieces(pieces, connectionLost ? connectionReset() : undefined),
      facts: { recorded: { providerMs, firstTokenMs }, stoppedEarly },
    };
  }
}

/** One attempt at a model or embeddings call, as replay needs it. */
export interface RecordedCall
  extends Pick<
    Exchange,
    | "dialect"
    | "service"
    | "replyId"
    | "stream"
    | "fittedTo"
    | "providerMs"
    | "firstTokenMs"
    | "connectionLost"
    | "stoppedEarly"
  > {
  request: JsonObject;
  response?: ResponseBody & { status: number; headers: Record<string, string> };
}
