import { setTimeout as sleep } from "node:timers/promises";
import type { RequestOptions } from "@modelcontextprotocol/client";
import { Client, SdkError, SdkErrorCode, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Lab, OpenSpan } from "../../library.ts";
import { explain, MAX_PAGES, wantsNewerProtocol } from "./failures.ts";
import { DEFAULT_TIMEOUT_MS, labelOf, type McpOptions } from "./options.ts";
import { StdioTransport } from "./stdio-transport.ts";
import { TracedTransport } from "./traced-transport.ts";

const END_SESSION_MS = 500;

/** One connection, from the handshake to the end of the result, with a span that lasts as long. */
export class Session {
  readonly client = new Client({ name: "agentlab", version: "1" }, { listMaxPages: MAX_PAGES });
  readonly #lab: Lab;
  readonly #options: McpOptions;
  readonly #span: OpenSpan;
  #transport: StdioTransport | StreamableHTTPClientTransport | undefined;
  #closing: Promise<void> | undefined;

  constructor(lab: Lab, options: McpOptions) {
    lab.signal.throwIfAborted();
    this.#lab = lab;
    this.#options = options;
    this.#span = lab.startSpan(`mcp ${labelOf(options)}`);
  }

  async open(): Promise<void> {
    // Close on abort too, in case the connection opens after the result's cleanups have run.
    this.#lab.signal.addEventListener("abort", () => void this.close());
    this.#lab.defer(() => this.close());
    try {
      await this.#span.enter(() => this.request("initialize", (options) => this.#handshake(options)));
    } catch (error) {
      await this.#disconnect();
      const printed = this.#transport instanceof StdioTransport ? this.#transport.lastOutput : [];
      if (error instanceof Error && printed.length > 0 && !this.#lab.signal.aborted)
        error.message += ` It printed:\n${printed.join("\n")}`;
      this.#span.fail(error);
      throw error;
    }
  }

  /** `initialize` goes first, because some servers that expect it exit on any other request. */
  async #handshake(requestOptions: RequestOptions): Promise<void> {
    try {
      await this.#connect(requestOptions);
    } catch (error) {
      if (!wantsNewerProtocol(error)) throw error;
      await this.#disconnect();
      this.client.setVersionNegotiation({ mode: "auto" });
      await this.#connect(requestOptions);
    }
  }

  async #connect(requestOptions: RequestOptions): Promise<void> {
    if (this.#closing) throw new Error("it was closed first");
    const options = this.#options;
    this.#transport =
      "url" in options
        ? new StreamableHTTPClientTransport(new URL(options.url), {
            fetch: this.#lab.fetch,
            requestInit: { headers: options.headers },
          })
        : new StdioTransport(this.#lab, this.#span, options);
    const connected = this.client.connect(new TracedTransport(this.#lab, this.#transport), requestOptions);
    // The SDK's timeout covers `initialize`, but not the `initialized` notification that follows over HTTP.
    const tooSlow = sleep(requestOptions.timeout, undefined, { ref: false }).then(() => {
      throw new SdkError(SdkErrorCode.RequestTimeout, "The handshake timed out");
    });
    await Promise.race([connected, tooSlow]);
  }

  /** Makes a request within the time limit, and turns whatever goes wrong into a sentence about the server. */
  async request<T>(method: string, send: (options: RequestOptions) => Promise<T>): Promise<T> {
    const { signal } = this.#lab;
    const { name, timeoutMs = DEFAULT_TIMEOUT_MS } = this.#options;
    try {
      return await send({ signal, timeout: timeoutMs });
    } catch (error) {
      signal.throwIfAborted();
      // Prefer the server's reported name to its address, whose port may differ between a recording and its replay.
      const label = name ?? this.client.getServerVersion()?.name ?? labelOf(this.#options);
      const exitReason = this.#transport instanceof StdioTransport ? this.#transport.exitReason : undefined;
      const what = this.#closing
        ? `was closed before it answered ${method}. Close it after its last use.`
        : explain(error, method, timeoutMs, exitReason);
      throw new Error(`The MCP server ${label} ${what}`);
    }
  }

  async #disconnect(): Promise<void> {
    const transport = this.#transport;
    if (transport instanceof StreamableHTTPClientTransport) {
      // A dead or stuck server cannot end its session, and that must not fail the result.
      const ended = transport.terminateSession().catch(() => undefined);
      await Promise.race([ended, sleep(END_SESSION_MS, undefined, { ref: false })]);
    }
    await transport?.close();
  }

  close(): Promise<void> {
    this.#closing ??= this.#span.enter(() => this.#disconnect()).then(() => this.#span.end());
    return this.#closing;
  }
}
