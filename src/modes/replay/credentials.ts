// Decides which values a tool may send under replay in place of each redacted credential.
import { isObject } from "../../base/json.ts";
import { field, LOGIN_TOKEN } from "../../secrets/names.ts";
import { placeholdersIn } from "../../secrets/placeholders.ts";
import type { HttpExchange } from "../../trace/tool-answers.ts";
import type { Leeway, Masks } from "./masks.ts";
import type { Recording } from "./recording.ts";

const TOKEN_IN_JSON = new RegExp(String.raw`"${LOGIN_TOKEN}\\?" ?: ?\\?"\[redacted `, "i");
const TOKEN_IN_FORM = new RegExp(String.raw`^(\w+=[^&]*&)*${LOGIN_TOKEN}=\[redacted `, "i");
const WHOLE_PLACEHOLDER = /^\[redacted ([^\],]+)[^\]]*\]$/;

export function isLogin({ response }: HttpExchange): boolean {
  const { json, text = "" } = response ?? {};
  return TOKEN_IN_JSON.test(JSON.stringify(json ?? text)) || TOKEN_IN_FORM.test(text);
}

/** The secrets that a server issued: placeholders that appear in a response before any request has sent them. */
function handedOutIn(exchanges: [asked: unknown, answered: unknown][]): string[] {
  const sent = new Set<string>();
  return exchanges.flatMap(([asked, answered]) => {
    for (const name of placeholdersIn(asked)) sent.add(name);
    return placeholdersIn(answered).filter((name) => !sent.has(name));
  });
}

export class Credentials {
  readonly #recording: Recording;
  readonly #unused: Iterable<HttpExchange>;
  readonly #masks: Masks;
  #handedOut: Set<string> | undefined;

  /** `unused` has the recorded requests that have not been made so far. */
  constructor(recording: Recording, unused: Iterable<HttpExchange>, masks: Masks) {
    this.#masks = masks;
    this.#recording = recording;
    this.#unused = unused;
  }

  /** CI may have other credentials, or none. A secret that a response issued must match, since replay supplies it. */
  readonly leeway = (name: string): Leeway => {
    const source = this.#masks.sourceOf(name);
    if (source.kind === "environment") return "any";
    if (source.kind === "pattern") return "secret";
    if (!this.#isHandedOut(name)) return source.kind !== "place" || field.isCredential(source.field) ? "any" : "secret";
    // If the agent skipped the login, it is reusing the token from another scenario's login.
    const isKept = [...this.#unused].some((each) => isLogin(each) && placeholdersIn(each.response).includes(name));
    return isKept ? "kept" : "same";
  };

  /** The request, with the recorded placeholder copied into each credential field that may have any value. */
  withPlaceholders(exchange: HttpExchange, request: unknown): unknown {
    const visit = (recorded: unknown, current: unknown): unknown => {
      const name = typeof recorded === "string" && WHOLE_PLACEHOLDER.exec(recorded)?.[1];
      if (name && this.leeway(name) === "any")
        return current != null || this.#masks.sourceOf(name).kind === "environment" || isLogin(exchange)
          ? recorded
          : current;
      if (!isObject(recorded) || !(isObject(current) || current === undefined)) return current;
      const fields = Object.keys(recorded).map((key) => [key, visit(recorded[key], current?.[key])]);
      return { ...current, ...Object.fromEntries(fields) };
    };
    return visit(exchange.request, request);
  }

  #isHandedOut(name: string): boolean {
    const { calls, http = [], tools = [] } = this.#recording;
    this.#handedOut ??= new Set([
      ...handedOutIn(calls.map(({ request, response }) => [request, response])),
      ...handedOutIn(http.map(({ request, response }) => [request, response])),
      ...handedOutIn(tools.map(({ args, returned }) => [args, returned])),
    ]);
    return this.#handedOut.has(name);
  }
}
