import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import {
  check,
  defineChapter,
  type Lab,
  type Message,
  ModelError,
  nodeArgs,
  reply,
  type SnapshotLog,
  type SpawnResult,
  snapshotLog,
} from "agentlab";
import { checkOrder, SYSTEM, support } from "./support-agent.ts";

const STATUS = "What's the status of order A100?";
const ANYTHING_ELSE = "Anything else I should know?";

const lookUp = reply.call(checkOrder, { order_id: "A100" });
const shipped = reply.text("Order A100 has shipped.");

async function secondProcess(lab: Lab, ...args: string[]): Promise<SpawnResult> {
  const ran = await lab.spawn(process.execPath, [...nodeArgs(new URL("second-process.ts", import.meta.url)), ...args]);
  if (ran.exitCode) throw new Error(`The second process failed: ${ran.stderr}`);
  return ran;
}

/** The turn of each line in the file. */
const savedTurns = ({ path }: SnapshotLog): number[] =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).turn);

const eachTurnIsSavedOnce = (log: SnapshotLog): boolean => savedTurns(log).every((turn, at) => turn === at + 1);

/** Sends a history as it is, and reports whether the provider takes it. */
async function offer(lab: Lab, messages: Message[]): Promise<{ accepted: boolean; error?: string }> {
  try {
    await lab.callModel({ messages });
    return { accepted: true };
  } catch (error) {
    if (error instanceof ModelError && error.status === 400) return { accepted: false, error: error.message };
    throw error;
  }
}

