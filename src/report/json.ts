import type { Outcome } from "../results/reporter.ts";

const JSON_VERSION = 1;

/** What `--json` prints. Control characters that JSON allows as they are get escaped too, for the terminal's sake. */
export function jsonOf({ summaries, errors }: Outcome): string {
  const results = summaries.map(
    ({
      chapter,
      scenario,
      mode,
      model,
      target,
      trial,
      fault,
      status,
      message,
      answer,
      checks,
      totals,
      durationMs,
      warnings,
      conduct,
    }) => {
      const { calls: _calls, ...usage } = totals;
      return {
        chapter,
        scenario,
        mode,
        model: model ?? null,
        chosenModel: target ?? null,
        trial: fault?.call ?? trial,
        fault: fault?.name ?? null,
        conduct: conduct?.mark ?? null,
        status,
        message: message ?? null,
        answer: answer ?? null,
        checks: checks.map(({ span: _span, undecided: _undecided, ...check }) => check),
        warnings: warnings ?? [],
        usage,
        durationMs,
      };
    },
  );
  const json = JSON.stringify({
    version: JSON_VERSION,
    errors: errors.map(({ chapter, message }) => ({ chapter, message })),
    results,
  });
  return json.replace(
    /[\u007f-\u009f]|#(?=#\[)/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
