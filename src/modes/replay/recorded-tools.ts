import { plural } from "../../base/text.ts";
import { blockedMessage } from "../../tap/guard.ts";
import type { HttpExchange, HttpRequest, ToolAnswer } from "../../trace/tool-answers.ts";
import type { Bindings } from "./bindings.ts";
import { Credentials, isLogin } from "./credentials.ts";
import { type Difference, differences } from "./differences.ts";
import type { Masks } from "./masks.ts";
import { type Compare, RecordedEntries } from "./recorded-entries.ts";
import type { RecordedTool, Recording } from "./recording.ts";

interface RecordedToolsOptions {
  masks: Masks;
  /** Makes the error for a request that the recording lacks. */
  miss(message: string): Error;
  /** Lets a recorded answer be used again, since an agent may retry a tool under a sweep. */
  mayRepeat?: boolean;
  /** The chapter's other recordings. A shared login is recorded only in the first scenario that ran. */
  others(): Recording[];
}

const hostOf = ({ url }: HttpRequest): string => new URL(url.replace(/(?<=\/\/[^/]*)\/.*/s, "")).hostname;

export const hostsIn = ({ http = [] }: Recording): string[] => [
  ...new Set(http.map(({ request }) => /\/\/([^/]*)/.exec(request.url)?.[1] ?? "")),
];

/** Whether skipping this request fails replay. A read or a login may be skipped because the agent cached it. */
const hasEffect = (exchange: HttpExchange): boolean =>
  !exchange.afterRun && !["GET", "HEAD", "OPTIONS"].includes(exchange.request.method) && !isLogin(exchange);

/** Answers tools' HTTP requests that would otherwise be blocked, and the tools in `replayTools`, from a recording. */
export class RecordedTools {
  readonly #http: RecordedEntries<HttpExchange>;
  readonly #tools: RecordedEntries<RecordedTool>;
  readonly #credentials: Credentials;
  readonly #options: RecordedToolsOptions;
  #sharedLogins: RecordedEntries<HttpExchange> | undefined;

  constructor(recording: Recording, options: RecordedToolsOptions) {
    const { http = [], tools = [] } = recording;
    this.#http = new RecordedEntries(http, options.masks);
    this.#tools = new RecordedEntries(tools, options.masks);
    this.#credentials = new Credentials(recording, this.#http.unused, options.masks);
    this.#options = options;
  }

  readonly answerHttp = (request: HttpRequest): HttpExchange => {
    const { masks, miss } = this.#options;
    const compare: Compare<HttpExchange> = (each, found) =>
      this.#differences(each.request, this.#credentials.withPlaceholders(each, request), found);
    const exchange = this.#take(this.#http, compare) ?? this.#sharedLogin(compare);
    if (exchange) {
      const { response } = exchange;
      if (!response) return { ...exchange, request };
      const current = masks.current({ ...response, base64: undefined });
      return {
        ...exchange,
        request,
        response: { ...response, ...current, status: response.status, base64: response.base64 },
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
      this.#differences({ name: each.name, args: each.args }, { name, args }, found);
    const answer = this.#take(this.#tools, compare);
    if (answer) return masks.current(answer);
    const sameName = this.#tools.all.filter((each) => each.name === name);
    const why = this.#tools.miss(compare, sameName);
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

  #differences(recorded: unknown, current: unknown, found: Bindings): Iterable<Difference> {
    const { masks } = this.#options;
    masks.noteUnchanged(recorded, current, found);
    const mismatch: Masks["mismatch"] = (was, is) => masks.mismatch(was, is, found, this.#credentials.leeway);
    return differences(recorded, current, { mismatch }, found);
  }

  /** Finds a login in another scenario's recording, unless this scenario recorded its own login at the same URL. */
  #sharedLogin(compare: Compare<HttpExchange>): HttpExchange | undefined {
    const { others, masks } = this.#options;
    const isShared = (exchange: HttpExchange): boolean =>
      isLogin(exchange) && !this.#http.all.some((own) => isLogin(own) && own.request.url === exchange.request.url);
    this.#sharedLogins ??= new RecordedEntries(
      others().flatMap(({ http = [], secrets }) => {
        masks.addSources(secrets);
        return http.filter(isShared);
      }),
      masks,
    );
    return this.#take(this.#sharedLogins, compare);
  }

  #take<Entry>(entries: RecordedEntries<Entry>, compare: Compare<Entry>): Entry | undefined {
    return (
      entries.take(compare) ?? (this.#options.mayRepeat ? entries.take(compare, entries.all.toReversed()) : undefined)
    );
  }
}