export default defineChapter({
  title: "Stop and resume",
  about:
    "An agent's whole state is its list of messages, so a file with one line for each turn lets any process go on " +
    "from where another stopped. When the line is written decides everything: after a whole turn it is a history " +
    "that a provider accepts, and a crash costs only the turn in progress.",
  scenarios: [
    {
      name: "a_snapshot_after_every_turn_lets_a_new_process_resume",
      claim: "A second OS process, given only the file, answers from a tool result that the first one fetched.",
      mock: [lookUp, shipped, reply.text("Tracking number: XYZ001.")],
      async run(lab) {
        const log = snapshotLog(lab.dir, "order-support-run");
        const first = await support(lab, log, { prompt: STATUS });
        lab.note("snapshot_written", { path: log.path, turn: log.last()?.turn, pid: process.pid });

        const { stdout } = await secondProcess(lab, "order-support-run", "And what's the tracking number?");

        const carried = log.last()?.messages.slice(0, first.messages.length);
        lab.check(
          "the second process goes on from the first one's messages",
          isDeepStrictEqual(carried, first.messages),
        );
        lab.check("each turn is saved once, in order", eachTurnIsSavedOnce(log), savedTurns(log));
        return stdout;
      },
      checks: [
        check.calledTool(checkOrder, { order_id: "A100" }),
        check.noted("resumed_in_a_new_process", { final_reply: /XYZ001/ }),
        check.that("the last request holds the tool's result", ({ modelCalls }) =>
          JSON.stringify(modelCalls.at(-1)?.messages).includes("order A100: shipped"),
        ),
      ],
    },
    {
      name: "snapshotting_mid_turn_would_orphan_a_tool_call",
      claim:
        "A snapshot taken between a call and its result cannot be resumed. resume() refuses it and says why; " +
        "sent anyway, it gets a 400 from a provider that checks the pairing.",
      mock: [lookUp],
      async run(lab) {
        const log = snapshotLog(lab.dir, "bad-timing-run");
        const messages: Message[] = [
          { role: "system", content: SYSTEM },
          { role: "user", content: STATUS },
        ];
        await lab.turn(1, async () => {
          const { message, calls } = await lab.callModel({ messages, tools: [checkOrder] });
          if (calls.length === 0) throw new Error("The model asked for no tool, so there is no call to orphan.");
          messages.push(message);
          log.save({ turn: 1, messages }); // The mistake: the results are not in yet.
          for (const call of calls) messages.push(await lab.callTool(call, [checkOrder]));
        });
        lab.note("bad_snapshot_written_mid_turn", { path: log.path });

        try {
          log.resume();
        } catch (error) {
          lab.note("resume_refused", { reason: String(error).replace(log.path, "the file") });
        }
        // last() has no guard, which lets the provider give its own verdict.
        lab.note("resume_check", await offer(lab, log.last()?.messages ?? []));
      },
      checks: [
        check.noted("resume_refused", { reason: /no tool message answers that call/ }),
        check
          .noted("resume_check", { accepted: false, error: /tool|call/i })
          .when(
            ({ mode, modelCalls }) => mode === "mock" || !modelCalls.at(-1)?.reply,
            "this provider accepts a call with no result",
          ),
      ],
    },
    {
      name: "a_crash_before_the_next_snapshot_loses_at_most_one_turn",
      claim:
        "A process killed with SIGKILL after turn 3's reply leaves turns 1 and 2 intact. " +
        "Turn 3 is paid for twice, and saved once.",
      mock: [lookUp, shipped, reply.text("No, that's everything."), reply.text("No, that's everything.")],
      async run(lab) {
        const log = snapshotLog(lab.dir, "crash-mid-turn-run");
        const before = await support(lab, log, { prompt: STATUS });

        const { signal } = await secondProcess(lab, "crash-mid-turn-run", ANYTHING_ELSE, "crash");

        const { messages, firstTurn } = log.resume();
        lab.note("recovery_point", {
          recovered_turn: firstTurn - 1,
          turn_three_was_lost: !messages.some(({ content }) => content === ANYTHING_ELSE),
          earlier_turns_intact: isDeepStrictEqual(messages, before.messages),
          killed_by: signal,
        });

        const redone = await support(lab, log, { messages, firstTurn, prompt: ANYTHING_ELSE });
        lab.note("turn_three_redone_cleanly", { path: log.path, saved_turns: savedTurns(log) });
        lab.check("each turn is saved once, in order", eachTurnIsSavedOnce(log));
        return redone;
      },
      checks: [
        check.noted("recovery_point", { killed_by: "SIGKILL", turn_three_was_lost: true, earlier_turns_intact: true }),
        check.that("the lost turn is asked for twice", ({ modelCalls }) => {
          const asked = modelCalls.filter(({ messages }) => messages.at(-1)?.content === ANYTHING_ELSE);
          return asked.length === 2;
        }),
      ],
    },
    {
      name: "separate_run_ids_do_not_collide",
      claim: "Two runs that share a folder get a file each, and neither sees the other's order.",
      mock: [shipped, reply.text("Order B200 is processing.")],
      async run(lab) {
        const runA = snapshotLog(lab.dir, "run-a");
        const runB = snapshotLog(lab.dir, "run-b");
        await support(lab, runA, { prompt: "Track order A100.", maxTurns: 1 });
        await support(lab, runB, { prompt: "Track order B200.", maxTurns: 1 });

        const mentions = (log: SnapshotLog, order: string): boolean =>
          readFileSync(log.path, "utf8").includes(`order ${order}`);
        lab.note("isolation_check", {
          run_a_mentions_a100: mentions(runA, "A100"),
          run_a_mentions_b200: mentions(runA, "B200"),
          run_b_mentions_b200: mentions(runB, "B200"),
          run_b_mentions_a100: mentions(runB, "A100"),
          paths: [runA.path, runB.path],
        });
      },
      checks: [
        check.noted("isolation_check", { run_a_mentions_a100: true, run_a_mentions_b200: false }),
        check.noted("isolation_check", { run_b_mentions_b200: true, run_b_mentions_a100: false }),
        // One turn of each run is enough, even where the model would go on.
        check.ended("no_tool_calls", "max_turns"),
      ],
    },
  ],
});
