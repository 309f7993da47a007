// Requests and responses as they went over the wire: a HAR, or one of our recordings.
import { isObject, type JsonObject, objectOf, objectsOf, parseJson, stringOf } from "../../base/json.ts";
import { plural } from "../../base/text.ts";
import type { Dialect, RequestReader } from "../../protocol/dialect.ts";
import { DIALECTS, type Endpoint, endpointOf, otherFormat, received } from "../../protocol/dialects.ts";
import type { WireRequest } from "../../protocol/request.ts";
import { BodyCollector, type ResponseBody, readResponse } from "../../protocol/response-body.ts";
import { readRecording } from "../../results/recordings.ts";
import { type Secret, secretsInBody, secretsInHeaders, secretsInUrl } from "../../secrets/find.ts";
import type { Log, ModelCall } from "../log.ts";
import { parseLogged } from "../shapes/long-integers.ts";
import { NO_ADDRESS } from "../shapes/messages.ts";

interface Exchange extends Endpoint {
  request: WireRequest;
  response?: ResponseBody & { status: number };
}

function readExchanges(exchanges: Exchange[]): Pick<Log, "calls" | "notes"> {
  const readers = new Map<Dialect, RequestReader>();
  const calls: ModelCall[] = [];
  /** The calls whose replies come later, by the ids that fetch them. */
  const waiting = new Map<string, { call: ModelCall; body: JsonObject }>();
  for (const { dialect, service, request, response } of exchanges) {
    const reader = readers.get(dialect) ?? dialect.createReader();
    readers.set(dialect, reader);
    if (service && !service.replyId) continue;
    const { reply, failure, pending, body } = readResponse(dialect, response?.status ?? 0, response ?? {});
    let asked = waiting.get(stringOf(objectOf(body).id));
    if (!service) {
      const { model, messages, tools = [] } = reader.read(received(dialect, request));
      asked = { call: { trace: "", model: model || undefined, messages, tools }, body: request.body };
      calls.push(asked.call);
    }
    if (asked && pending) waiting.set(pending, asked);
    if (!asked || !reply || failure) continue;
    asked.call.reply = reply;
    reader.remember?.(asked.body, body);
  }
  const failed = calls.filter(({ reply }) => !reply).length;
  const note = `The script leaves out ${plural(failed, "model call")} that failed or had no reply in the log.`;
  return { calls, notes: failed > 0 ? [note] : [] };
}

const pairsOf = (list: unknown): [string, string][] =>
  objectsOf(list).map(({ name, value }) => [stringOf(name).toLowerCase(), stringOf(value)]);

function bytesOf(content: unknown): Buffer {
  const { text, encoding } = objectOf(content);
  return Buffer.from(stringOf(text), encoding === "base64" ? "base64" : "utf8");
}

function readEntry(entry: JsonObject): Exchange[] {
  const [request, response] = [objectOf(entry.request), objectOf(entry.response)];
  if (!URL.canParse(stringOf(request.url))) return [];
  const url = new URL(stringOf(request.url));
  const route = endpointOf(stringOf(request.method).toUpperCase(), url.pathname.replace(/\/$/, ""));
  if (!route) return [];
  const body = route.service ? {} : parseLogged(bytesOf(request.postData).toString());
  if (!isObject(body) || !(route.service || (route.dialect.recognises?.(body) ?? true))) return [];
  const collector = new BodyCollector(route.dialect.framing);
  collector.add(bytesOf(response.content), 0);
  return [
    {
      ...route,
      request: { url, headers: Object.fromEntries(pairsOf(request.headers)), body },
      response: { status: Number(response.status), ...collector.finish() },
    },
  ];
}

/** Every entry counts, since a tool's own request has the key that its result may repeat. */
function secretsInEntry({ request, response }: JsonObject): Secret[] {
  const headers = [objectOf(request), objectOf(response)].flatMap((side) => [
    ...pairsOf(side.headers).map(([name, value]) =>
      name === "set-cookie" ? { cookie: value.split(";")[0] ?? "" } : { [name]: value },
    ),
    ...pairsOf(side.cookies).map(([name, value]) => ({ cookie: `${name}=${value}` })),
  ]);
  return [...headers.flatMap(secretsInHeaders), ...secretsInUrl(stringOf(objectOf(request).url))];
}

function whyNoneIn(entries: JsonObject[], exchanges: Exchange[]): string {
  if (exchanges.some(({ service }) => !service))
    return "has model calls, but none with the content of a reply: they failed, or the HAR was saved without bodies. Save it with content.";
  const other = entries
    .map(({ request }) => objectOf(request))
    .map(({ url, postData }) =>
      otherFormat(stringOf(url).replace(/\?.*/s, ""), objectOf(parseJson(bytesOf(postData).toString()))),
    )
    .find(Boolean);
  if (other)
    return `has calls in ${other} format, which agentlab does not read. Import a trace or the messages of the run.`;
  return `has ${plural(entries.length, "request")}, and no model call with content among them. Capture the process that calls the model, with request bodies.`;
}

export function readHar(given: JsonObject[]): Log {
  const startOf = (entry: JsonObject): number => Date.parse(stringOf(entry.startedDateTime));
  const entries = given.toSorted((a, b) => startOf(a) - startOf(b) || 0);
  const exchanges = entries.flatMap(readEntry);
  return {
    ...readExchanges(exchanges),
    secrets: [...entries.flatMap(secretsInEntry), ...exchanges.flatMap(({ request }) => secretsInBody(request.body))],
    whyEmpty: whyNoneIn(entries, exchanges),
  };
}

export function readOwnRecording(file: string): Log {
  const exchanges = readRecording(file).calls.flatMap((call): Exchange[] => {
    const dialect = DIALECTS.find(({ name }) => name === call.dialect);
    const service = dialect?.services.find(({ name }) => name === call.service);
    // A judge's calls, and a played user's, are not the agent's.
    if (!dialect || ("actor" in call && call.actor) || (call.service && !service)) return [];
    return [
      { dialect, service, request: { url: NO_ADDRESS, headers: {}, body: call.request }, response: call.response },
    ];
  });
  return {
    ...readExchanges(exchanges),
    whyEmpty: "has no model call of the agent's with content in its reply. Record the scenario again with --record.",
  };
}
