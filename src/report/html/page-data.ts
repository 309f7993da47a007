import { shorten } from "../../base/text.ts";
import type { DialectName } from "../../protocol/dialect.ts";
import { DIALECTS, routeOf } from "../../protocol/dialects.ts";
import { providerOf } from "../../protocol/models.ts";
import { credentialsAt, PROVIDERS } from "../../protocol/providers.ts";
import { exchangesOf } from "../../trace/totals.ts";
import { callsIn } from "../../view/calls.ts";
import { chunksOf, displayed, isLong } from "../../view/display-text.ts";
import type { ColumnData, SharedData } from "../../view/index.ts";
import type { Outline } from "../../view/outline.ts";
import type { Block } from "../../view/row-types.ts";

const SHARED_LENGTH = 48;
const SMALL_ENTRY_LENGTH = 200;
const SMALL_COLUMN_LENGTH = 2000;
const SMALL_TREE_LENGTH = 10_000;
/** A text of this length stands in the HTML only once. */
const REPEAT_LENGTH = 10_000;

/** JSON that cannot end the element that it stands in. */
const embeddable = (json: string): string => json.replaceAll("<", "\\u003c");

function credentialsFor(dialect: DialectName | undefined, url: string): Record<string, string> {
  if (!URL.canParse(url)) return {};
  const { hostname, origin, pathname } = new URL(url);
  const provider =
    PROVIDERS[providerOf(hostname, "") ?? ""] ??
    Object.values(PROVIDERS).find(({ baseUrl }) => baseUrl.startsWith(`${origin}/`));
  const variable = `$${provider?.keyVariable ?? (dialect === "bedrock" ? "AWS_BEARER_TOKEN_BEDROCK" : "AGENTLAB_API_KEY")}`;
  const speaks = DIALECTS.find(({ name }) => name === dialect) ?? routeOf("POST", pathname)?.dialect;
  return speaks ? credentialsAt(provider, speaks, variable) : {};
}

/** Gathers one page's embedded data, so that no message and no long string stands in the page twice. */
export class PageData {
  readonly #strings = new Map<string, number>();
  readonly #held = new Set<number>();
  readonly #pool: string[] = [];
  readonly #poolIndexes = new Map<string, number>();
  readonly #credentials: SharedData["credentials"] = {};

  /** Text for the HTML, which the embedded data then refers to. */
  block(text: string): Block {
    const shown = displayed(text);
    const long = isLong(shown);
    if (text.length < SHARED_LENGTH) return { chunks: [shown], long };
    const index = indexIn(this.#strings, text);
    if (this.#held.has(index) && text.length >= REPEAT_LENGTH) {
      return { chunks: [shorten(shown, 1000)], long, repeats: String(index) };
    }
    if (shown !== text || this.#held.has(index)) return { chunks: chunksOf(shown), long };
    this.#held.add(index);
    return { chunks: chunksOf(shown), long, holds: String(index) };
  }

  /** The JSON of a `ColumnData` for each column. */
  columns(columns: { label: string; outline: Outline }[], isUnbuilt: boolean): string {
    return embeddable(`[${columns.map(({ label, outline }) => this.#column(label, outline, isUnbuilt))}]`);
  }

  /** The JSON of the `SharedData`. It is asked for last. */
  shared(): string {
    const strings = JSON.stringify([...this.#strings].map(([text, index]) => (this.#held.has(index) ? null : text)));
    const credentials = JSON.stringify(this.#credentials);
    return embeddable(`{"strings":${strings},"pool":[${this.#pool}],"credentials":${credentials}}`);
  }

  #column(label: string, outline: Outline, isUnbuilt: boolean): string {
    const { summary, trace } = outline;
    for (const { dialect, url } of exchangesOf(trace.spans))
      this.#credentials[`${dialect} ${url}`] ??= credentialsFor(dialect, url);
    const column: ColumnData = { label, mode: summary.mode, pool: trace.pool.map((entry) => this.#share(entry)) };
    if (!isUnbuilt) column.calls = callsIn(outline);
    else
      column.result = {
        summary: { ...summary, checks: [] },
        trace: { spans: trace.spans, loops: trace.loops, output: "" },
      };
    return this.#packed(column, JSON.stringify(column), isUnbuilt ? SMALL_TREE_LENGTH : SMALL_COLUMN_LENGTH);
  }

  #share(entry: unknown): number {
    const json = JSON.stringify(entry);
    const index = indexIn(this.#poolIndexes, json);
    this.#pool[index] ??= this.#packed(entry, json, SMALL_ENTRY_LENGTH);
    return index;
  }

  /** JSON too short to hold a long string stays as it is, which saves walking through it. */
  #packed(value: unknown, json: string, shortLength: number): string {
    return json.length < shortLength && !json.includes("\\u0000") ? json : JSON.stringify(this.#pack(value));
  }

  #pack(value: unknown): unknown {
    if (typeof value === "string") {
      return value.length < SHARED_LENGTH && value[0] !== "\0" ? value : `\0${indexIn(this.#strings, value)}`;
    }
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => this.#pack(item));
    const copy: Record<string, unknown> = { ...value };
    for (const key in copy) copy[key] = this.#pack(copy[key]);
    return copy;
  }
}

function indexIn(table: Map<string, number>, text: string): number {
  const index = table.get(text) ?? table.size;
  if (index === table.size) table.set(text, index);
  return index;
}
