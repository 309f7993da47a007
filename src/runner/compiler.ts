import { setFlagsFromString } from "node:v8";

const MANY_JOBS = 200;

/**
 * A large batch makes hundreds of small functions hot at once. V8's threads then take more of the cores to compile each
 * with all its callees than that ever wins back. The flag waits until now, since Node loads more slowly with any set.
 */
export function tuneCompilerFor(jobs: number): void {
  if (jobs >= MANY_JOBS) setFlagsFromString("--no-turbo-inlining");
}
