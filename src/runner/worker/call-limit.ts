import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../store/usage-error.ts";
import { HarnessFault } from "../../trace/limits.ts";
import type { WorkerSetup } from "../messages.ts";

/**
 * Returns a function that takes one of the run's live calls, or throws when none is left. A call is taken by creating
 * the file with its number, which only one of the run's processes can do, and which needs no word from the parent.
 */
export function callTaker({ scratch, maxCalls }: WorkerSetup): () => void {
  let number = 0;
  return () => {
    while (++number <= maxCalls) {
      try {
        return closeSync(openSync(join(scratch, `call-${number}`), "wx"));
      } catch (error) {
        if (codeOf(error) !== "EEXIST")
          throw new HarnessFault(`Could not count a live call in ${scratch} (${codeOf(error)}).`);
      }
    }
    throw new HarnessFault(
      `The run has made its ${maxCalls} live calls, so this one was not sent. Raise --max-calls to allow more.`,
    );
  };
}
