import { setTimeout as sleep } from "node:timers/promises";
import { OpenAIClient } from "@langchain/openai";
import { BrokenReply } from "./replies.ts";

const LONGEST_WAIT_MS = 60_000;

/** How long to wait before another attempt: what the provider asked for, or else a doubling pause. */
function waitMs(error: unknown, retry: number): number | undefined {
  const usual = 500 * 2 ** retry;
  // A TypeError is how fetch reports a connection that was lost part of the way through a body.
  if (error instanceof BrokenReply || error instanceof TypeError) return usual;
  if (!(error instanceof OpenAIClient.APIError)) return undefined;
  const { status = 500, headers } = error;
  if (status < 500 && ![408, 409, 429].includes(status)) return undefined;
  const after = headers?.get("retry-after") ?? "";
  const asked = [
    Number.parseFloat(headers?.get("retry-after-ms") ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
  ];
  return Math.max(0, asked.find((ms) => !Number.isNaN(ms)) ?? usual);
}

export interface RetryOptions {
  retries: number;
  signal: AbortSignal;
  /** False offline, where nothing gets better by waiting. LangChain's own retries always sleep. */
  waits: boolean;
}

export async function withRetries<T>(attempt: () => Promise<T>, { retries, signal, waits }: RetryOptions): Promise<T> {
  for (let retry = 0; ; retry++) {
    try {
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      const pauseMs = waitMs(error, retry);
      if (retry >= retries || pauseMs === undefined || pauseMs > LONGEST_WAIT_MS) throw error;
      if (waits) await sleep(pauseMs, undefined, { signal });
    }
  }
}
