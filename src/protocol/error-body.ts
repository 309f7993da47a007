import { isObject, objectOf, stringOf } from "./json.ts";
import type { Failure } from "./reply.ts";

const MAX_LENGTH = 500;

/** Shortens at a space, so that no secret is cut in two and missed by redaction. */
export function shorten(text: string, length: number = MAX_LENGTH): string {
  if (text.length <= length) return text;
  return `${text.slice(0, Math.max(0, text.lastIndexOf(" ", length)))} ... (${text.length} characters in all)`.trim();
}

function wordsOf(body: unknown): string {
  if (Array.isArray(body)) return wordsOf(body[0]);
  if (typeof body === "string") {
    const start = body.slice(0, 100_000);
    if (!start.trimStart().startsWith("<")) return start;
    return start.replace(/<(script|style)\b.*?<\/\1>/gis, " ").replace(/<[^<>]*>/g, " ");
  }
  if (!isObject(body)) return "";
  const words = wordsOf(body.error) || wordsOf(body.message) || wordsOf(body.detail) || stringOf(body.msg);
  const upstream = stringOf(objectOf(body.metadata).raw);
  return `${words} ${upstream}`.trim() || JSON.stringify(body);
}

const readable = (body: unknown): string => shorten(wordsOf(body).replace(/\s+/g, " ").trim());

/** A short message with the status and the provider's words, from JSON, HTML, text or nothing. */
export function httpFailure(status: number, body: unknown): Failure {
  return { status, message: `HTTP ${status}: ${readable(body) || "the body was empty"}` };
}

const STATUS_OF_TYPE = new Map([
  ["invalid_request_error", 400],
  ["authentication_error", 401],
  ["insufficient_quota", 402],
  ["permission_error", 403],
  ["not_found_error", 404],
]);

/** The error in a body or an event: under `error`, or the whole object if it calls itself one. */
export function errorIn(value: unknown): unknown {
  const { error, object } = objectOf(value);
  return error || (object === "error" ? value : undefined);
}

/** The failure that an error inside a 200 stands for. */
export function embeddedFailure(error: unknown): Failure {
  const { code, status, type } = objectOf(error);
  const codes = [code, status, STATUS_OF_TYPE.get(stringOf(type))].map(Number);
  return {
    status: codes.find((value) => value >= 400 && value < 600),
    message: `The provider sent an error inside a 200: ${readable(error)}`,
  };
}
