import { closeSync, fstatSync, openSync, readSync, rmSync } from "node:fs";
import { parseJson } from "./json.ts";

const EVERY_MS = 100;

/** A file to which other processes append lines of JSON. Only agentlab's own code writes to it. */
export class LineTail<Line> {
  readonly file: string;
  readonly #fd: number;
  readonly #onLine: (line: Line) => void;
  readonly #timer = setInterval(() => this.drain(), EVERY_MS).unref();
  #offset = 0;
  #closed = false;

  constructor(file: string, onLine: (line: Line) => void) {
    this.file = file;
    this.#fd = openSync(file, "w+", 0o600);
    this.#onLine = onLine;
  }

  /** Takes in every whole line that is new. */
  drain(): void {
    if (this.#closed) return;
    const fresh = Buffer.alloc(fstatSync(this.#fd).size - this.#offset);
    const whole = fresh.subarray(0, readSync(this.#fd, fresh, 0, fresh.length, this.#offset)).lastIndexOf("\n") + 1;
    this.#offset += whole;
    for (const text of fresh.toString("utf8", 0, whole).split("\n")) {
      const line = parseJson(text);
      if (line) this.#onLine(line as Line);
    }
  }

  close(): void {
    if (this.#closed) return;
    this.drain();
    this.#closed = true;
    clearInterval(this.#timer);
    closeSync(this.#fd);
    rmSync(this.file, { force: true });
  }
}
