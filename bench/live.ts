import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { readStore } from "../src/results/latest.ts";
import type { Result } from "../src/results/result.ts";
import { loadResult } from "../src/results/run-reader.ts";
import { modelSpans } from "../src/trace/totals.ts";
import { median, secondsOf } from "./measure.ts";
import type { Projects } from "./projects.ts";
import { row, seconds } from "./row.ts";

const SCENARIOS = 200;
const CONCURRENCY = 4;
const PROVIDER_MS = 200;

/** Runs the scenarios against a scripted loopback server, and reads back what was stored. */
async function runLive(projects: Projects, delayMs: number): Promise<Result[]> {
  const call = { id: "c", type: "function", function: { name: "price_of", arguments: '{"item":"milk"}' } };
  const server = createServer(async (request, response) => {
    const answered = (await text(request)).includes('"role":"tool"');
    if (delayMs > 0) await sleep(delayMs);
    const message = answered ? { content: "It is 1.20." } : { tool_calls: [call] };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ choices: [{ message, finish_reason: "stop" }] }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  // A listening TCP server has a port.
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const { cwd, args } = projects.agentlab(SCENARIOS);
  await secondsOf({ cwd, args: [...args, "--mode", "live", "--model", "scripted", "--base-url", url] }).finally(() =>
    server.close(),
  );
  const scenarios = readStore(join(cwd, "reports")).chapters.flatMap((chapter) => chapter.scenarios);
  return scenarios.flatMap(({ results }) => results.map(loadResult));
}

export async function live(projects: Projects): Promise<void> {
  const calls = (await runLive(projects, 0)).flatMap(({ trace }) => modelSpans(trace.spans));
  const library = calls.map(({ durationMs = 0, attempts }) => durationMs - (attempts[0]?.providerMs ?? 0));
  row("library time per live call, in ms", `the median of ${calls.length} calls on loopback`, median(library), 2);

  const summaries = (await runLive(projects, PROVIDER_MS)).map(({ summary }) => summary);
  const starts = summaries.map(({ startedAt }) => Date.parse(startedAt));
  const ends = summaries.map(({ startedAt, durationMs }) => Date.parse(startedAt) + durationMs);
  const took = (Math.max(...ends) - Math.min(...starts)) / 1000;
  const ideal = ((SCENARIOS / CONCURRENCY) * 2 * PROVIDER_MS) / 1000;
  row(`${SCENARIOS} live scenarios over the ideal`, `${seconds(took)}; ideal ${seconds(ideal)}`, took / ideal, 1.15);
}
