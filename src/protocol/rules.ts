// Building blocks for each dialect's rules. A rule that refuses a valid request is worse than a missing rule.
import { isObject, type JsonObject, objectOf, objectsOf, stringOf } from "../base/json.ts";
import type { Received } from "./request.ts";

export type Problem = string | false | undefined;

/** One reason for which a provider refuses a request. Rules may share a name, and `rulesOff` turns them all off. */
export interface Rule<Subject> {
  name: string;
  /** Where the refusal is specified or reported. */
  source: string;
  /** Limits the rule to some providers or models. Without `only`, the rule applies to every request. */
  only?(request: Received): boolean;
  /** Defaults to 400. */
  status?: number;
  problem(subject: Subject): Problem;
}

export interface Violation {
  rule: string;
  status: number;
  /** Says which message broke the rule, and how. */
  message: string;
}

export const at =
  (...providers: string[]) =>
  ({ provider = "" }: Received): boolean =>
    providers.includes(provider);

/** For a rule that some providers are known to have. A server that is not known may be any of them. */
export const atOrUnknown =
  (...providers: string[]) =>
  ({ provider }: Received): boolean =>
    !provider || providers.includes(provider);

export const notAt =
  (...providers: string[]) =>
  ({ provider = "" }: Received): boolean =>
    !providers.includes(provider);

export const atOpenAi: (request: Received) => boolean = at("openai", "azure");

export function brokenRules<Subject extends Received>(rules: Rule<Subject>[], subject: Subject): Violation[] {
  const violations: Violation[] = [];
  for (const { name, only, status = 400, problem } of rules) {
    const message = (only?.(subject) ?? true) && problem(subject);
    if (message) violations.push({ rule: name, status, message });
  }
  return violations;
}

/** A part of a request, and its place for error messages, such as `messages[2]`. */
export interface Part {
  value: JsonObject;
  place: string;
}

export const partsOf = (values: unknown, list: string): Part[] =>
  objectsOf(values).map((value, index) => ({ value, place: `${list}[${index}]` }));

/** The first problem that any part has, prefixed with that part's place: "messages[2] has no content". */
export function firstProblem<Placed extends { place: string }>(
  parts: Placed[],
  problemOf: (part: Placed, index: number) => Problem,
): string | undefined {
  for (const [index, part] of parts.entries()) {
    const problem = problemOf(part, index);
    if (problem) return `${part.place} ${problem}`;
  }
  return undefined;
}

/** Returns a test that is true for a value it has been given before. */
export function repeatDetector(): (value: unknown) => boolean {
  const seen = new Set<unknown>();
  return (value) => seen.size === seen.add(value).size;
}

/** `allowed` must be anchored with `^` and `$`. The message quotes it without them. */
export const toolNameProblem = (name: unknown, allowed: RegExp): Problem =>
  !allowed.test(stringOf(name)) && `names the tool "${name}", which is outside ${allowed.source.slice(1, -1)}`;

export function duplicateTool(tools: Part[]): Problem {
  const isRepeat = repeatDetector();
  return firstProblem(tools, ({ value: { name } }) => isRepeat(name) && `declares "${name}" a second time`);
}

/** For the dialects in which a call's arguments are an object under `input`. */
export const inputProblem = ({ value }: Part): Problem =>
  !isObject(value.input) && `calls ${value.name} with an input that is not an object`;

export const outOfRange = (body: JsonObject, name: string, most: number): Problem =>
  typeof body[name] === "number" && (body[name] < 0 || body[name] > most) && `${name} is outside 0 to ${most}`;

/** Content must be a string or a list of typed parts. Anything else is data that the agent forgot to stringify. */
export function contentProblem(content: unknown): Problem {
  if (content == null || typeof content === "string") return false;
  if (!Array.isArray(content))
    return "has content that is neither a string nor a list of parts; pass it through JSON.stringify";
  return (
    content.some((part) => !objectOf(part).type) &&
    "has a list whose items are not typed parts; pass it through JSON.stringify"
  );
}

/** A JSON Schema and every schema nested in it. */
export function schemasIn(schema: unknown, place: string): Part[] {
  if (!isObject(schema)) return [];
  const named = ["properties", "$defs", "definitions"].flatMap((key) =>
    Object.entries(objectOf(schema[key])).flatMap(([name, inner]) => schemasIn(inner, `${place}.${key}.${name}`)),
  );
  const listed = ["items", "anyOf", "oneOf", "allOf"].flatMap((key) =>
    [schema[key]].flat().flatMap((inner) => schemasIn(inner, `${place}.${key}`)),
  );
  return [{ value: schema, place }, ...named, ...listed];
}

export const hasType = ({ type }: JsonObject, wanted: string): boolean => [type].flat().includes(wanted);

export function unionAtTop(schema: JsonObject, alsoRefused: string[] = []): Problem {
  const keyword = ["anyOf", "oneOf", "allOf", ...alsoRefused].find((name) => name in schema);
  return keyword && `has ${keyword} at the top of its schema; put it inside a property`;
}
