import type { Failure } from "./reply.ts";

export const MAX_ATTEMPTS = 3;
export const LONGEST_WAIT_MS = 60_000;

/** A failure with no status is a lost connection or a broken 200, and worth another attempt. */
export function isRetryable({ status }: Pick<Failure, "status">): boolean {
  return status === undefined || status >= 500 || [408, 409, 429].includes(status);
}

/** How long to wait after a failed attempt: what the provider asked for, or else a doubling pause. */
export function waitMs(attempt: number, headers: Headers | undefined, nowMs: number): number {
  const after = headers?.get("retry-after") ?? "";
  const asked = [
    Number.parseFloat(headers?.get("retry-after-ms") ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - nowMs,
  ].find((ms) => !Number.isNaN(ms));
  return Math.max(0, asked ?? 500 * 2 ** (attempt - 1));
}
