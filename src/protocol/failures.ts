import { isObject, objectOf, stringOf } from "../base/json.ts";
import type { Failure } from "./reply.ts";

/** Far more than is shown, because a failure's message is shortened later, after it has been redacted. */
const MOST_READ = 20_000;

/** The start of a body, for a failure's message. */
export const startOf = (body: unknown): string =>
  (typeof body === "string" ? body : String(JSON.stringify(body))).slice(0, MOST_READ).trim();

function errorText(body: unknown): string {
  if (Array.isArray(body)) return errorText(body[0]);
  if (typeof body === "string") {
    const start = body.slice(0, 100_000);
    if (!start.trimStart().startsWith("<")) return start;
    return start.replace(/<(script|style)\b.*?<\/\1>/gis, " ").replace(/<[^<>]*>/g, " ");
  }
  if (!isObject(body)) return "";
  const words = errorText(body.error) || errorText(body.message) || errorText(body.detail) || stringOf(body.msg);
  const upstream = stringOf(objectOf(body.metadata).raw);
  return `${words} ${upstream}`.trim() || JSON.stringify(body);
}

const readable = (body: unknown): string => startOf(errorText(body)).replace(/\s+/g, " ");

/** A message with the status and the provider's words, from JSON, HTML, text or nothing. */
export function httpFailure(status: number, body: unknown): Failure {
  const { code, type } = objectOf(objectOf(body).error);
  const message = `HTTP ${status}: ${readable(body) || "the body was empty"}`;
  // OpenAI answers 429, as for a rate limit, when an account has no credit left.
  return { status, message, ...([code, type].includes("insufficient_quota") && { final: true }) };
}

const STATUS_OF_TYPE = new Map([
  ["invalid_request_error", 400],
  ["authentication_error", 401],
  ["insufficient_quota", 402],
  ["permission_error", 403],
  ["not_found_error", 404],
]);

/** The error in a body or an event: its `error` field, or the whole value if it has `object: "error"`. */
export function errorIn(value: unknown): unknown {
  const { error, object } = objectOf(value);
  return error || (object === "error" ? value : undefined);
}

/** Makes a failure from an error that arrived in a 200 response. */
export function embeddedFailure(error: unknown): Failure {
  const { code, status, type } = objectOf(error);
  const codes = [code, status, STATUS_OF_TYPE.get(stringOf(code)), STATUS_OF_TYPE.get(stringOf(type))].map(Number);
  return {
    status: codes.find((value) => value >= 400 && value < 600),
    message: `The provider sent an error inside a 200: ${readable(error)}`,
  };
}

/** A stream's events, joined into the body of a plain reply. */
export type Assembled = { body: unknown; failure?: Failure };

/** For a stream that stopped without an error. `how` completes the sentence "The stream ended ...". */
export function endedEarly(body: unknown, how: string): Assembled {
  return { body, failure: { message: `The stream ended ${how}.`, unfinished: true } };
}

export const MAX_ATTEMPTS = 3;
export const LONGEST_WAIT_MS = 60_000;

/** A failure with no status is a lost connection or a broken 200, and worth another attempt. */
export function isRetryable({ status, final }: Pick<Failure, "status" | "final">, headers?: Headers): boolean {
  const told = headers?.get("x-should-retry");
  if (final || told) return !final && told === "true";
  return status === undefined || status >= 500 || [408, 409, 429].includes(status);
}

/** How long to wait after a failed attempt: what the provider asked for, or else a doubling pause. */
export function waitMs(attempt: number, headers: Headers | undefined, nowMs: number): number {
  const after = headers?.get("retry-after") ?? "";
  const asked = [
    Number.parseFloat(headers?.get("retry-after-ms") ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - nowMs,
  ].find((ms) => !Number.isNaN(ms));
  return Math.max(0, asked ?? 500 * 2 ** (attempt - 1));
}
