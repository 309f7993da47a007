import { AsyncLocalStorage } from "node:async_hooks";
import type { JSONRPCMessage, Transport, TransportSendOptions } from "@modelcontextprotocol/client";
import type { Lab } from "../../library.ts";

/** Runs a function in the span from which a request was made. */
type InSpan = (body: () => void) => void;

/** The message of the error given to a request whose HTTP stream ended with no answer. */
export const STREAM_LOST = "The response stream ended early";

/** The id of the request of ours that a frame answers or reports on. */
function requestOf(frame: JSONRPCMessage): unknown {
  if (!("method" in frame)) return frame.id;
  if (frame.method === "notifications/progress") return frame.params?.progressToken;
  return undefined;
}

/** Notes every frame that passes, under the span whose request it belongs to. */
export class TracedTransport implements Transport {
  onclose: Transport["onclose"];
  onerror: Transport["onerror"];
  onmessage: Transport["onmessage"];
  readonly #lab: Lab;
  readonly #inner: Transport;
  /** Kept after a request ends, because an answer can come after its timeout. */
  readonly #spans = new Map<unknown, InSpan>();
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
      const inSpan = this.#spans.get(requestOf(frame) ?? this.#soleRequest());
      if (!("method" in frame)) this.#waiting.delete(frame.id);
      // Handled inside the span, so that our reply to a server's request is noted there too.
      const receive = (): void => {
        lab.note("mcp received", frame);
        this.onmessage?.(frame, extra);
      };
      if (inSpan) inSpan(receive);
      else receive();
    };
  }

  /** On stdio a log message names no request, so it goes to the only one in flight. Over HTTP its stream places it. */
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
        // Left alone, the SDK would wait for the timeout.
        if (this.#waiting.delete(frame.id))
          this.onmessage?.({ jsonrpc: "2.0", id: frame.id, error: { code: -32000, message: STREAM_LOST } });
      };
      return this.#inner.send(frame, { ...options, onRequestStreamEnd });
    }
    const cancelled = "method" in frame && frame.method === "notifications/cancelled" && frame.params?.requestId;
    this.#waiting.delete(cancelled);
    const inSpan = this.#spans.get(cancelled);
    if (inSpan) inSpan(note);
    else note();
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
