import { isObject } from "../../base/json.ts";
import { plural } from "../../base/text.ts";
import { blockedMessage } from "../../tap/guard.ts";
import type { HttpExchange, HttpRequest, ToolAnswer } from "../../trace/tool-answers.ts";
import { differences } from "./differences.ts";
import type { Masks } from "./masks.ts";
import type { RecordedTool, Recording } from "./recording.ts";
import { type Compare, Shelf } from "./shelf.ts";

/** Not one of the config's patterns, which hide data. */
const CREDENTIAL = /^\[redacted (?!pattern\b)[^\]]+\]$/;

export interface RecordedToolsOptions {
  masks: Masks;
  /** Makes the error for a request that the recording lacks. */
  miss(message: string): Error;
  /** A script may be swept, and an agent that retries then asks again. */
  mayRepeat?: boolean;
}

/** A field that held a credential matches any value or none, since CI has other credentials, or has none. */
function withCredentials(recorded: unknown, current: unknown): unknown {
  if (typeof recorded === "string" && CREDENTIAL.test(recorded)) return recorded;
  if (!isObject(recorded) || !(isObject(current) || current === undefined)) return current;
  const fields = Object.keys(recorded).map((name) => [name, withCredentials(recorded[name], current?.[name])]);
  return { ...current, ...Object.fromEntries(fields) };
}

const hostOf = ({ url }: HttpRequest): string => new URL(url.replace(/(?<=\/\/[^/]*)\/.*/s, "")).hostname;

export const hostsIn = ({ http = [] }: Recording): string[] => [
  ...new Set(http.map(({ request }) => /\/\/([^/]*)/.exec(request.url)?.[1] ?? "")),
];

/** A read or a login that is no longer made may just have been cached. */
const hasEffect = ({ request, response, afterRun }: HttpExchange): boolean =>
  !afterRun &&
  !["GET", "HEAD", "OPTIONS"].includes(request.method) &&
  !/token\\?" ?: ?\\?"\[redacted /i.test(JSON.stringify(response ?? {}));

/** Answers the HTTP that offline would block, and the tools in `replayTools`, from a recording. */
export class RecordedTools {
  readonly #http: Shelf<HttpExchange>;
  readonly #tools: Shelf<RecordedTool>;
  readonly #options: RecordedToolsOptions;

  constructor({ http = [], tools = [] }: Recording, options: RecordedToolsOptions) {
    this.#http = new Shelf(http, options.masks);
    this.#tools = new Shelf(tools, options.masks);
    this.#options = options;
  }

  readonly answerHttp = (request: HttpRequest): HttpExchange => {
    const { masks, miss } = this.#options;
    const compare: Compare<HttpExchange> = (each, found) =>
      differences(each.request, withCredentials(each.request, request), masks, found);
    const exchange = this.#take(this.#http, compare);
    if (exchange) {
      const { response } = exchange;
      const body = response && masks.current({ ...response, base64: undefined });
      return {
        ...exchange,
        request,
        response: response && { ...response, ...body, status: response.status, base64: response.base64 },
      };
    }
    const which = `${request.method} ${request.url}`;
    const sameUrl = this.#http.all.filter((each) => each.request.url === request.url);
    const why = this.#http.miss(compare, sameUrl.length > 0 ? sameUrl : undefined);
    throw miss(why ? `${which} ${why}` : `${which} is not in the recording. ${blockedMessage(hostOf(request))}`);
  };

  readonly answerTool = (name: string, args: unknown): ToolAnswer => {
    const { masks, miss } = this.#options;
    const compare: Compare<RecordedTool> = (each, found) =>
      differences({ name: each.name, args: each.args }, { name, args }, masks, found);
    const answer = this.#take(this.#tools, compare);
    if (answer) return masks.current(answer);
    const why = this.#tools.miss(
      compare,
      this.#tools.all.filter((each) => each.name === name),
    );
    throw miss(`A call of the tool ${name} ${why ?? "is not in the recording, which has no answer of that tool's."}`);
  };

  leftOver(): string | undefined {
    const left = [
      ...[...this.#http.unused].filter(hasEffect).map(({ request }) => `${request.method} ${request.url}`),
      ...[...this.#tools.unused].map(({ name }) => `a call of ${name}`),
    ];
    if (left.length === 0) return undefined;
    return `${plural(left.length, "recorded request")} of its tools ${left.length === 1 ? "was" : "were"} not made, starting with ${left[0]}.`;
  }

  #take<Entry>(shelf: Shelf<Entry>, compare: Compare<Entry>): Entry | undefined {
    return shelf.take(compare) ?? (this.#options.mayRepeat ? shelf.take(compare, shelf.all.toReversed()) : undefined);
  }
}
