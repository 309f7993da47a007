import { AsyncLocalStorage } from "node:async_hooks";
import type { JSONRPCMessage, Transport, TransportSendOptions } from "@modelcontextprotocol/client";
import { ProtocolError } from "@modelcontextprotocol/client";
import type { Lab } from "../../library.ts";

/** The JSON-RPC error for a request whose HTTP stream ended with no answer. The SDK passes its `data` on. */
const STREAM_LOST = { code: -32000, message: "The response stream ended early", data: Symbol("stream lost") };

export const isStreamLost = (error: unknown): boolean =>
  error instanceof ProtocolError && error.data === STREAM_LOST.data;

/** The id of the client request that a response or a progress notification belongs to. */
function requestOf(frame: JSONRPCMessage): unknown {
  if (!("method" in frame)) return frame.id;
  if (frame.method === "notifications/progress") return frame.params?.progressToken;
  return undefined;
}

/** Adds every JSON-RPC frame to the trace, under the span of the request that it belongs to. */
export class TracedTransport implements Transport {
  onclose: Transport["onclose"];
  onerror: Transport["onerror"];
  onmessage: Transport["onmessage"];
  readonly #lab: Lab;
  readonly #inner: Transport;
  /** Enters a request's span, by request id. Entries stay, because an answer can arrive after its timeout. */
  readonly #spans = new Map<unknown, (body: () => void) => void>();
  readonly #waiting = new Set<unknown>();

  constructor(lab: Lab, inner: Transport) {
    this.#lab = lab;
    this.#inner = inner;
    inner.onclose = () => this.onclose?.();
    inner.onerror = (error) => {
      // The body of an HTTP error, and a frame that does not parse, arrive only this way.
      lab.note("mcp error", { message: error.message });
      this.onerror?.(error);
    };
    inner.onmessage = (frame, extra) => {
      const request = requestOf(frame) ?? this.#soleRequest();
      if (!("method" in frame)) this.#waiting.delete(frame.id);
      // Handled inside the span, so that our reply to a server's request is noted there too.
      this.#inSpanOf(request, () => {
        lab.note("mcp received", frame);
        this.onmessage?.(frame, extra);
      });
    };
  }

  #inSpanOf(request: unknown, body: () => void): void {
    const enter = this.#spans.get(request);
    if (enter) enter(body);
    else body();
  }

  /** On stdio a log message names no request, so the only request in flight gets it. HTTP has a stream per request. */
  #soleRequest(): unknown {
    return !this.hasPerRequestStream && this.#waiting.size === 1 ? [...this.#waiting][0] : undefined;
  }

  async send(frame: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    const note = (): void => this.#lab.note("mcp sent", frame);
    if ("method" in frame && "id" in frame) {
      note();
      this.#spans.set(frame.id, AsyncLocalStorage.snapshot());
      this.#waiting.add(frame.id);
      const onRequestStreamEnd = (): void => {
        options?.onRequestStreamEnd?.();
        // Fail the request now. Otherwise the SDK would wait for the timeout.
        if (this.#waiting.delete(frame.id)) this.onmessage?.({ jsonrpc: "2.0", id: frame.id, error: STREAM_LOST });
      };
      return this.#inner.send(frame, { ...options, onRequestStreamEnd });
    }
    const cancelled = "method" in frame && frame.method === "notifications/cancelled" && frame.params?.requestId;
    this.#waiting.delete(cancelled);
    this.#inSpanOf(cancelled, note);
    return this.#inner.send(frame, options);
  }

  start(): Promise<void> {
    return this.#inner.start();
  }

  close(): Promise<void> {
    return this.#inner.close();
  }

  setProtocolVersion(version: string): void {
    this.#inner.setProtocolVersion?.(version);
  }

  get sessionId(): string | undefined {
    return this.#inner.sessionId;
  }

  get hasPerRequestStream(): boolean | undefined {
    return this.#inner.hasPerRequestStream;
  }
}
