import { parseJson } from "../../base/json.ts";
import { plural, printable } from "../../base/text.ts";
import type { Note, Span, SpanOf } from "../../trace/span.ts";
import type { HttpResponse } from "../../trace/tool-answers.ts";
import type { Outline } from "../../view/outline.ts";
import { type SummaryLine, summaryLine } from "../../view/summary-line.ts";
import { isKind, lastAttempt, type SpanNode } from "../../view/tree.ts";
import { cut, errorText, oneLine, spacedJson } from "../../view/wording.ts";
import type { GraphView } from "./graph-view.ts";
import type { PageData } from "./page-data.ts";
import type { Cell, Link, RowBudget } from "./row-types.ts";

/** A row that a span has besides its children. */
export interface Detail {
  /** Details of the same name share a row. */
  name: string;
  cell: Cell;
  /** What it opens to, if it is folded. */
  inside?: Cell;
}

/** What all the cells of a page are made with. */
export interface CellTools {
  data: PageData;
  budget: RowBudget;
  drawGraph?: (span: SpanOf<"graph">) => GraphView;
}

/** Longer data is folded. */
const INLINE_LENGTH = 240;
const LINE_TONES = ["measures", "remark", "warning", "content", "error"] as const;

/** Each part of the path is encoded, so that no file name reads as a scheme or another host. */
export function fileLink(path: string): Link {
  const parts = path.split(/[\\/]/).filter(Boolean);
  const href = parts.map((part) => encodeURIComponent(part.replace(/\p{Cs}/gu, "\ufffd"))).join("/");
  return { href, text: oneLine(parts.at(-1) ?? "") };
}

export function barOf(span: Pick<Span, "startMs" | "durationMs">, { root, summary }: Outline): string {
  const whole = root.span.durationMs || summary.durationMs || 1;
  const share = (ms: number): number => Math.max(0, Math.min(100, Math.round((ms / whole) * 100)));
  return `--from:${share(span.startMs)};--to:${share(span.startMs + (span.durationMs ?? whole))}`;
}

export function lineCell(line: Partial<SummaryLine> & { head: string }, bar: string, failing = false): Cell {
  const fields: Cell["fields"] = [];
  for (const tone of LINE_TONES) {
    const [text, dotBefore] = [line[tone], tone === "content"];
    if (text) fields.push({ tone, text: dotBefore ? text : `· ${text}`, dotBefore });
  }
  return { head: line.head, fields, bar, failing };
}

export const spanCell = (node: SpanNode, outline: Outline, failing: boolean): Cell =>
  lineCell(summaryLine(node, outline), barOf(node.span, outline), failing);

const quiet = (text: string): Cell["fields"] => [{ tone: "measures", text }];

function dataDetail(name: string, value: unknown, data: PageData, files?: Link[]): Detail {
  const [head, json] = [oneLine(name), spacedJson(value ?? {})];
  if (json.length <= INLINE_LENGTH || files) {
    return { name, cell: { head, fields: [{ tone: "data", text: printable(json) }], files } };
  }
  const inside = { head: "", blocks: [data.block(JSON.stringify(value, null, 2))] };
  return { name, cell: { head, fields: [{ tone: "data", text: cut(json) }] }, inside };
}

export function noteDetail({ name, data: value, files = [] }: Note, { data }: CellTools): Detail {
  const links = files.map((path) => {
    const { href, text } = fileLink(path);
    return { href, text: files.length > 1 ? `open file ${text}` : "open file" };
  });
  return dataDetail(name, value, data, links.length > 0 ? links : undefined);
}

function textDetail(name: string, text: string, data: PageData): Detail {
  if (text === "") return { name, cell: { head: name, fields: quiet("(empty)") } };
  const fitsLine = text.length <= INLINE_LENGTH && oneLine(text) === text;
  const shown = fitsLine ? { fields: [{ tone: "data", text }] } : { blocks: [data.block(text)] };
  return { name, cell: { head: name, ...shown } };
}

function responseDetail({ json, text = "", base64 }: HttpResponse, data: PageData): Detail {
  if (json !== undefined) return dataDetail("response", json, data);
  return textDetail("response", base64 ? `[${plural(Buffer.byteLength(base64, "base64"), "byte")}]` : text, data);
}

function replyDetails(node: SpanNode, data: PageData): Detail[] {
  const attempt = isKind(node, "model") ? lastAttempt(node) : undefined;
  if (!attempt?.reply) return [];
  const { text, reasoning, calls, finish, rawFinish } = attempt.reply;
  const written = calls.map((call) => {
    const args = parseJson(call.arguments);
    return `${call.name}(${args === undefined ? call.arguments : spacedJson(args)})`;
  });
  const blocks = [text, ...written].filter(Boolean).map((each) => data.block(each));
  const ending = attempt.failure ? "incomplete" : `finish: ${cut(rawFinish ?? finish)}`;
  const reply = { name: "reply", cell: { head: "reply", fields: quiet(`· ${ending}`), blocks } };
  if (!reasoning) return [reply];
  const cell = { head: "reasoning", fields: quiet(`· ${cut(reasoning)}`) };
  return [{ name: "reasoning", cell, inside: { head: "", blocks: [data.block(reasoning)] } }, reply];
}

/** The rows above a span's children. */
export function leadingDetails({ span }: SpanNode, { data, drawGraph }: CellTools): Detail[] {
  if (span.kind === "tool") return [dataDetail("args", span.args, data)];
  if (span.kind === "http" && span.exchange) {
    const { query, body } = span.exchange.request;
    return Object.entries({ query, body }).flatMap(([name, value]) =>
      value === undefined ? [] : dataDetail(name, value, data),
    );
  }
  if (span.kind === "graph" && drawGraph) return [{ name: "graph", cell: { head: "", graph: drawGraph(span) } }];
  return [];
}

/** The rows below a span's children. The scenario's own error is with its verdict. */
export function trailingDetails(node: SpanNode, { data }: CellTools): Detail[] {
  const { span } = node;
  const details = replyDetails(node, data);
  if (span.kind === "tool" && span.result !== undefined) details.push(textDetail("result", span.result, data));
  if (span.kind === "http" && span.exchange?.response) details.push(responseDetail(span.exchange.response, data));
  if (span.kind === "process") {
    for (const name of ["stdout", "stderr"] as const) {
      const text = span[name];
      if (!text) continue;
      const cell = {
        head: name,
        fields: quiet(`· ${plural(text.trimEnd().split("\n").length, "line")} · ${cut(text)}`),
      };
      details.push({ name, cell, inside: { head: "", blocks: [data.block(text)] } });
    }
  }
  const failure = "attempts" in span ? span.attempts.at(-1)?.failure?.message : undefined;
  const thrown = span.error && [errorText(span.error), span.error.stack].filter(Boolean).join("\n");
  const passedOn = node.items.some((item) => "span" in item && item.span.error?.message === span.error?.message);
  const error = failure ?? (span.kind === "scenario" || passedOn ? undefined : thrown);
  if (error !== undefined) details.push(textDetail("error", error, data));
  return details;
}
