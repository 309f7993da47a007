import { type JsonObject, objectOf, stringOf } from "../protocol/json.ts";
import type { ResponseBody } from "../protocol/response-body.ts";
import { resolveBody } from "./pool.ts";
import type { Result } from "./result.ts";
import type { Exchange } from "./span.ts";
import { exchangesOf } from "./totals.ts";

/** One attempt at a model or embeddings call, as replay needs it. */
export interface RecordedCall
  extends Pick<Exchange, "dialect" | "providerMs" | "firstTokenMs" | "connectionLost" | "stoppedEarly"> {
  request: JsonObject;
  response?: ResponseBody & { status: number; headers: Record<string, string> };
}

export interface Recording {
  scenario: string;
  model?: string;
  /** What the software that served the model calls itself, where that ran on the same machine. */
  server?: string;
  /** The result failed its checks. It is kept, so that replay shows the failure, until any other is recorded. */
  failed?: boolean;
  recordedAt: string;
  durationMs: number;
  calls: RecordedCall[];
}

const KEPT_HEADERS = ["content-type", "retry-after", "retry-after-ms", "x-should-retry"];

/** A hosted provider's `Server` header names its proxy, so only a local one's is taken. */
function serverOf({ url, response }: Exchange, pool: unknown[]): string | undefined {
  const local = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])[:/]/.test(url);
  return (local && stringOf(objectOf(pool[response?.headers ?? -1]).server)) || undefined;
}

/** Made from a stored result, and so already redacted. */
export function recordingOf({ summary, trace }: Result): Recording {
  const exchanges = exchangesOf(trace.spans).sort((a, b) => a.startMs - b.startMs);
  const calls = exchanges.map(({ dialect, body, response, providerMs, firstTokenMs, connectionLost, stoppedEarly }) => {
    const headers = Object.entries(trace.pool[response?.headers ?? -1] ?? {}).filter(([name]) =>
      KEPT_HEADERS.includes(name),
    );
    return {
      dialect,
      request: resolveBody(trace.pool, body),
      response: response && { ...response, headers: Object.fromEntries(headers) },
      providerMs,
      firstTokenMs,
      connectionLost,
      stoppedEarly,
    };
  });
  const server = exchanges[0] && serverOf(exchanges[0], trace.pool);
  const { scenario, model, status, startedAt: recordedAt, durationMs } = summary;
  return { scenario, model, server, failed: status === "failed" || undefined, recordedAt, durationMs, calls };
}
