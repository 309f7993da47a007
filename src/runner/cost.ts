import { splitModel } from "../protocol/providers.ts";
import type { Trace } from "../trace/span.ts";
import { exchangesOf } from "../trace/totals.ts";

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output?: number;
  cachedInput?: number;
}

/** Prices each exchange whose model has a price, under its full label or its bare name. */
export function addCosts(trace: Trace, label: string | undefined, prices: Record<string, Price>): void {
  const table = Object.entries(prices);
  if (table.length === 0) return;
  for (const exchange of exchangesOf(trace.spans)) {
    const named = table.filter(([key]) => key === exchange.model || splitModel(key).name === exchange.model);
    const [, price] = named.find(([key]) => key === label) ?? named[0] ?? [];
    const { inputTokens, outputTokens = 0, cachedTokens = 0 } = exchange.usage ?? {};
    if (!price || inputTokens === undefined) continue;
    const { input, output = 0, cachedInput = input } = price;
    exchange.costUsd =
      ((inputTokens - cachedTokens) * input + cachedTokens * cachedInput + outputTokens * output) / 1e6;
  }
}
