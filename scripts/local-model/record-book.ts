// npm run record-book [-- CHAPTER...]: records the scenarios that pass every trial, and prints the table for the docs.
import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { recordingFile } from "../../src/results/recordings.ts";
import { BASE_URL, MODEL, startServer } from "./server.ts";

const TRIALS = 3;

interface Trial {
  chapter: string;
  scenario: string;
  status: string;
  model: string | null;
}

const server = await startServer();
const args = [
  ...["bin/agentlab.js", "run", ...process.argv.slice(2), "--json", "--mode", "live", "--record"],
  ...["--model", MODEL, "--base-url", BASE_URL, "--repeat", String(TRIALS), "--concurrency", "1", "--timeout", "1800"],
];
const run = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
const { results, errors }: { results: Trial[]; errors: unknown[] } = JSON.parse(await text(run.stdout));
const finished = server.exitCode === null && server.kill();
if (!finished || errors.length > 0) throw new Error("The run did not go as asked, so its verdicts say nothing.");

const distinct = (names: string[]): string[] => [...new Set(names)];
const ran = results.filter(({ status }) => status !== "skipped");
console.log(`| chapter | trials passed of ${TRIALS}, for each scenario | recorded |\n| --- | --- | --- |`);
for (const chapter of distinct(ran.map((trial) => trial.chapter))) {
  const own = ran.filter((trial) => trial.chapter === chapter);
  const passes = distinct(own.map((trial) => trial.scenario)).flatMap((scenario) => {
    const passed = own.filter((trial) => trial.scenario === scenario && trial.status === "passed");
    if (passed.length < TRIALS) rmSync(recordingFile(".", chapter, scenario), { force: true });
    // A scenario that calls no model says nothing about this one.
    return passed[0]?.model === null ? [] : passed.length;
  });
  const recorded = passes.filter((count) => count === TRIALS).length;
  console.log(`| \`${chapter}\` | ${passes.join(", ")} | ${recorded} of ${passes.length} |`);
}
