import { shorten } from "../../base/text.ts";
import type { Message } from "../../protocol/conversation.ts";
import type { Status } from "../../scenario/verdict.ts";
import { isBad } from "../../scenario/verdict.ts";
import { resolveRefs } from "../../trace/pool.ts";
import type { CheckOutcome } from "../../trace/span.ts";
import { exchangesOf } from "../../trace/totals.ts";
import { type CellTools, fileLink } from "../../view/cells.ts";
import { dialogueOf } from "../../view/dialogue.ts";
import { contentText, displayed } from "../../view/display-text.ts";
import type { Outline } from "../../view/outline.ts";
import type { Block, Link, Row, Shown } from "../../view/row-types.ts";
import { type Emphasis, type Opening, RowBuilder } from "../../view/rows.ts";
import { descendants, isKind, lastAttempt, ownModels, type SpanNode } from "../../view/tree.ts";
import { cut, dateOf, dotted, duration, MARKS, oneLine } from "../../view/wording.ts";
import { modelText } from "../columns.ts";
import { type Difference, differencesAmong, samenessOf, sideOf } from "../compare/difference.ts";
import { pathText } from "../compare/path.ts";
import type { CellKind } from "../text/fault-grid.ts";
import { CELL_MARKS, cellKind } from "../text/fault-grid.ts";
import { checkTitle, ownMessage } from "../text/verdicts.ts";
import type { PageData } from "./page-data.ts";

export interface PanelColumn extends Shown {
  subject: string;
  /** Of all its trials together. */
  status: Status;
  rate?: string;
  /** The latest run did not make it. */
  isOld?: boolean;
  /** What has changed since it ran. */
  stale?: string;
}

/** A labelled text. One that is too long to read at a glance has its start here, and folds out to the whole. */
interface Fact {
  label: string;
  text: string;
  whole?: Block;
}

interface VerdictView {
  column: string;
  status: Status | CellKind;
  mark: string;
  about: string;
  /** In place of the status, for a recording that was not judged. */
  word: string;
  stale?: string;
  warnings: string[];
  facts: Fact[];
  dialogue: { who: string; text: string; turns?: string; href: string }[];
  checks: { status: Status; mark: string; label: string; facts: Fact[]; open: boolean; href?: string }[];
  files: Link[];
}

/** Results side by side: their verdicts, how they differ, and their aligned trees. */
export interface Panel {
  /** What every column has in common. */
  facts: Fact[];
  verdicts: VerdictView[];
  differences: { sentence: string; href?: string }[];
  samePath?: string;
  rows: Row[];
  data: string;
}

const GLANCE_LENGTH = 600;
const DIALOGUE_LENGTH = 20_000;
/** A larger trace comes with only its top level open. */
const ROOMY_SPANS = 40;

function factOf(label: string, text: string | undefined, data: PageData): Fact[] {
  if (!text) return [];
  const lines = text.length > GLANCE_LENGTH * 2 ? [] : text.split("\n");
  if (lines.length > 0 && lines.length <= 16) return [{ label, text: displayed(text) }];
  return [{ label, text: cut(text, GLANCE_LENGTH), whole: data.block(text) }];
}

function promptOf({ root, trace }: Outline): string {
  if (trace.spans.some(({ kind }) => kind === "message")) return "";
  const first = ownModels(root)[0] ?? descendants(root).find((node) => isKind(node, "model"));
  const context = resolveRefs<Message>(trace.pool, (first && lastAttempt(first)?.context) ?? []);
  return contentText(context.findLast((message) => message?.role === "user")?.content);
}

/** The step at fault, where one is known: the injected fault, a failed check's span, or where the error began. */
function failingNodes({ root, summary }: Outline, causes: Causes): SpanNode[] {
  if (!isBad(summary.status) && !summary.fault) return [];
  const nodes = descendants(root);
  const injected = nodes.find(({ span }) =>
    span.kind === "http" ? span.fault : exchangesOf([span]).some(({ fault }) => fault),
  );
  if (injected) return [injected];
  const named = summary.checks.flatMap((check) => stepOf(check, root, causes) ?? []);
  if (named.length > 0) return named;
  const cause =
    nodes.findLast(({ span }) => span.error && span.error.message === summary.error?.message) ??
    nodes.findLast(({ span }) => span.interrupted) ??
    nodes.findLast((node) => isKind(node, "model") && lastAttempt(node)?.failure && summary.status === "errored");
  return cause ? [cause] : [];
}

/** The steps that the comparison has found for failed checks. */
type Causes = Map<CheckOutcome, SpanNode>;

function stepOf(check: CheckOutcome, root: SpanNode, causes: Causes): SpanNode | undefined {
  if (check.status !== "failed") return undefined;
  return causes.get(check) ?? descendants(root).find(({ span }) => span.id === check.span);
}

