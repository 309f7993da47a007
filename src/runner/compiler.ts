import { setFlagsFromString } from "node:v8";

const MANY_JOBS = 200;
/** A shorter batch ends before most of what V8 would optimise has paid for that. */
const LONG_BATCH = 3000;

/**
 * A large batch makes hundreds of small functions hot at once, and Node 20's threads then take more of the cores than they
 * win back. Later releases have other flags. These wait until now, since Node loads more slowly with any set.
 */
export function tuneCompilerFor(jobs: number): void {
  if (jobs < MANY_JOBS || !process.version.startsWith("v20.")) return;
  setFlagsFromString("--no-parallel-scavenge");
  if (jobs < LONG_BATCH) setFlagsFromString("--no-turbo-inlining --interrupt-budget=600000");
}
