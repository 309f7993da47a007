import type { Recording } from "../modes/replay/recording.ts";
import type { ResponseBody } from "../protocol/response-body.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { replaceAcrossEvents } from "../secrets/replace.ts";
import type { Exchange } from "../trace/span.ts";
import type { HttpExchange } from "../trace/tool-answers.ts";
import { exchangesOf } from "../trace/totals.ts";
import type { Result } from "./result.ts";

/** Redacts one of agentlab's own records in place. It skips numbers, which agentlab wrote, and the fields in `own`. */
export function redactRecord<Fields extends object>(redactor: Redactor, record: Fields, own: string[] = []): Fields {
  // The cast is safe: redaction changes the type only of numbers, and those are skipped.
  const fields = record as Record<string, unknown>;
  for (const name of Object.keys(fields)) {
    const value = fields[name];
    if (value && typeof value !== "number" && !own.includes(name)) fields[name] = redactor.value(value);
  }
  return record;
}

function redactExchange(redactor: Redactor, exchange: Exchange): void {
  const { body, response, reply, failure } = exchange;
  const nested = ["body", "context", "tools", "response", "reply", "usage", "failure", "recorded"];
  redactRecord(redactor, exchange, ["dialect", "service", "method", "defaulted", "fault", ...nested]);
  for (const [name, held] of Object.entries(body)) if ("value" in held) held.value = redactor.value(held.value, name);
  if (reply) redactRecord(redactor, reply, ["finish"]);
  if (failure) redactRecord(redactor, failure);
  if (response) redactReply(redactor, response);
}

function redactReply(redactor: Redactor, response: ResponseBody): void {
  redactRecord(redactor, response, ["events"]);
  if (!response.events) return;
  // Some providers give a call's index in only some of its events, so both groupings are searched.
  const apart = replaceAcrossEvents(response.events, redactor.find);
  response.events = replaceAcrossEvents(apart, redactor.find, { byIndex: false });
  for (const event of response.events) redactRecord(redactor, event);
}

function redactHttp(redactor: Redactor, exchange: HttpExchange): void {
  const { response } = exchange;
  redactRecord(redactor, exchange, ["response", "order"]);
  if (response) redactRecord(redactor, response, ["base64"]);
  if (!response?.base64) return;
  // The bytes are searched as text, because the base64 of a secret depends on the offset at which it starts.
  const text = Buffer.from(response.base64, "base64").toString("latin1");
  response.base64 = Buffer.from(redactor.text(text), "latin1").toString("base64");
}

/** Redacts a recording's requests and answers in place. */
export function redactRecording(redactor: Redactor, recording: Recording): Recording {
  const { calls, http = [], tools = [] } = recording;
  for (const { request, response } of calls) {
    redactRecord(redactor, request);
    if (response) redactReply(redactor, response);
  }
  for (const exchange of http) redactHttp(redactor, exchange);
  for (const tool of tools) redactRecord(redactor, tool, ["order"]);
  return recording;
}

/** Redacts a result in place, including a secret that a stream spreads over several events. */
export function redactResult(redactor: Redactor, result: Result): Result {
  const { summary, trace } = result;
  const nested = ["checks", "faultOutcome", "totals", "paid", "recording", "files", "covered", "tools"];
  redactRecord(redactor, summary, ["chapter", "mode", "fault", "status", "startedAt", ...nested]);
  for (const check of summary.checks) redactRecord(redactor, check, ["status"]);
  for (const step of summary.covered ?? []) redactRecord(redactor, step, ["faults"]);
  if (summary.tools) redactRecord(redactor, summary.tools);
  if (summary.faultOutcome) redactRecord(redactor, summary.faultOutcome, ["mark", "harm"]);
  redactor.value(trace.pool);
  trace.output = redactor.text(trace.output);
  for (const span of trace.spans) {
    redactRecord(redactor, span, ["kind", "outcome", "attempts", "notes", "args", "answeredBy", "fault", "exchange"]);
    if (span.kind === "http" && span.exchange) redactHttp(redactor, span.exchange);
    if (span.kind === "tool") span.args = redactor.value(span.args);
    for (const note of span.notes ?? [])
      Object.assign(note, { name: redactor.text(note.name), data: redactor.value(note.data) });
  }
  for (const exchange of exchangesOf(trace.spans)) redactExchange(redactor, exchange);
  if (result.before) redactResult(redactor, result.before);
  return result;
}
