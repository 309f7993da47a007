import type { Violation } from "./dialect.ts";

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
