import { check, reply } from "agentlab";
import { describe, expect, test } from "vitest";
import { doubler, fakeProvider, says } from "../support/fake-provider.ts";
import { ask, runInMemory, shown, toolOf } from "../support/in-process.ts";
import { project } from "../support/project.ts";
import { sample } from "./sample.ts";

describe("show", () => {
  const show = async (...args) => (await sample()).project.agentlab(["show", ...args]);

  test("prints the summary lines with children indented, and notes whole", async () => {
    const { stdout, exitCode } = await show("shop", "--mode", "live", "--scenario", "agrees");
    expect(exitCode).toBe(0);
    expect(
      stdout
        .replace(/\d+\.\d/g, "T")
        .split("\n")
        .slice(1),
    ).toEqual([
      "scenario agrees · tools=double, ping · Tms · 2 turns · ended: no_tool_calls · 2 calls · 40 in / 10 out",
      "  turn 1 · Tms · 20 in / 5 out · asked for: double",
      "    model live · Tms (model provider T · library T) · 20 in / 5 out · asked for: double",
      "    tool double · Tms · given: n=4 · returned: 8",
      "  turn 2 · Tms · 20 in / 5 out · responded with: That is 8.",
      "    model live · Tms (model provider T · library T) · 20 in / 5 out · responded with: That is 8.",
      '  ended {"reason": "no_tool_calls"}',
      "✓ calls double",
      '✓ the answer contains "8"',
      "",
    ]);
  });

  test("prints a sweep's grid, and the trace of each weakness", async () => {
    expect((await show("sweep")).stdout).toMatch(/error_in_200 +✗.*✗ failed · fault out_of_tokens at call 1/s);
  });

  test.each([
    [["nope"], /Choose from: shop, sweep/],
    [["shop", "--scenario", "nope"], /Choose from: agrees/],
    [["shop", "--mode", "replay"], /agentlab run shop --mode replay/],
    [["shop", "--out", "empty"], /empty holds no results/],
  ])("says what to do about %j", async (args, advice) => {
    expect(await show(...args)).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(advice) });
  });

  test("rolls a sub-agent's tokens up, and gives a skipped check's reason", async () => {
    const usage = { inputTokens: 10, outputTokens: 1, cachedTokens: 4 };
    const expert = toolOf("expert", async (_, { lab }) => (await ask(lab)).text);
    const ran = await runInMemory({
      name: "s",
      mock: [reply.call("expert", {}, { usage }), reply.text("Inner.", { usage }), reply.text("Outer.", { usage })],
      run: (lab) => ask(lab, { tools: [expert] }),
      checks: [check.answer("Outer"), check.rubric("Is polite.")],
    });
    const stdout = shown(ran.project);
    expect(stdout).toContain("2 turns · ended: no_tool_calls · 3 calls · 30 in / 3 out · 12 cached");
    expect(stdout).toContain("10 in / 1 out · in all: 2 calls, 20 in / 2 out, 8 cached");
    expect(stdout).toMatch(/tool expert · [\d.]+ms · 1 call · 10 in \/ 1 out/);
    expect(stdout).toMatch(/– .*Is polite.* \(skipped: .+\)/);
  });
});

describe("diff", () => {
  const steady = { name: "steady", mock: [reply.text("Same.")], run: ask };
  const asking = (system, mock) => ({
    name: "asks",
    mock,
    run: (lab) => ask(lab, { system }),
    checks: [check.calledTool("double")],
  });

  test("names the verdict, path and prompt that changed between the last two runs, and nothing else", async () => {
    const { project: made } = await runInMemory([
      steady,
      asking("Use tools.", [reply.call("double", { n: 4 }), reply.text("8")]),
    ]);
    expect(await made.agentlab(["diff"])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("only one run"),
    });
    const added = { name: "fresh", mock: [reply.text("New.")], run: ask };
    await runInMemory([steady, asking("Avoid tools.", [reply.text("8")]), added], { project: made });
    const { stdout, exitCode } = await made.agentlab(["diff"]);
    expect(exitCode).toBe(0);
    expect(stdout).toMatch(/^2 → 1 of 2: 0 fixed, 1 regressed\. Worse\.\nWhat changed:\n/);
    for (const part of [
      "c › asks [mock]: passed → failed",
      "path: At turn 1, the later run answered where the earlier run called double.",
      "system prompt edited: [-Use-]{+Avoid+} tools.",
      "calls: 3 → 2",
      "c › fresh [mock] is only in the later run, and passed",
    ]) {
      expect(stdout).toContain(part);
    }
    expect(stdout).not.toContain("steady");
  });

  test("compares two folders, also when each ran another model", async () => {
    const { flags } = await fakeProvider((body) => (body.model === "large" ? doubler(body) : says("Nine.")));
    const prices = { large: { input: 1000, output: 1000 }, small: { input: 100, output: 100 } };
    const made = project({ "agentlab.config.json": JSON.stringify({ prices }) });
    for (const model of ["large", "small"])
      await runInMemory(steady, { ...flags, model: [model], out: model, project: made });
    const { stdout } = await made.agentlab(["diff", "large", "small"]);
    expect(stdout).toContain("path: At turn 1, small answered where large called double.");
    expect(stdout).toContain("tokens: 40 in / 10 out → 20 in / 5 out · cost: $0.0500 → $0.0025");
  });

  test("refuses one folder, and a folder with no results", async () => {
    expect(await project().agentlab(["diff", "a"])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("two report folders"),
    });
    expect(await project().agentlab(["diff", "a", "b"])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("a holds no results"),
    });
  });
});
