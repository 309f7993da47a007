import type { Exchange, TimedEvent } from "../../src/view/index.ts";
import {
  abridged,
  exactJson,
  milliseconds,
  oneLine,
  plural,
  resolveBody,
  sharedStart,
  writeEvent,
} from "../../src/view/index.ts";
import { chunksOf, textBlock, textBox } from "./blocks.ts";
import { copyButton } from "./copy.ts";
import { curlFor, type Request } from "./curl.ts";
import { type Content, element, table, tableRow } from "./dom.ts";
import type { Part } from "./part.ts";
import { type Call, credentialsOf } from "./stored.ts";

type Headers = Record<string, string | null>;

// An exchange's `headers` is the pool index of such a record.
const headersAt = (pool: unknown[], index: number): Headers => (pool[index] ?? {}) as Headers;

function facts(entries: [label: string, value: string | false | undefined][]): HTMLElement {
  const pairs = entries.flatMap(([label, value]) =>
    value ? [element("dt", "", [label]), element("dd", "", [oneLine(value)])] : [],
  );
  return element("dl", "wire", pairs);
}

function headersFold(headers: Headers): HTMLElement {
  const rows = Object.entries(headers).map(([name, value]) =>
    tableRow("", [[oneLine(name)], [value === null ? element("i", "measures", ["not recorded"]) : oneLine(value)]]),
  );
  return element("details", "headers", [
    element("summary", "", [`headers (${rows.length})`]),
    table(["name", "value"], rows),
  ]);
}

/** How many items at the start of one of a request's lists the previous request had too. */
function resentIn(field: string, { body }: Exchange, previous: Exchange | undefined): number {
  const [now, before] = [body[field], previous?.body[field]];
  return now && before && "list" in now && "list" in before ? sharedStart(before.list, now.list) : 0;
}

/** The request without what it resends. */
function newIn(attempt: Exchange, previous: Exchange | undefined, pool: unknown[]): object {
  const fields = Object.entries(resolveBody(pool, attempt.body)).map(([name, value]) => [
    name,
    Array.isArray(value) ? value.slice(resentIn(name, attempt, previous)) : value,
  ]);
  return Object.fromEntries(fields);
}

/** In a body that is indented by two spaces, the last line of each item of a list at the top level. */
const ITEM_END = /^ {4}(?![{[]$)\S[^\n]*\n/gm;

/** The indented request body. A search skips the items that the previous request also sent. */
function requestBlock(json: string, attempt: Exchange, previous: Exchange | undefined): HTMLElement {
  const chunks: HTMLElement[][] = [];
  let done = 0;
  for (const field of Object.keys(attempt.body)) {
    const [count, head] = [resentIn(field, attempt, previous), `\n  ${JSON.stringify(field)}: [\n`];
    if (count === 0) continue;
    const start = json.indexOf(head) + head.length;
    ITEM_END.lastIndex = start;
    for (let item = 0; item < count; item++) ITEM_END.exec(json);
    chunks.push(chunksOf(json.slice(done, start)), chunksOf(json.slice(start, ITEM_END.lastIndex), "unsearched"));
    done = ITEM_END.lastIndex;
  }
  return textBox([...chunks.flat(), ...chunksOf(json.slice(done))], true);
}

function requestPart({ pool, mode, previous }: Call, attempt: Exchange, number: number, several: boolean): Part {
  const { method, url, sent, defaulted } = attempt;
  const headers = headersAt(pool, attempt.headers);
  const body = (indent?: number): string => exactJson(resolveBody(pool, attempt.body), attempt.numbers, indent);
  const request = (): Request => ({ method, url, headers, credentials: credentialsOf(attempt), body: body() });
  return {
    name: `request ${number}`,
    head: "wire request",
    fields: [
      ["measures", several && `· attempt ${number}`],
      ["measures", `· ${oneLine(`${method} ${url}`)}`],
      ["remark", !sent && `· not sent: ${mode === "mock" ? "the mock" : "the recording"} answered`],
    ],
    body: (onlyNew) => [
      facts([
        ["attempt", String(number)],
        ["method", method],
        ["url", url],
        [`defaulted (${defaulted.length})`, defaulted.join(", ")],
      ]),
      headersFold(headers),
      element("p", "actions", [
        copyButton("copy body", () => [body(2), "the body"]),
        ...(url ? [copyButton("copy as curl", () => curlFor(request()))] : []),
      ]),
      onlyNew
        ? exactJson(newIn(attempt, previous, pool), attempt.numbers, 2)
        : requestBlock(body(2), attempt, previous),
    ],
  };
}

const dataText = ({ data, numbers }: TimedEvent): string =>
  typeof data === "string" ? data : exactJson(data, numbers);

function eventsTable(events: TimedEvent[]): HTMLElement {
  const rows = events.map((each) =>
    tableRow("", [
      [`+${milliseconds(each.atMs)}`],
      [textBlock(`${each.event ? `${each.event} ` : ""}${dataText(each)}`)],
    ]),
  );
  const box = element("div", "long", [table(["at", "event"], rows)]);
  box.tabIndex = 0;
  return box;
}

function responseBody({ pool }: Call, { response, failure }: Exchange): Content[] {
  if (!response) return [textBlock(failure?.message ?? "The result ended before a response came.")];
  const { status, json, numbers, text = "", events } = response;
  const body = events?.map(writeEvent).join("") ?? (json === undefined ? text : exactJson(json, numbers, 2));
  return [
    facts([["status", String(status)]]),
    headersFold(headersAt(pool, response.headers)),
    element("p", "actions", [copyButton("copy body", () => [body, "the body"])]),
    events ? eventsTable(events) : textBlock(body),
  ];
}

function responsePart(call: Call, attempt: Exchange, number: number): Part {
  const { response, failure, recorded, refusedBy, fault, sent } = attempt;
  const { providerMs, firstTokenMs } = recorded ?? attempt;
  return {
    name: `response ${number}`,
    head: "wire response",
    fields: [
      ["measures", `· ${response?.status ?? "none"}`],
      [
        "measures",
        (sent || !!recorded) &&
          providerMs !== undefined &&
          `· ${recorded ? "recorded " : ""}${milliseconds(providerMs)}`,
      ],
      ["measures", response?.events && `· ${plural(response.events.length, "event")}`],
      ["measures", firstTokenMs !== undefined && `· first token ${milliseconds(firstTokenMs)}`],
      ["measures", attempt.pending && "· not ready yet"],
      ["warning", fault && `· fault: ${fault}`],
      ["warning", refusedBy && `· refused by the rule ${refusedBy}`],
      ["error", failure && `· ${abridged(failure.message)}`],
    ],
    body: () => responseBody(call, attempt),
  };
}

/** Each attempt's request and response. */
export const wireParts = (call: Call): Part[] =>
  call.attempts.flatMap((attempt, index) => [
    requestPart(call, attempt, index + 1, call.attempts.length > 1),
    responsePart(call, attempt, index + 1),
  ]);
