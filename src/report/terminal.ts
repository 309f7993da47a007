import { Chalk, type ChalkInstance } from "chalk";
import { printable } from "../base/text.ts";
import type { Summary } from "../results/result.ts";
import type { Status } from "../scenario/verdict.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { modelText } from "./columns.ts";

const MARKS: Record<Status, [mark: string, colour: "green" | "red" | "magenta" | "dim"]> = {
  passed: ["✓", "green"],
  failed: ["✗", "red"],
  errored: ["!", "magenta"],
  skipped: ["-", "dim"],
};
const MOST_DETAIL_LINES = 30;
const MOST_LINE_LENGTH = 600;
const CLEAR_LINE = "\r\u001b[2K";

export const duration = (ms: number): string => (ms < 1000 ? `${Math.round(ms)}ms` : `${(ms / 1000).toFixed(1)}s`);

function column(summary: Summary): string {
  const { mode, trial, fault } = summary;
  if (fault) return `${fault} at call ${trial}`;
  return [mode, modelText(summary), trial > 1 && `trial ${trial}`].filter(Boolean).join(" ");
}

function details({ message = "", error }: Summary): string[] {
  const lines = [
    ...message.split("\n"),
    ...(error?.stack
      ?.split("\n")
      .slice(0, 3)
      .map((frame) => frame.trim()) ?? []),
  ];
  const shown = lines
    .slice(0, MOST_DETAIL_LINES)
    .map((line) => (line.length > MOST_LINE_LENGTH ? `${line.slice(0, MOST_LINE_LENGTH)}...` : line));
  return lines.length > shown.length ? [...shown, "... (the rest is on the page)"] : shown;
}

/** A run's lines, redacted. In a terminal a progress line stays below them; in a log there are only the lines. */
export class RunOutput implements Terminal {
  readonly #stream: NodeJS.WriteStream;
  readonly #redactor: Redactor;
  readonly #chalk: ChalkInstance;
  readonly #startMs = performance.now();
  #ticker: NodeJS.Timeout | undefined;
  #planned = 0;
  #done = 0;
  #bad = 0;

  constructor(stream: NodeJS.WriteStream, redactor: Redactor) {
    this.#stream = stream;
    this.#redactor = redactor;
    this.#chalk = new Chalk({ level: stream.isTTY && stream.hasColors() ? 1 : 0 });
  }

  print(text: string): void {
    this.#write(this.#stream, `${this.#safe(text)}\n`);
  }

  warn(text: string): void {
    this.#write(process.stderr, `${this.#safe(text)}\n`);
  }

  planned(count: number): void {
    this.#planned += count;
    if (this.#stream.isTTY && process.env.TERM !== "dumb")
      this.#ticker ??= setInterval(() => this.#write(this.#stream, ""), 100).unref();
  }

  result(summary: Summary, counts = true): void {
    const { status, fault, chapter, scenario, message = "", durationMs } = summary;
    const bad = status === "failed" || status === "errored";
    if (counts) this.#done++;
    if (bad) this.#bad++;
    // The grid at the end shows the faults that did no harm.
    if (fault && !bad) return;
    const [mark, colour] = MARKS[status];
    const facts = `${column(summary)} · ${status === "skipped" ? message : duration(durationMs)}`;
    const oneLine = (text: string): string => this.#safe(text).replaceAll("\n", " ");
    const head = `${this.#chalk[colour](`${mark} ${status.padEnd(7)}`)} ${oneLine(`${chapter} › ${scenario}`)} ${this.#chalk.dim(oneLine(`· ${facts}`))}\n`;
    const body = bad ? details(summary).map((line) => `  ${this.#chalk.dim("│")} ${this.#safe(line)}\n`) : [];
    this.#write(this.#stream, head + body.join(""));
  }

  endProgress(): void {
    if (this.#ticker) this.#stream.write(CLEAR_LINE);
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  #safe(text: string): string {
    return inert(this.#redactor.text(text));
  }

  #write(stream: NodeJS.WriteStream, text: string): void {
    if (this.#ticker) this.#stream.write(CLEAR_LINE);
    if (text) stream.write(text);
    if (!this.#ticker) return;
    const bad = this.#bad > 0 ? ` · ${this.#bad} not passed` : "";
    this.#stream.write(
      this.#chalk.dim(
        `${this.#done} of ${this.#planned} results${bad} · ${Math.floor((performance.now() - this.#startMs) / 1000)}s`,
      ),
    );
  }
}

/** Where a command's text goes. Each call writes one or more whole lines. */
export interface Terminal {
  print(text: string): void;
  warn(text: string): void;
}

/** Text that can do nothing but be read: no control characters, and no line that a CI runner takes for a command. */
export const inert = (text: string): string =>
  printable(text)
    .replace(/^(\s*):(?=:)/gm, "$1: ")
    .replaceAll("##[", "## [");

export function createTerminal(stdout: NodeJS.WriteStream, stderr: NodeJS.WriteStream): Terminal {
  return {
    print: (text) => stdout.write(`${inert(text)}\n`),
    warn: (text) => stderr.write(`${inert(text)}\n`),
  };
}
