import { closeSync, fstatSync, openSync, readSync, rmSync } from "node:fs";
import { parseJson } from "./json.ts";

const EVERY_MS = 100;
const PEEK = Buffer.alloc(1);
const PIECE_BYTES = 64 * 1024;

/** A file to which other processes append lines of JSON. Only agentlab's own code writes to it. */
export class LineTail<Line> {
  readonly file: string;
  readonly fd: number;
  readonly #onLine: (line: Line) => void;
  readonly #timer = setInterval(() => this.drain(), EVERY_MS).unref();
  /** The start of a line whose end has not been read. */
  readonly #begun: Buffer[] = [];
  #offset = 0;
  #closed = false;

  constructor(file: string, onLine: (line: Line) => void) {
    this.file = file;
    this.fd = openSync(file, "w+", 0o600);
    this.#onLine = onLine;
  }

  /** Reads every new line that is complete. */
  drain(): void {
    // Usually nothing is new, and reading one byte is the quickest way to find that out.
    if (this.#closed || readSync(this.fd, PEEK, 0, 1, this.#offset) === 0) return;
    const { size } = fstatSync(this.fd);
    while (!this.#closed && this.#offset < size) {
      const piece = Buffer.allocUnsafe(Math.min(PIECE_BYTES, size - this.#offset));
      this.#offset += piece.length;
      readSync(this.fd, piece, 0, piece.length, this.#offset - piece.length);
      const end = piece.lastIndexOf("\n") + 1;
      const whole = end > 0 ? Buffer.concat([...this.#begun.splice(0), piece.subarray(0, end - 1)]).toString() : "";
      this.#begun.push(piece.subarray(end));
      for (const text of whole ? whole.split("\n") : []) {
        const line = parseJson(text);
        if (line) this.#onLine(line as Line);
      }
    }
  }

  close(): void {
    if (this.#closed) return;
    this.drain();
    this.#closed = true;
    clearInterval(this.#timer);
    closeSync(this.fd);
    rmSync(this.file, { force: true });
  }
}
