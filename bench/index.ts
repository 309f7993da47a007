// `npm run bench` runs every part; `npm run bench -- throughput live` runs some.

import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { diff, importing, init, merge, trace, underVitest } from "./commands.ts";
import { comparison } from "./comparison.ts";
import { gateway } from "./gateway.ts";
import { installSize } from "./install-size.ts";
import { live } from "./live.ts";
import { pages } from "./pages.ts";
import { Projects } from "./projects.ts";
import { recordings } from "./recordings.ts";
import { bytes, history, largeAgent, memory, startUp, throughput } from "./speed.ts";
import { sweep } from "./sweep.ts";

const PARTS = {
  throughput,
  largeAgent,
  memory,
  bytes,
  startUp,
  history,
  comparison,
  live,
  recordings,
  sweep,
  trace,
  init,
  importing,
  diff,
  merge,
  underVitest,
  gateway,
  pages,
  installSize,
};

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !(name in PARTS));
if (unknown) throw new Error(`There is no part "${unknown}". Choose from: ${Object.keys(PARTS).join(", ")}.`);

console.log(`Node ${process.version}, ${availableParallelism()} cores, ${cpus()[0]?.model}\n`);
console.log("| figure | measured | value | at most |\n| --- | --- | --- | --- |");
const scratch = mkdtempSync(join(tmpdir(), "agentlab-bench-"));
try {
  for (const [name, part] of Object.entries(PARTS))
    if (asked.length === 0 || asked.includes(name)) await part(new Projects(scratch));
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
