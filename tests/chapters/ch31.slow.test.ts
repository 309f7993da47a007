import { renameSync } from "node:fs";
import { expect, test } from "vitest";
import { fakeProvider, says, toolCall } from "../support/fake-provider.ts";
import { copyOf, failuresAfterEdit, notPassed } from "./book-project.ts";

const CHAPTER = "ch31_stop_resume";

function supportModel({ messages }) {
  const last = messages.at(-1);
  if (last.tool_calls) return { status: 400, json: { error: { message: "Each tool call needs its result." } } };
  if (messages.length > 2) return says({ content: "It has shipped: XYZ001.", reasoning_content: "" });
  const call = toolCall("check_order", { order_id: /[AB]\d+/.exec(last.content)[0] });
  return says({ content: "", reasoning_content: "I must look it up.", tool_calls: [call] });
}

test("it resumes in another process, and loses a turn to SIGKILL", async () => {
  const copy = copyOf(CHAPTER);
  const run = await copy.run();
  expect(run.results).toHaveLength(4);
  expect(notPassed(run)).toEqual([]);
  const { stdout } = await copy.agentlab(["show", "ch31"]);
  const pidIn = (note) => new RegExp(`${note} .*"pid": (\\d+)`).exec(stdout)[1];
  expect(pidIn("resumed_in_a_new_process")).not.toBe(pidIn("snapshot_written"));
  expect(stdout).toContain(`pid ${pidIn("resumed_in_a_new_process")} · exit code 0`);
  expect(stdout).toMatch(/killed by SIGKILL.*\n +turn 3 /);
  expect(stdout).toContain('"saved_turns": [1, 2, 3]');
});

test("the page's links to snapshot files work after the report folder is moved", async () => {
  const copy = copyOf(CHAPTER);
  await copy.run();
  renameSync(copy.path("reports"), copy.path("moved"));
  const links = new Set(copy.read(`moved/${CHAPTER}.html`).match(/(?<=href=")[^"]*\.jsonl[^"]*/g));
  expect(links.size).toBe(5);
  for (const link of links) expect(JSON.parse(copy.read(`moved/${link}`).split("\n")[0])).toMatchObject({ turn: 1 });
});

test("under live the second process sends the first one's reasoning back, and the recording replays", async () => {
  const copy = copyOf(CHAPTER);
  const provider = await fakeProvider(supportModel);
  expect(notPassed(await copy.run([...provider.live, "--record"]))).toEqual([]);
  const resumed = provider.requests.find(({ body }) => body.messages.at(-1).content.includes("tracking number"));
  expect(resumed.body.messages[2].reasoning_content).toBe("I must look it up.");
  provider.close();
  const replayed = await copy.run(["--mode", "replay"]);
  expect(replayed.results.map(({ status }) => status)).toEqual(["passed", "passed", "passed", "passed"]);
});

test.each([
  ["a_snapshot_after", "second-process.ts", "log, { messages, firstTurn, prompt });", "log, { prompt });", "goes on"],
  [
    "mid_turn",
    "index.ts",
    "log.save({ turn: 1, messages });",
    "log.save({ turn: 1, messages: [] });",
    "resume_refused",
  ],
  [
    "a_crash",
    "second-process.ts",
    "afterTurn: die",
    "afterTurn: (state) => [log.save(state), die()]",
    "recovery_point",
  ],
  ["a_crash", "second-process.ts", 'process.kill(process.pid, "SIGKILL")', "process.exit(0)", "recovery_point"],
  ["separate_run_ids", "index.ts", '"run-b"', '"run-a"', "isolation_check"],
])("%s fails once %s is broken", async (scenario, file, before, after, label) => {
  expect(await failuresAfterEdit(`${CHAPTER}/${file}`, scenario, before, after)).toContain(label);
});
