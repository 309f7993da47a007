import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { check, snapshotLog } from "agentlab";
import fc from "fast-check";
import { expect, test } from "vitest";
import { asks, fakeProvider, says, toolCall } from "../support/fake-provider.ts";
import { ask, runInMemory } from "../support/in-process.ts";
import { project, ROOT } from "../support/project.ts";

const after = (turn) => ({
  turn,
  messages: [
    { role: "user", content: "Café ☕?\nYes." },
    { role: "assistant", content: `Reply ${turn}` },
  ],
});
const lineOf = (turn) => JSON.stringify({ format: 1, ...after(turn) });

function logWith(content) {
  const log = snapshotLog(project().dir, "run");
  writeFileSync(log.path, content);
  return log;
}

test("each save is a line, and resuming goes on from the last", () => {
  const folder = project().path("not/there/yet");
  for (const turn of [1, 2]) snapshotLog(folder, "run").save(after(turn));
  const log = snapshotLog(folder, "run");
  expect(readFileSync(log.path, "utf8")).toBe(`${lineOf(1)}\n${lineOf(2)}\n`);
  expect(log.resume()).toEqual({ messages: after(2).messages, firstTurn: 3 });
});

test("a last line torn at any byte costs only that line, and the next save replaces it", () => {
  const log = logWith("");
  const second = Buffer.from(lineOf(2));
  for (let length = 0; length < second.length; length++) {
    writeFileSync(log.path, Buffer.concat([Buffer.from(`${lineOf(1)}\n`), second.subarray(0, length)]));
    expect(log.last()).toEqual(after(1));
    snapshotLog(dirname(log.path), "run").save(after(2));
    expect(readFileSync(log.path, "utf8")).toBe(`${lineOf(1)}\n${lineOf(2)}\n`);
  }
});

test("a save is kept when another process has torn the file since the save before it", () => {
  const log = logWith("");
  log.save(after(1));
  appendFileSync(log.path, lineOf(2).slice(0, 30));
  log.save(after(2));
  expect(log.last()).toEqual(after(2));
});

test.each([
  ["a byte order mark", `\uFEFF${lineOf(1)}\n`],
  ["a byte order mark and no final line break", `\uFEFF${lineOf(1)}`],
  ["CRLF and blank lines", `${lineOf(0)}\r\n${lineOf(1)}\r\n\r\n`],
])("a file that an editor left with %s is read and added to", (_what, content) => {
  const log = logWith(content);
  expect(log.last()).toEqual(after(1));
  log.save(after(2));
  expect(log.last()).toEqual(after(2));
  expect(readFileSync(log.path, "utf8").startsWith(content)).toBe(true);
});

test.each([
  ["is empty", "", "has no whole turn"],
  ["has only a torn line", lineOf(1).slice(0, -1), "has no whole turn"],
  ["ends in other JSON", `${lineOf(1)}\n{"hello": 1}\n`, "is not a snapshot"],
  ["is of a future format", '{"format": 2, "state": {}}\n', "has format 2"],
])("a file that %s is refused by name", (_what, content, problem) => {
  const log = logWith(content);
  expect(log.resume).toThrow(`${log.path} ${problem}`);
  expect(readFileSync(log.path, "utf8")).toBe(content);
});

test("a run with no file has no last snapshot", () => {
  expect(snapshotLog(project().dir, "run").last()).toBeUndefined();
});

test("a history with an unanswered call is refused with the reason, and can still be read", () => {
  const log = logWith("");
  const asked = { role: "assistant", tool_calls: [toolCall("ping", {}, "a"), toolCall("double", {}, "b")] };
  const messages = [asked, { role: "tool", tool_call_id: "a", content: "pong" }];
  log.save({ turn: 4, messages });
  expect(log.resume).toThrow(/calls double with id "b".*middle of turn 4/);
  expect(log.last()).toEqual({ turn: 4, messages });
});

test("any run id gets a file of its own inside the folder, even where case is ignored", () => {
  const awkward = [
    "",
    ".",
    "..",
    "../up",
    "/root",
    "a/b",
    "a\\b",
    "Run",
    "run",
    "con",
    "a\0b",
    "x".repeat(999),
    "\ud800",
  ];
  const ids = [...new Set([...awkward, ...fc.sample(fc.string({ unit: "binary" }), { seed: 31, numRuns: 50 })])];
  const folder = project().path("runs");
  for (const [turn, id] of ids.entries()) snapshotLog(folder, id).save(after(turn));
  expect(ids.map((id) => snapshotLog(folder, id).last().turn)).toEqual([...ids.keys()]);
  expect(new Set(readdirSync(folder).map((name) => name.toLowerCase())).size).toBe(ids.length);
});

test("a file of format 1 still resumes", () => {
  const { messages, firstTurn } = snapshotLog(join(ROOT, "tests/fixtures/format-1/snapshots"), "support").resume();
  expect(firstTurn).toBe(3);
  expect(messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "tool", "assistant"]);
  expect(messages[3].content).toBe("order A100: shipped, tracking XYZ001");
});

test("a provider's own fields go back to it after a resume in a later run", async () => {
  const call = { ...toolCall("double", { n: 4 }), extra_content: { google: { thought_signature: "c2ln" } } };
  const message = { content: null, reasoning_content: "", reasoning_details: [{ data: "x" }], tool_calls: [call] };
  const provider = await fakeProvider([says(message), says("8")]);
  const folder = project().dir;
  const saved = () => snapshotLog(folder, "run");
  const scenarios = [
    {
      name: "stops",
      run: (lab) => ask(lab, { maxTurns: 1, afterTurn: saved().save }),
      checks: [check.ended("max_turns")],
    },
    { name: "resumes", run: (lab) => lab.loop(saved().resume()) },
  ];
  for (const scenario of scenarios) expect((await runInMemory(scenario, provider.flags)).exitCode).toBe(0);
  expect(provider.requests[1].body.messages[1]).toEqual({ role: "assistant", ...message });
});

test("a turn is in the file before the next one calls the model", async () => {
  const p = project();
  const saved = [];
  const provider = await fakeProvider((_body, { number }) => {
    saved.push(snapshotLog(p.path("saved"), "run").last()?.turn);
    return number < 3 ? asks(toolCall("ping", {})) : says("Done.");
  });
  await runInMemory(
    { name: "s", run: (lab) => ask(lab, { afterTurn: snapshotLog(p.path("saved"), "run").save }) },
    provider.flags,
  );
  expect(saved).toEqual([undefined, 1, 2]);
});
