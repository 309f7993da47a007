// A program of its own. All that it knows of the conversation is in the snapshot file.
import { joinLab, snapshotLog } from "agentlab";
import { support } from "./support-agent.ts";

const [runId = "", prompt, fate] = process.argv.slice(2);

await joinLab(async (lab) => {
  const log = snapshotLog(lab.dir, runId);
  const { messages, firstTurn } = log.resume();

  if (fate === "crash") {
    // The worst moment: the reply has been paid for, and is not yet saved. No handler or `finally` runs after SIGKILL.
    const die = (): boolean => process.kill(process.pid, "SIGKILL");
    // It has no tools here. One that ran in a lost turn would run again when the turn is redone: see ch09.
    await support(lab, log, { messages, firstTurn, prompt, tools: [], afterTurn: die });
  }

  const result = await support(lab, log, { messages, firstTurn, prompt });
  lab.note("resumed_in_a_new_process", {
    path: log.path,
    resumed_from_turn: firstTurn - 1,
    final_message_count: result.messages.length,
    final_reply: result.text,
    pid: process.pid,
  });
  process.stdout.write(result.text);
});
