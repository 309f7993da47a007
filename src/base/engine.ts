import { setFlagsFromString } from "node:v8";

/** By default, V8 lets the garbage of finished scenarios grow to several times what is in use. */
const SMALLER_HEAP = ["--heap-growing-percent=100"];
/** In Node 20, V8's optimising compiler takes a third of a short run's processor time. Later versions gain nothing here. */
const CHEAPER_COMPILING = [
  "--max-inlined-bytecode-size-cumulative=100",
  "--no-turbo-inline-array-builtins",
  "--no-turbo-loop-peeling",
];

/** Sets V8's flags for a run. Call it after the imports, because Node cannot use cached code once any flag has changed. */
export function tuneEngine(): void {
  const flags = process.versions.node.startsWith("20.") ? [...SMALLER_HEAP, ...CHEAPER_COMPILING] : SMALLER_HEAP;
  for (const flag of flags) setFlagsFromString(flag);
}
