// What a fault in one of a tool's requests led to, judged against the run without it.
import { digest } from "../base/digests.ts";
import { isObject, objectOf } from "../base/json.ts";
import { mask } from "../modes/replay/masks.ts";
import type { Message } from "../protocol/conversation.ts";
import type { ToolRequest } from "../tap/responder.ts";
import { resolveRefs } from "../trace/pool.ts";
import type { Trace } from "../trace/span.ts";
import { agentSpans, exchangesOf } from "../trace/totals.ts";

export interface SeenRequest extends ToolRequest {
  atMs: number;
  /** Where in the user's code it was made. */
  stack?: string;
  tookEffect?: boolean;
}

/** What came of one request, and of those like it. */
export interface RequestFate {
  /** How often a request to its address took effect, and how often the very same did. One idempotency key counts once. */
  effects: { alike: number; same: number };
  /** How many requests to its address got through, and how many to any. */
  through: { alike: number; all: number };
  /** A digest of what the model was told next, if it was told anything. */
  told?: string;
}

const KEY_HEADER = /idempoten|^(repeatability|paypal)-request-id$/;
const KEY_FIELD = /idempoten|^client_?(request_?)?token$/i;
const NEW_EACH_RUN = [mask.uuid, mask.date].map(({ source }) => new RegExp(source, "gi"));

/** Logging in and asking a GraphQL query change nothing either. */
export function isSafeToRepeat({ method, body }: ToolRequest): boolean {
  const { grant_type: login, query } = objectOf(body);
  return !["POST", "PATCH"].includes(method) || login !== undefined || /^\s*(query\b|\{)/.test(String(query));
}

function idempotencyKey({ headers, query = {}, body }: ToolRequest): unknown {
  const fields = Object.entries({ ...query, ...(isObject(body) ? body : {}) });
  return (Object.entries(headers).find(([name]) => KEY_HEADER.test(name)) ??
    fields.find(([name]) => KEY_FIELD.test(name)))?.[1];
}

const effectsOf = (requests: SeenRequest[]): number =>
  new Set(requests.map((each) => idempotencyKey(each) || each)).size;

/** The new messages of the next call that brings a tool's result, or else of the next call. */
function toldAfter(atMs: number, { spans, pool }: Trace, changing: RegExp[]): string | undefined {
  const sent = new Set<Message>();
  const news = exchangesOf(agentSpans(spans)).flatMap(({ context, startMs }) => {
    const messages = resolveRefs<Message>(pool, context).filter((message) => !sent.has(message));
    for (const message of messages) sent.add(message);
    return startMs > atMs ? [messages] : [];
  });
  const results = news
    .map((messages) => messages.filter(({ role }) => role === "tool"))
    .find(({ length }) => length > 0);
  const told = results ?? news[0]?.filter(({ role }) => role !== "assistant");
  const text = JSON.stringify(told?.map(({ content, is_error }) => [content, is_error]));
  return told?.length
    ? digest([...changing, ...NEW_EACH_RUN].reduce((rest, pattern) => rest.replace(pattern, ""), text))
    : undefined;
}

export function fateOfRequest(request: SeenRequest, all: SeenRequest[], trace: Trace, changing: RegExp[]): RequestFate {
  const through = all.filter(({ tookEffect }) => tookEffect);
  const alike = through.filter(({ method, url }) => method === request.method && url === request.url);
  const contentOf = ({ query, body }: SeenRequest): string => JSON.stringify([query, body]);
  return {
    effects: {
      alike: effectsOf(alike),
      same: effectsOf(alike.filter((each) => contentOf(each) === contentOf(request))),
    },
    through: { alike: alike.length, all: through.length },
    told: toldAfter(request.atMs, trace, changing),
  };
}

export const isRepeated = ({ effects }: RequestFate, usual: RequestFate): boolean =>
  effects.alike > usual.effects.alike || effects.same > usual.effects.same;

/** A request to another address may have made up for it. */
export const isHidden = ({ through, told }: RequestFate, usual: RequestFate): boolean =>
  through.alike < usual.through.alike && through.all < usual.through.all && told !== undefined && told === usual.told;
