import type { JsonObject } from "../base/json.ts";
import type { ChatRequest } from "./conversation.ts";
import type { Draft, Failure, Quirk, Reading } from "./reply.ts";
import type { StreamEvent } from "./sse.ts";

export type DialectName = "chat" | "responses" | "messages";

/** A request that a provider would answer with a 400. */
export interface Violation {
  rule: string;
  /** Says which message broke the rule, and how. */
  message: string;
}

/** Reads one result's requests. It has a memory because a server may hold the history. */
export interface RequestReader {
  /**
   * The request in Chat Completions shape, with its whole history. It never throws. Other parameters keep their
   * Chat Completions names, and a tool message that the agent marked as an error has `is_error: true`.
   */
  read(body: JsonObject): ChatRequest;
  /** Every rule that the request breaks, the earliest first. */
  violations(body: JsonObject): Violation[];
  remember?(requestBody: JsonObject, replyBody: unknown): void;
}

/** One wire format. Nothing outside a dialect's folder knows its shapes. */
export interface Dialect {
  name: DialectName;
  label: string;
  /** The end of its URL, after a provider's base URL. */
  path: string;
  /** Tells its requests from those of an unrelated API with the same path. */
  recognises(body: JsonObject): boolean;
  /** Names a form of its requests whose reply holds calls that are not read, and what to use instead. */
  unread?(body: JsonObject): { form: string; instead: string } | undefined;
  /** The headers that carry a key. */
  credentials(key: string): Record<string, string>;
  /** Top-level request fields that the model never sees, and replay ignores. */
  unseen: string[];
  /** The names of its rules, each of which the config can switch off. */
  rules: string[];
  /** The quirks that its writers honour. */
  quirks: Quirk[];
  createReader(): RequestReader;
  readReply(body: unknown): Reading;
  /** Puts a stream together into the body that the plain reply would have had. */
  assemble(events: StreamEvent[]): { body: unknown; failure?: Failure };
  /** Whether the event carries generated text, reasoning or part of a call. */
  hasToken(event: StreamEvent): boolean;
  writeReply(draft: Draft): unknown;
  writeStream(draft: Draft, requestBody: JsonObject): StreamEvent[];
  writeError(status: number, message: string): unknown;
  /** The event by which a stream reports a server error after its 200. */
  writeStreamError(message: string): StreamEvent;
}

/** A dialect's rules by name. Each says what is wrong with a request, or nothing. */
export type RuleTable<Subject> = Record<string, (subject: Subject) => string | false | undefined>;

export function brokenRules<Subject>(rules: RuleTable<Subject>, subject: Subject): Violation[] {
  return Object.entries(rules).flatMap(([rule, check]) => {
    const message = check(subject);
    return message ? [{ rule, message }] : [];
  });
}

/** The first problem among parts of a request, after the place of the part that has it. */
export function firstProblem<Part extends { place: string }>(
  parts: Part[],
  problemOf: (part: Part, at: number) => string | false | undefined,
): string | undefined {
  for (const [at, part] of parts.entries()) {
    const problem = problemOf(part, at);
    if (problem) return `${part.place} ${problem}`;
  }
  return undefined;
}

/** Returns a test that is true for a value it has been given before. */
export function repeatDetector(): (value: unknown) => boolean {
  const seen = new Set<unknown>();
  return (value) => seen.size === seen.add(value).size;
}
