import fs from "node:fs";
import { expect, test } from "vitest";
import { doubler, fakeProvider } from "../support/fake-provider.ts";
import { CLI, chapter, doing, doubling, eventually, execute, withScenarios } from "../support/project.ts";

const failing = doubling("wrong").replace('check.answer("8")', 'check.answer("nine")');

test("a run shows progress in a terminal", async ({ skip }) => {
  if (process.platform !== "linux") skip("needs util-linux's script");
  const { dir } = withScenarios(doing("slow", "await sleep(600);"));
  const command = `"${process.execPath}" "${CLI}" run`;
  const { stdout } = await execute("script", ["-qec", command, "/dev/null"], { cwd: dir, env: { TERM: "xterm" } });
  expect(stdout).toContain("0 of 1 results");
  expect(stdout).toContain("1 passed");
});

test("report --open hands the index to the browser", async ({ skip }) => {
  if (process.platform !== "linux") skip("sets BROWSER, which only xdg-open reads");
  const p = withScenarios(doubling()).write({ browser: '#!/bin/sh\necho "$1" >> log.txt\n' });
  fs.chmodSync(p.path("browser"), 0o755);
  await p.run();
  await p.agentlab(["report", "--open"], { BROWSER: "./browser" });
  await eventually(() => p.logged().length > 1, "the browser started");
  expect(p.logged()[1]).toMatch(/^file:.*reports\/index\.html$/);
});

test("--watch runs again on a save, offline, and not for the files that a run writes", async () => {
  const provider = await fakeProvider(doubler);
  const p = withScenarios(doubling());
  const watching = p.agentlab(["run", "--watch"], { AGENTLAB_MODEL: "m", AGENTLAB_BASE_URL: provider.url });
  const rounds = () => watching.seen.stderr.split("Watching").length - 1;
  await eventually(() => rounds() === 1, "the first run");
  p.write({ "chapters/c.ts": chapter(failing) });
  await eventually(() => rounds() === 2, "the second run");
  watching.child.kill("SIGINT");
  const { stdout, exitCode } = await watching;
  expect(stdout.match(/\d passed, \d failed/g)).toEqual(["1 passed, 0 failed", "0 passed, 1 failed"]);
  expect([exitCode, provider.requests.length]).toEqual([130, 0]);
});
