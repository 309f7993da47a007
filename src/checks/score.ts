import { messageOf } from "../base/errors.ts";
import { type Check, checkResult, createCheck, needs, undecided } from "./check-type.ts";
import type { Evidence } from "./evidence.ts";
import { quoted } from "./quote.ts";
import { isPlain } from "./subset.ts";

/** A number from 0 to 1 for the result, whose mean a chapter's `threshold` can gate. It fails only below `min`. */
export function score<Value = unknown>(
  name: string,
  measure: (evidence: Evidence<Value>) => number | Promise<number>,
  options: { min?: number } = {},
  ...rest: never[]
): Check {
  const isName = typeof name === "string" && name.trim() !== "" && name !== "passed";
  needs("check.score", isName && typeof measure === "function", 'a name other than "passed", and then a function');
  const { min = 0, ...others } = { ...options };
  needs(
    "check.score",
    isPlain(options) && isFraction(min) && Object.keys(others).length + rest.length === 0,
    "options such as { min: 0.5 }, from 0 to 1",
  );
  const expected = `a number from ${min} to 1`;
  return createCheck(min > 0 ? `${name} is at least ${min}` : name, async (evidence) => {
    try {
      // `Value` is the caller's own claim about what `run` returns.
      const value: unknown = await measure(evidence as Evidence<Value>);
      if (isFraction(value)) return { ...checkResult(value >= min, expected, String(value)), name, score: value };
      return undecided(expected, `${typeof value === "number" ? value : quoted(value)}, which is no score`);
    } catch (error) {
      // The result is undecided, because counting it as 0 or leaving it out would bias the mean.
      return undecided(expected, `it threw: ${messageOf(error)}`);
    }
  });
}

const isFraction = (value: unknown): value is number => typeof value === "number" && value >= 0 && value <= 1;
