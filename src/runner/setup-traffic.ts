// The requests that a chapter's process makes outside its scenarios: at import, in `setup`, and as its server starts.

import { HarnessError, messageOf } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { mask } from "../modes/replay/mask-patterns.ts";
import type { Masks } from "../modes/replay/masks.ts";
import { RecordedTools } from "../modes/replay/recorded-tools.ts";
import { isRead } from "../modes/replay/request-kinds.ts";
import { readRecording } from "../results/recordings.ts";
import type { Host } from "../scenario/running-result.ts";
import type { FetchCall } from "../tap/fetch-call.ts";
import { play, readRequest, sendAndKeep } from "../tap/recorded-http.ts";
import type { HttpExchange } from "../trace/tool-answers.ts";
import type { OpenRecordings } from "./open-recordings.ts";

export interface SetupTraffic {
  send(call: FetchCall): Promise<Response>;
  /** Ends the responses that are still open, such as an MCP server's stream, so that what came of them is kept. */
  close?(): void;
  /** The first request that the recording lacked. */
  readonly miss?: HarnessError;
  /** Whether the agent has been told of a write that was not made, or holds a placeholder. */
  readonly isUnreal?: boolean;
}

export function recordSetup(host: Host, onExchange: (index: number, exchange: HttpExchange) => void): SetupTraffic {
  const handedOut = host.newHandedOut();
  const ended = new AbortController();
  let count = 0;
  return {
    close: () => ended.abort(),
    async send(call) {
      const request = await readRequest(call, host.learn, LIMITS.recordedBodyBytes);
      const index = count++;
      return sendAndKeep(call, request, {
        ...{
          network: host.interceptors.network,
          signal: () => ended.signal,
          onSecrets: host.learn,
          handedOut,
        },
        fail: (message) => new HarnessError(message),
        keep(exchange) {
          handedOut.share();
          onExchange(index, exchange);
        },
      });
    },
  };
}

export class ReplayedSetup implements SetupTraffic {
  miss: HarnessError | undefined;
  readonly #file: string;
  readonly #host: Host;
  readonly #recordings: OpenRecordings;
  readonly #advice: string;
  #opened: { tools: RecordedTools; masks: Masks } | undefined;
  #hasWritten = false;

  constructor(file: string, host: Host, recordings: OpenRecordings, advice: string) {
    this.#file = file;
    this.#host = host;
    this.#recordings = recordings;
    this.#advice = advice;
  }

  get isUnreal(): boolean {
    return this.#hasWritten || Boolean(this.#opened?.masks.placeholders.size);
  }

  async send(call: FetchCall): Promise<Response> {
    const request = await readRequest(call, this.#host.learn);
    try {
      this.#opened ??= this.#open();
      const { answer, turn } = this.#opened.tools.answerHttp(request, call.headers);
      this.#hasWritten ||= !isRead(request);
      return turn.then(() => play(answer, call));
    } catch (error) {
      this.miss ??= new HarnessError(`At import or in setup: ${messageOf(error)}\n${this.#advice}`);
      throw this.miss;
    }
  }

  /** The scenarios' masks are not known at import, so the ready-made ones apply. A server that restarts asks again. */
  #open(): { tools: RecordedTools; masks: Masks } {
    const stored = readRecording(this.#file, { project: this.#host.project });
    const { recording, masks } = this.#recordings.open(stored, Object.values(mask));
    const miss = (message: string): Error => new HarnessError(message);
    return { masks, tools: new RecordedTools(recording, { masks, miss, repeats: "all" }) };
  }
}
