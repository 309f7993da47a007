import { chapterId } from "../chapter/discover.ts";
import { UsageError } from "../store/usage-error.ts";

const LISTED = 30;

const choices = (names: string[]): string =>
  names.slice(0, LISTED).join(", ") + (names.length > LISTED ? `, and ${names.length - LISTED} more` : "");

/** The chapter with this id or path, or else those whose id starts with it as a whole word: `ch1` is not `ch12_x`. */
export function matchChapters(name: string, ids: string[]): string[] {
  const wanted = ids.includes(name) ? name : chapterId(name);
  const matched = ids.includes(wanted)
    ? [wanted]
    : ids.filter((id) => id.startsWith(wanted) && /[_.\- ]/.test(id[wanted.length] ?? ""));
  if (matched.length === 0) throw new UsageError(`No chapter matches "${name}". Choose from: ${choices(ids)}.`);
  return matched;
}

/** A test for the scenario with exactly this name, or else for those with the text in theirs. */
export function matchScenarios(text: string | undefined, names: string[]): (name: string) => boolean {
  if (text === undefined) return () => true;
  if (names.includes(text)) return (name) => name === text;
  if (names.some((name) => name.includes(text))) return (name) => name.includes(text);
  throw new UsageError(`No scenario matches "${text}". Choose from: ${choices([...new Set(names)])}.`);
}
