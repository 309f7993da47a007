import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Chalk, type ChalkInstance } from "chalk";
import { inert, plural } from "../base/text.ts";
import type { Outcome, Reporter } from "../results/reporter.ts";
import type { Result } from "../results/result.ts";
import { gatesOf } from "../results/result.ts";
import type { RunError } from "../results/run-format.ts";
import type { Status } from "../scenario/verdict.ts";
import { isBad } from "../scenario/verdict.ts";
import { sumTotals } from "../trace/totals.ts";
import { dotted, STATUSES } from "../view/wording.ts";
import { columnText } from "./columns.ts";

const MARKS: Record<Status, [mark: string, colour: "green" | "red" | "magenta" | "dim"]> = {
  passed: ["✓", "green"],
  failed: ["✗", "red"],
  errored: ["!", "magenta"],
  skipped: ["-", "dim"],
};
const MOST_DETAIL_LINES = 30;
const MOST_PRINTED_LINES = 10;
const MOST_LINE_LENGTH = 600;
const CLEAR_LINE = "\r\u001b[2K";

const duration = (ms: number): string => (ms < 1000 ? `${Math.round(ms)}ms` : `${(ms / 1000).toFixed(1)}s`);

/** The reason, the top of the stack, and the end of what the scenario printed. */
function details({ summary: { message = "", error }, trace: { output } }: Result): string[] {
  const frames = error?.stack
    ?.split("\n")
    .slice(0, 3)
    .map((frame) => frame.trim());
  const lines = [...message.split("\n"), ...(frames ?? [])];
  const printed = output
    .slice(-MOST_PRINTED_LINES * MOST_LINE_LENGTH)
    .trimEnd()
    .split(/\r?\n/)
    .slice(-MOST_PRINTED_LINES);
  return [
    ...lines.slice(0, MOST_DETAIL_LINES),
    ...(lines.length > MOST_DETAIL_LINES ? ["... (the rest is on the page)"] : []),
    ...(output.trim() ? ["It printed, at the end:", ...printed.map((line) => `  ${line}`)] : []),
  ].map((line) => (line.length > MOST_LINE_LENGTH ? `${line.slice(0, MOST_LINE_LENGTH)}...` : line));
}

function countsLine({ summaries, errors, interrupted, durationMs }: Outcome): string {
  const gates = gatesOf(summaries);
  const count = (status: Status): number => gates.filter((gate) => gate.status === status).length;
  const counts = STATUSES.filter((status) => count(status) > 0 || status === "passed" || status === "failed");
  const { costUsd, costPartial } = sumTotals(summaries.flatMap(({ mode, totals }) => (mode === "live" ? totals : [])));
  return dotted([
    counts.map((status) => `${count(status)} ${status}`).join(", "),
    errors.length > 0 && plural(errors.length, "other problem"),
    interrupted && "interrupted",
    costUsd !== undefined && `${costPartial ? "at least " : ""}$${costUsd.toFixed(4)}`,
    duration(durationMs),
  ]);
}

/** A run's lines. In a terminal a progress line stays below them; in a log there are only the lines. */
export class TerminalReporter implements Reporter {
  readonly #stream: NodeJS.WriteStream;
  readonly #chalk: ChalkInstance;
  readonly #startMs = performance.now();
  #ticker: NodeJS.Timeout | undefined;
  #planned = 0;
  #done = 0;
  #bad = 0;

  constructor(stream: NodeJS.WriteStream) {
    this.#stream = stream;
    this.#chalk = new Chalk({ level: stream.isTTY && stream.hasColors() ? 1 : 0 });
  }

  notice(text: string): void {
    this.#write(this.#stream, `${inert(text)}\n`);
  }

  warning(text: string): void {
    this.#write(process.stderr, `${inert(text)}\n`);
  }

  problem({ message }: RunError): void {
    this.warning(message);
  }

  planned(count: number): void {
    this.#planned += count;
    if (this.#stream.isTTY && process.env.TERM !== "dumb")
      this.#ticker ??= setInterval(() => this.#write(this.#stream, ""), 100).unref();
  }

  result(result: Result, amended: boolean): void {
    const { status, fault, chapter, scenario, message = "", durationMs } = result.summary;
    const bad = isBad(status);
    if (!amended) this.#done++;
    if (bad) this.#bad++;
    // The findings at the end speak for a sweep's cells.
    if (fault) return;
    const [mark, colour] = MARKS[status];
    const facts = `${columnText(result.summary)} · ${status === "skipped" ? message : duration(durationMs)}`;
    const oneLine = (text: string): string => inert(text).replaceAll("\n", " ");
    const head = `${this.#chalk[colour](`${mark} ${status.padEnd(7)}`)} ${oneLine(`${chapter} › ${scenario}`)} ${this.#chalk.dim(oneLine(`· ${facts}`))}\n`;
    const lines = [...(bad ? details(result) : []), ...(result.summary.warnings ?? [])];
    const body = lines.map((line) => `  ${this.#chalk.dim("│")} ${inert(line)}\n`);
    this.#write(this.#stream, head + body.join(""));
  }

  end(outcome: Outcome): void {
    if (this.#ticker) this.#stream.write(CLEAR_LINE);
    clearInterval(this.#ticker);
    this.#ticker = undefined;
    if (!outcome.pages) return;
    const { findings, first } = outcome.pages;
    this.notice(
      [...(findings.length > 0 ? ["", ...findings] : []), "", countsLine(outcome), `Page: ${first}`].join("\n"),
    );
  }

  #write(stream: NodeJS.WriteStream, text: string): void {
    if (this.#ticker) this.#stream.write(CLEAR_LINE);
    if (text) stream.write(text);
    if (!this.#ticker) return;
    const bad = this.#bad > 0 ? ` · ${this.#bad} not passed` : "";
    const seconds = Math.floor((performance.now() - this.#startMs) / 1000);
    this.#stream.write(this.#chalk.dim(`${this.#done} of ${this.#planned} results${bad} · ${seconds}s`));
  }
}

/** Where a command's text goes. Each call writes one or more whole lines. */
export interface Terminal {
  print(text: string): void;
  warn(text: string): void;
}

export function createTerminal(stdout: NodeJS.WriteStream, stderr: NodeJS.WriteStream): Terminal {
  return {
    print: (text) => stdout.write(`${inert(text)}\n`),
    warn: (text) => stderr.write(`${inert(text)}\n`),
  };
}

export async function openPage(file: string, warn: (text: string) => void): Promise<void> {
  const url = pathToFileURL(resolve(file)).href;
  const failed = (): void => warn(`No browser could be started. Open ${url} yourself.`);
  const { default: open } = await import("open");
  await open(url).then((child) => child.on("error", failed), failed);
}
