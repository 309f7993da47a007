import { isThisMachine } from "../base/hosts.ts";
import { splitModel } from "../protocol/providers.ts";
import type { Usage } from "../protocol/reply.ts";
import type { Exchange, Span, SpanOf, Trace } from "./span.ts";

/** Sums over model calls. A count that no call reported is absent. */
export interface Totals extends Usage {
  calls: number;
  /** Under `--update`, how many of the calls a recording answered. They were never sent. */
  reused?: number;
  costUsd?: number;
  /** Some answered calls reported no tokens, so the counts are too low. */
  partial?: boolean;
  /** Some calls with tokens have no configured price, so the cost is too low. */
  costPartial?: boolean;
}

const COUNTS = ["inputTokens", "outputTokens", "cachedTokens", "cacheWriteTokens", "reasoningTokens"] as const;

/** The agent's own spans, without a judge's or a played user's. Totals, checks and paths use only these. */
export const agentSpans = (spans: Span[]): Span[] => spans.filter((span) => !span.actor);

export const modelSpans = (spans: Span[]): SpanOf<"model">[] =>
  spans.filter((span): span is SpanOf<"model"> => span.kind === "model");

export function exchangesOf(spans: Span[]): Exchange[] {
  const exchanges: Exchange[] = [];
  for (const span of spans) if ("attempts" in span) exchanges.push(...span.attempts);
  return exchanges;
}

/** Totals over the given spans, which may be a whole trace or any part of one. */
export function totalsOf(spans: Span[]): Totals {
  const totals: Totals = { calls: modelSpans(spans).filter(({ attempts }) => attempts.length > 0).length };
  let unreported = false;
  let unpriced = false;
  for (const { usage, costUsd, failure, dialect } of exchangesOf(spans).filter(({ free }) => !free)) {
    for (const count of COUNTS) {
      const value = usage?.[count];
      if (value !== undefined) totals[count] = (totals[count] ?? 0) + value;
    }
    if (costUsd !== undefined) totals.costUsd = (totals.costUsd ?? 0) + costUsd;
    const complete = usage?.inputTokens !== undefined && (!dialect || usage.outputTokens !== undefined);
    unreported ||= !complete && !failure;
    unpriced ||= costUsd === undefined && (usage !== undefined || !failure);
  }
  if (unreported && (totals.inputTokens ?? totals.outputTokens) !== undefined) totals.partial = true;
  if (unpriced && totals.costUsd !== undefined) totals.costPartial = true;
  return totals;
}

/** The models that answered the agent, by the names under which they were asked. */
export function answeredBy({ spans }: Trace): string[] {
  const answered = exchangesOf(agentSpans(spans)).filter(({ reply, failure }) => reply && !failure);
  return [...new Set(answered.map(({ model }) => model))];
}

const SUMMED = [...COUNTS, "costUsd", "reused"] as const;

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

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output?: number;
  cachedInput?: number;
  cacheWrite?: number;
}

/** Prices each exchange whose model has a price under its full label or its bare name. A reused reply costs nothing. */
export function addCosts(
  trace: Trace,
  label: string | undefined,
  prices: Record<string, Price>,
  isLive: boolean,
): void {
  const table = Object.entries(prices);
  if (table.length === 0) return;
  for (const exchange of exchangesOf(trace.spans)) {
    const named = table.filter(([key]) => key === exchange.model || splitModel(key).name === exchange.model);
    const [, price] = named.find(([key]) => key === label) ?? named[0] ?? [];
    const { inputTokens, outputTokens = 0, cachedTokens = 0, cacheWriteTokens = 0 } = exchange.usage ?? {};
    if (!price || inputTokens === undefined) continue;
    if (isLive && exchange.recorded) {
      exchange.costUsd = 0;
      continue;
    }
    const { input, output = 0, cachedInput = input, cacheWrite = input } = price;
    const fresh = inputTokens - cachedTokens - cacheWriteTokens;
    exchange.costUsd =
      (fresh * input + cachedTokens * cachedInput + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6;
  }
}

/** A span and the spans around it, innermost first. */
export function lineageOf(spans: Span[], id = -1): Span[] {
  const lineage: Span[] = [];
  for (let span = spans[id]; span; span = spans[span.parent ?? -1]) lineage.push(span);
  return lineage;
}

/** Whether a sweep injected its fault into this model call or request. */
export const hasFault = (span: Span): boolean =>
  Boolean(span.kind === "http" ? span.fault : exchangesOf([span]).some(({ fault }) => fault));

/** The hosts on this machine, with their ports, that these spans' requests went to. */
export function localHostsIn(spans: Span[]): string[] {
  // An `http` span's name has the form `POST shop.example:8080/refunds`.
  const hosts = spans.flatMap(({ kind, name }) => (kind === "http" && name.split(/[ /]/)[1]) || []);
  return [...new Set(hosts)].filter((host) => isThisMachine(host.replace(/:\d+$/, "")));
}
