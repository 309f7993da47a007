import type { Readable } from "node:stream";
import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { deserializeMessage, serializeMessage } from "@modelcontextprotocol/client";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import type { Lab, OpenSpan } from "../../library.ts";
import type { StdioOptions } from "./options.ts";
import { type ServerProcess, startServer } from "./server-process.ts";

const MB = 1024 * 1024;
const LONGEST_LINE = 64 * MB;
const KEPT_OUTPUT = MB;
const LONGEST_QUOTE = 4000;

/** Emits only complete lines, because the redactor would miss a secret that is split across two chunks. */
function readLines(stream: Readable, onLines: (text: string) => void, onFlood: () => void): void {
  let rest = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    const cut = chunk.lastIndexOf("\n");
    if (cut >= 0) onLines(rest + chunk.slice(0, cut));
    rest = cut >= 0 ? chunk.slice(cut + 1) : rest + chunk;
    if (rest.length <= LONGEST_LINE) return;
    stream.destroy();
    onFlood();
  });
  stream.on("end", () => rest && onLines(rest));
}

function frameOf(line: string): JSONRPCMessage | undefined {
  try {
    return deserializeMessage(line);
  } catch {
    return undefined;
  }
}

/**
 * MCP over a child's stdio. The SDK's own transport does not say how a server ended, drops output that is not JSON,
 * and stops only the process that it started.
 */
export class StdioTransport implements Transport {
  onclose: Transport["onclose"];
  onmessage: Transport["onmessage"];
  /** Set when the server has ended. Completes the sentence "The server …", as in "exited with code 1". */
  exitReason: string | undefined;
  /** The server's most recent non-protocol output. Writes are kept whole, because a cut could split a secret. */
  readonly lastOutput: string[] = [];
  readonly #lab: Lab;
  readonly #span: OpenSpan;
  readonly #options: StdioOptions;
  #server: Promise<ServerProcess> | undefined;
  #printed = 0;

  constructor(lab: Lab, span: OpenSpan, options: StdioOptions) {
    this.#lab = lab;
    this.#span = span;
    this.#options = options;
  }

  async start(): Promise<void> {
    this.#server = this.#launch();
    await this.#server;
  }

  async #launch(): Promise<ServerProcess> {
    const { command, args = [], cwd, env } = this.#options;
    const joined = await this.#lab.childEnv(env);
    const server = await startServer(command, args, { cwd, env: { ...getDefaultEnvironment(), ...env, ...joined } });
    const { child } = server;
    this.#span.note("mcp started", { pid: child.pid });
    const onFlood = (): void => {
      this.exitReason ??= `was stopped for writing a line of more than ${LONGEST_LINE / MB} MB`;
      void server.stop();
    };
    readLines(child.stdout, (text) => this.#receive(text), onFlood);
    readLines(child.stderr, (text) => this.#keep("stderr", text), onFlood);
    void server.ended.then(() => {
      const { exitCode, signalCode: signal } = child;
      this.exitReason ??= signal ? `was killed by ${signal}` : `exited with code ${exitCode}`;
      this.#span.note("mcp ended", signal ? { signal } : { exitCode });
      this.onclose?.();
    });
    return server;
  }

  #receive(text: string): void {
    const stray: string[] = [];
    for (const line of text.split("\n")) {
      const frame = frameOf(line);
      if (frame) this.onmessage?.(frame);
      else stray.push(line);
    }
    this.#keep("stdout", stray.join("\n"));
  }

  #keep(stream: "stdout" | "stderr", text: string): void {
    if (!text.trim()) return;
    this.lastOutput.push(text);
    while (this.lastOutput.join("\n").length > LONGEST_QUOTE) this.lastOutput.shift();
    if (this.#printed > KEPT_OUTPUT) return;
    // A short line counts as 100 characters, so that many short lines cannot exhaust the result's limit on notes.
    this.#printed += Math.max(text.length, 100);
    this.#span.note(`mcp ${stream}`, { text: this.#printed > KEPT_OUTPUT ? "(Later output was dropped.)" : text });
  }

  async send(frame: JSONRPCMessage): Promise<void> {
    (await this.#server)?.child.stdin.write(serializeMessage(frame));
  }

  async close(): Promise<void> {
    await (await this.#server?.catch(() => undefined))?.stop();
  }
}
