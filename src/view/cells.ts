import { quoteLongIntegers } from "../base/exact-json.ts";
import { parseJson } from "../base/json.ts";
import { plural, printable } from "../base/text.ts";
import type { Note, Span, SpanOf } from "../trace/span.ts";
import type { HttpResponse } from "../trace/tool-answers.ts";
import { mayBeJson } from "./json-lines.ts";
import type { Outline } from "./outline.ts";
import type { Block, Cell, GraphView, Link, RowBudget } from "./row-types.ts";
import { type Phrase, type SummaryLine, summaryLine } from "./summary-line.ts";
import { isKind, lastAttempt, ownModels, type SpanNode } from "./tree.ts";
import { abridged, type Clip, clip, dotted, errorText, oneLine, spacedJson } from "./wording.ts";

/** A row under a span that is not a child span, such as a tool's `args` or `result`. */
export interface Detail {
  /** Details of the same name share a row. */
  name: string;
  cell: Cell;
  /** The content that unfolds below the row, if the row folds. */
  inside?: Cell;
}

interface Blocks {
  block(text: string): Block;
}

/** The state and helpers that all the cells of a page share. */
export interface CellTools {
  data: Blocks;
  budget: RowBudget;
  drawGraph?: (span: SpanOf<"graph">) => GraphView;
}

/** Longer data is folded. */
const INLINE_LENGTH = 240;
/** The `detail` of a line whose own row opens to the whole text. */
const OWN_ROW = "own";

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

function clipOf(phrase: Phrase, before = ""): Clip {
  if (typeof phrase === "string") return { text: before + phrase };
  const clipped = clip(phrase.text, phrase.limit, phrase.detail);
  return { ...clipped, text: before + phrase.label + clipped.text };
}

/** Makes a cell of a summary line. Errors, warnings and content come first, and time and tokens get their own columns. */
export function lineCell(line: Partial<SummaryLine> & { head: Phrase }, bar: string, failing = false): Cell {
  const { error, warning, content, remark, measures = [] } = line;
  const figures: Cell["figures"] = { bar };
  const [plain, quotes]: [(string | undefined)[], Phrase[]] = [[], []];
  for (const each of measures) {
    if (typeof each === "string") plain.push(each);
    else if ("label" in each) quotes.push(each);
    else {
      figures[each.figure] = each.text;
      plain.push(each.aside);
    }
  }
  const rest = [dotted(plain), ...quotes].filter(Boolean);
  const fields = Object.entries({ error, warning, content, measures: rest, remark }).flatMap(([tone, phrases = []]) =>
    phrases.map((phrase) => ({ tone, ...clipOf(phrase, "· ") })),
  );
  const { text: head, ...cutOff } = clipOf(line.head);
  return { head, ...cutOff, fields, figures, failing };
}

/** A turn's line shows the reply of its only model call, so the call's line repeats it only if it fails or differs. */
export function spanCell(node: SpanNode, outline: Outline, failing: boolean, differs: boolean): Cell {
  const line = summaryLine(node, outline);
  const { parent } = node;
  const isOnlyCall = isKind(node, "model") && parent?.span.kind === "turn" && ownModels(parent).length === 1;
  const own = isOnlyCall && !failing && !differs ? { ...line, content: [], warning: [], error: [] } : line;
  return lineCell(own, barOf(node.span, outline), failing);
}

const quiet = (text: string): Cell["fields"] => [{ tone: "measures", text }];

/** A row whose line has the start of a text, and that opens to all of it. */
function foldedDetail(name: string, phrase: Phrase, whole: Block): Detail {
  const cell = { head: oneLine(name), fields: [{ tone: "data", ...clipOf(phrase) }] };
  return { name, cell, inside: { head: "", blocks: [whole] } };
}

function dataDetail(name: string, value: unknown, data: Blocks): Detail {
  if (typeof value === "string") return textDetail(name, value, data);
  return { name, cell: { head: name, blocks: [data.block(spacedJson(value ?? {}))] } };
}

export function noteDetail({ name, data: value, files = [] }: Note, { data }: CellTools): Detail {
  const json = spacedJson(value ?? {});
  if (json.length > INLINE_LENGTH && files.length === 0)
    return foldedDetail(name, { label: "", text: json, detail: OWN_ROW }, data.block(json));
  const links = files.map((path) => {
    const { href, text } = fileLink(path);
    return { href, text: files.length > 1 ? `open file ${text}` : "open file" };
  });
  return { name, cell: { head: oneLine(name), fields: [{ tone: "data", text: printable(json) }], files: links } };
}

function textDetail(name: string, text: string, data: Blocks): Detail {
  if (text === "") return { name, cell: { head: name, fields: quiet("(empty)") } };
  const fitsLine = text.length <= INLINE_LENGTH && oneLine(text) === text && !mayBeJson(text);
  const shown = fitsLine ? { fields: [{ tone: "data", text }] } : { blocks: [data.block(text)] };
  return { name, cell: { head: name, ...shown } };
}

function responseDetail({ json, text = "", base64 }: HttpResponse, data: Blocks): Detail {
  if (json !== undefined) return dataDetail("response", json, data);
  const bytes = base64 && plural(Math.floor(base64.replace(/=+$/, "").length * 0.75), "byte");
  return textDetail("response", bytes ? `[${bytes}]` : text, data);
}

function replyDetails(node: SpanNode, data: Blocks): Detail[] {
  const attempt = isKind(node, "model") ? lastAttempt(node) : undefined;
  if (!attempt?.reply) return [];
  const { text, reasoning, calls, finish, rawFinish } = attempt.reply;
  const written = calls.map((call) => {
    const args = parseJson(call.arguments);
    return `${call.name}(${args === undefined || quoteLongIntegers(call.arguments) !== call.arguments ? call.arguments : spacedJson(args)})`;
  });
  const blocks = [text, ...written].filter(Boolean).map((each) => data.block(each));
  const ending = attempt.failure ? "incomplete" : `finish: ${abridged(rawFinish ?? finish)}`;
  const reply = { name: "reply", cell: { head: "reply", fields: quiet(`· ${ending}`), blocks } };
  if (!reasoning) return [reply];
  const start = { label: "· ", text: reasoning, detail: OWN_ROW };
  return [foldedDetail("reasoning", start, data.block(reasoning)), reply];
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

/** The rows below a span's children. The scenario's own error is left out, because its verdict shows the error. */
export function trailingDetails(node: SpanNode, { data }: CellTools): Detail[] {
  const { span } = node;
  const details = replyDetails(node, data);
  if (span.kind === "tool" && span.result !== undefined) details.push(textDetail("result", span.result, data));
  if (span.kind === "http" && span.exchange?.response) details.push(responseDetail(span.exchange.response, data));
  if (span.kind === "process") {
    for (const name of ["stdout", "stderr"] as const) {
      const text = span[name];
      if (!text) continue;
      const label = `· ${plural(text.trimEnd().split("\n").length, "line")} · `;
      details.push(foldedDetail(name, { label, text, detail: OWN_ROW }, data.block(text)));
    }
  }
  const failure = "attempts" in span ? span.attempts.at(-1)?.failure?.message : undefined;
  const thrown = span.error && [errorText(span.error), span.error.stack].filter(Boolean).join("\n");
  const passedOn = node.items.some((item) => "span" in item && item.span.error?.message === span.error?.message);
  const error = failure ?? (span.kind === "scenario" || passedOn ? undefined : thrown);
  if (error !== undefined) details.push(textDetail("error", error, data));
  return details;
}