function aboutOf({ label, rate, isOld, outline }: PanelColumn): string {
  const { mode, model, recording, startedAt, trial } = outline.summary;
  const isReplay = mode === "replay" && model !== undefined;
  const called = mode === "live" ? modelText(outline.summary) : undefined;
  return dotted([
    !(isReplay && label === mode) && label,
    isReplay && `${outline.summary.outdated ? "recording" : "replay"} of ${oneLine(model)}`,
    called && label !== `live ${called}` && oneLine(called),
    recording?.server && `served by ${oneLine(recording.server)}`,
    recording && `recorded ${dateOf(recording.recordedAt)} in ${duration(recording.durationMs)}`,
    (mode === "live" || isOld) && dateOf(startedAt),
    rate && `${rate} · showing trial ${trial}`,
  ]);
}

function verdictOf(
  column: PanelColumn,
  facts: Fact[],
  { ids, causes }: { ids: Map<SpanNode, string>; causes: Causes },
  data: PageData,
): VerdictView {
  const { summary, trace, root } = column.outline;
  const hrefOf = (node: SpanNode | undefined): string | undefined => node && `#${ids.get(node)}`;
  const kind = summary.fault && cellKind(summary);
  const dialogue = dialogueOf(root).map(({ who, text, node, turns }) => ({
    who,
    text: displayed(shorten(text, DIALOGUE_LENGTH)),
    turns,
    href: `#${ids.get(node)}`,
  }));
  return {
    column: column.label,
    status: kind ?? column.status,
    mark: kind ? CELL_MARKS[kind] : MARKS[column.status],
    about: aboutOf(column),
    word: summary.outdated
      ? "outdated"
      : (kind ?? (column.status === "skipped" && column.rate ? "unfinished" : column.status)),
    stale: column.stale,
    warnings: summary.warnings?.map(displayed) ?? [],
    facts: [
      ...factOf("reason", summary.fault || summary.outdated ? undefined : ownMessage(summary), data),
      ...factOf("stack", summary.error?.stack?.replace(/^ +/gm, ""), data),
      ...facts,
      ...factOf("answer", dialogue.at(-1)?.text === summary.answer ? undefined : summary.answer, data),
      ...factOf("output", trace.output.trimEnd(), data),
    ],
    dialogue,
    checks: summary.checks.map((check) => ({
      status: check.status,
      mark: MARKS[check.status],
      label: checkTitle(check),
      href: hrefOf(stepOf(check, root, causes)),
      open: check.status !== "passed",
      facts:
        check.status === "skipped"
          ? factOf("skipped", check.actual ?? "no reason was given", data)
          : [...factOf("expected", check.expected, data), ...factOf("actual", check.actual, data)],
    })),
    files: summary.files?.map(fileLink) ?? [],
  };
}

/** `room` is how far the page can afford to open a tree that has nothing wrong. */
export function panelOf(
  id: string,
  columns: PanelColumn[],
  tools: CellTools & { data: PageData },
  room: Opening,
): Panel {
  const { data } = tools;
  const sides = columns.map(({ subject, outline }) => sideOf(subject, outline));
  const differences = differencesAmong(sides);
  const notable = differences.length > 0 || columns.some(({ status }) => isBad(status));
  const large = columns.some(({ outline }) => outline.trace.spans.length > ROOMY_SPANS);
  const causes: Causes = new Map(differences.flatMap(({ cause }) => (cause ? [[cause.check, cause.node]] : [])));
  const failing = columns.map(({ outline }) => failingNodes(outline, causes));
  const emphasis: Emphasis = {
    failing: new Set(failing.flat()),
    differing: new Set(differences.flatMap((difference) => difference.nodes)),
    opened: columns.flatMap(({ outline: { summary, root } }, at) =>
      isBad(summary.status) && failing[at]?.length === 0 ? ownModels(root).slice(-1) : [],
    ),
    opening: (room === "none" && notable) || (room === "nested" && large) ? "top" : room,
  };
  const builder = new RowBuilder(id, columns, emphasis, tools);
  // A graph is laid out here, and a dialogue links to its rows.
  const needsRows = ({ outline }: PanelColumn): boolean =>
    outline.summary.status !== "passed" ||
    outline.trace.spans.some(({ kind }) => kind === "graph" || kind === "message");
  const isUnbuilt = emphasis.opening === "none" && !columns.some(needsRows);
  const rows = [isUnbuilt ? builder.unbuiltRoot() : builder.root()];
  const prompts = columns.map(({ outline }) => promptOf(outline));
  const samePrompt = prompts.every((prompt) => prompt === prompts[0]);
  const linked = ({ sentence, nodes, cause }: Difference): Panel["differences"][number] => {
    const node = cause?.node ?? nodes.at(-1);
    return { sentence, href: node && `#${builder.ids.get(node)}` };
  };
  return {
    facts: samePrompt ? factOf("prompt", prompts[0], data) : [],
    verdicts: columns.map((column, index) => {
      const own = [
        ...factOf("prompt", samePrompt ? undefined : prompts[index], data),
        ...factOf("path", pathText(sides[index]?.steps ?? []), data),
      ];
      return verdictOf(column, own, { ids: builder.ids, causes }, data);
    }),
    differences: differences.map(linked),
    samePath: columns.length > 1 && differences.length === 0 ? samenessOf(sides) : undefined,
    rows,
    data: data.columns(columns, isUnbuilt),
  };
}
