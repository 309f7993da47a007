import type { Totals } from "../trace/totals.ts";

const SUMMED = ["inputTokens", "outputTokens", "cachedTokens", "reasoningTokens", "costUsd"] as const;

/** Adds results' totals. The sum is partial if some made calls and reported nothing. */
export function sumTotals(parts: Totals[]): Totals {
  const sum: Totals = { calls: 0 };
  for (const part of parts) {
    sum.calls += part.calls;
    for (const count of SUMMED) if (part[count] !== undefined) sum[count] = (sum[count] ?? 0) + part[count];
    sum.partial ||= part.partial || (part.calls > 0 && part.inputTokens === undefined);
    sum.costPartial ||= part.costPartial || (part.calls > 0 && part.costUsd === undefined);
  }
  return sum;
}
