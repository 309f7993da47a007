import { appendFileSync, existsSync, mkdirSync, readFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { fileNameFor } from "../base/digests.ts";
import { isObject, objectOf, parseJson } from "../base/json.ts";
import { unansweredCall } from "../protocol/chat/rules.ts";
import type { Message } from "../protocol/conversation.ts";

const SNAPSHOT_FORMAT = 1;

/** A conversation after a whole turn. */
export interface Snapshot {
  turn: number;
  messages: Message[];
}

/** One run's snapshots: a JSONL file with a line for each whole turn. */
export interface SnapshotLog {
  path: string;
  /** Appends a line and flushes it to the disk. Pass it to `lab.loop` as `afterTurn`. */
  save(snapshot: Snapshot): void;
  /** The last complete snapshot, or undefined if there is none. Unlike `resume`, it does not check the tool calls. */
  last(): Snapshot | undefined;
  /** The `lab.loop` options that resume the run. Throws if there is no snapshot, or a tool call has no result. */
  resume(): { messages: Message[]; firstTurn: number };
}

/** The file's bytes, and how many of them are complete lines. A crash during a write leaves a partial last line. */
function readLog(path: string): { data: Buffer; whole: number } {
  const data = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  const lastLine = data.lastIndexOf("\n") + 1;
  // An editor may drop the final line break from a line that is whole.
  const isComplete = isObject(parseJson(new TextDecoder().decode(data.subarray(lastLine))));
  return { data, whole: isComplete ? data.length : lastLine };
}

function readLast(path: string): Snapshot | undefined {
  const { data, whole } = readLog(path);
  let end = whole;
  while (end > 0 && (data[end - 1] ?? 0) <= 32) end--;
  if (end === 0) return undefined;
  const line = new TextDecoder().decode(data.subarray(data.lastIndexOf("\n", end - 1) + 1, end));
  const { format, turn, messages } = objectOf(parseJson(line));
  if (typeof format === "number" && format > SNAPSHOT_FORMAT) {
    throw new Error(
      `${path} has format ${format}, and this agentlab reads up to format ${SNAPSHOT_FORMAT}. Upgrade agentlab to resume it.`,
    );
  }
  if (typeof turn !== "number" || !Array.isArray(messages) || !messages.every(isObject)) {
    throw new Error(`The last line of ${path} is not a snapshot. Delete that line to resume from the one before it.`);
  }
  // The provider validates the messages themselves.
  return { turn, messages: messages as Message[] };
}

/** The snapshots of one run, in a folder that many runs may share. Any run id gives a safe file of its own. */
export function snapshotLog(folder: string, runId: string): SnapshotLog {
  const path = join(folder, `${fileNameFor(runId)}.jsonl`);
  let sizeAfterSave = -1;

  function repairLastLine(): void {
    mkdirSync(folder, { recursive: true });
    const { data, whole } = readLog(path);
    if (whole < data.length) truncateSync(path, whole);
    else if (whole > 0 && data.at(-1) !== 10) appendFileSync(path, "\n");
  }

  return {
    path,
    save({ turn, messages }) {
      // Another process may have written since, and died in the middle of a line.
      if (statSync(path, { throwIfNoEntry: false })?.size !== sizeAfterSave) repairLastLine();
      appendFileSync(path, `${JSON.stringify({ format: SNAPSHOT_FORMAT, turn, messages })}\n`, { flush: true });
      sizeAfterSave = statSync(path).size;
    },
    last: () => readLast(path),
    resume() {
      const snapshot = readLast(path);
      if (!snapshot) throw new Error(`${path} has no whole turn to resume from. Start the run again.`);
      const problem = unansweredCall(snapshot.messages);
      if (problem) {
        throw new Error(
          `Cannot resume from ${path}: ${problem}, so a provider would refuse it. It was saved in the middle of turn ${snapshot.turn}. Save only after whole turns.`,
        );
      }
      return { messages: snapshot.messages, firstTurn: snapshot.turn + 1 };
    },
  };
}
