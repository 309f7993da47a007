import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { snapshotLog } from "agentlab";
import fc from "fast-check";
import { expect, test } from "vitest";
import { execute, project } from "../support/project.ts";

const KILLS = Number(process.env.AGENTLAB_TEST_KILLS ?? 10);

// Lines of a few megabytes take long enough to write that some kills land inside one.
const RESULT_LENGTH = 4_000_000;
const WRITER = `import { writeSync } from "node:fs";
import { snapshotLog } from "agentlab";
const log = snapshotLog("saved", process.argv[2]);
for (let turn = log.last() ? log.resume().firstTurn : 1; ; turn++) {
  const id = "call" + turn;
  log.save({ turn, messages: [
    { role: "assistant", tool_calls: [{ id, type: "function", function: { name: "read", arguments: "{}" } }] },
    { role: "tool", tool_call_id: id, content: "x".repeat(${RESULT_LENGTH}) },
  ] });
  writeSync(1, turn + "\\n");
}`;

test(`a writer killed at ${KILLS} random moments always resumes from a whole turn`, {
  timeout: 60_000 + KILLS * 5_000,
}, async () => {
  const p = project({ "writer.mjs": WRITER }).link("agentlab");
  let reached = 0;
  for (const [n, delayMs] of fc.sample(fc.noBias(fc.nat(40)), { seed: 31, numRuns: KILLS }).entries()) {
    // Several writers in a row take over one file, in whatever state the last one left it.
    const log = snapshotLog(p.path("saved"), "run");
    if (n > 0 && n % 5 === 0) {
      writeFileSync(log.path, "");
      reached = 0;
    }
    const writer = execute(process.execPath, ["writer.mjs", "run"], { cwd: p.dir });
    await Promise.race([once(writer.child.stdout, "data"), writer]);
    await sleep(delayMs);
    writer.child.kill("SIGKILL");
    const { stdout, stderr } = await writer;
    expect(stderr).toBe("");
    const confirmed = stdout.trim().split("\n").map(Number);
    expect(confirmed[0]).toBe(reached + 1);

    const { messages, firstTurn } = log.resume();
    reached = firstTurn - 1;
    expect([confirmed.at(-1), confirmed.at(-1) + 1]).toContain(reached);
    expect([messages[1].tool_call_id, messages[1].content.length]).toEqual([`call${reached}`, RESULT_LENGTH]);
    const wholeLines = readFileSync(log.path, "latin1").split("\n").slice(0, -1);
    expect(wholeLines.map((line) => JSON.parse(line).turn)).toEqual(wholeLines.map((_line, at) => at + 1));
  }
});
