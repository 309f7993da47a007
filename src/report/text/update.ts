import { type Line, plural } from "../../base/text.ts";
import type { Store } from "../../results/latest.ts";
import { loadResult } from "../../results/run-reader.ts";
import { isBad } from "../../scenario/verdict.ts";
import { exchangesOf } from "../../trace/totals.ts";
import { capped, indent, indentLine, oneLine } from "../../view/wording.ts";
import { contrastOf, samenessOf } from "../compare/difference.ts";
import { distinctEdits, type Edit } from "../compare/edits.ts";
import { sideOf } from "../compare/sides.ts";
import { compareUpdate, updateIn } from "../compare/update.ts";
import { editListLines } from "./edits.ts";

const MOST_SCENARIOS = 20;

/** The summary of an `--update` run: what was edited, and how that changed the agent's paths. */
export function updateLines({ chapters }: Store, runId: string): Line[] {
  const counts = { replayed: 0, fresh: 0, kept: 0, made: 0, saved: 0 };
  const [edits, changed]: [Edit[][], string[]] = [[], []];
  for (const { info, scenarios } of chapters) {
    for (const { name, results } of scenarios) {
      const ofRun = results.filter((result) => result.runId === runId);
      const own = ofRun.filter(({ summary }) => summary.status !== "skipped");
      const live = own.find(({ summary }) => summary.mode === "live");
      if (!live) {
        if (own.some(({ summary }) => summary.mode === "replay")) counts.replayed++;
        continue;
      }
      const result = loadResult(live);
      const attempts = exchangesOf(result.trace.spans);
      const made = attempts.filter(({ sent }) => sent).length;
      const saved = attempts.filter(({ recorded }) => recorded).length;
      counts.made += made;
      counts.saved += saved;
      const { miss } = updateIn(ofRun) ?? {};
      if (!miss || !result.before) {
        counts.fresh++;
        continue;
      }
      const { old, now, edits: ownEdits } = compareUpdate(result.before, result, miss);
      edits.push(ownEdits);
      const sides = [sideOf("the old run", old), sideOf("the new run", now)] as const;
      const sentence = contrastOf(...sides)
        .leading.map((each) => each.sentence)
        .join(" ");
      const { status } = live.summary;
      const andStatus = isBad(status) ? `, and ${status}` : "";
      const reworded = !sentence && samenessOf([...sides]).names;
      if (!sentence && !andStatus) counts.kept++;
      if (!sentence && !andStatus && !reworded) continue;
      const kept = ` kept its path${reworded ? `, with other words in ${reworded}` : ""}${andStatus && `, but ${status}`}.`;
      const what = sentence ? ` took another path${andStatus}. ${sentence}` : kept;
      changed.push(`${info.id} › ${oneLine(name)}${what} (${plural(made, "call")} made, ${saved} saved)`);
    }
  }
  const { replayed, fresh, kept, made, saved } = counts;
  const state = [
    `${plural(replayed, "scenario")} still replay${replayed === 1 ? "s" : ""}`,
    edits.length > 0 && `${edits.length} no longer did`,
    fresh > 0 && `${fresh} had no recording`,
  ];
  const distinct = editListLines(distinctEdits(edits));
  return [
    `Update: ${state.filter(Boolean).join(", ")}. ${plural(made, "model call")} made, ${saved} saved.`,
    ...(distinct.length > 0 ? ["What changed:", ...distinct.map(indentLine)] : []),
    ...(edits.length > 0 ? [`${kept} of ${edits.length} kept their path and passed.`] : []),
    ...capped(changed, MOST_SCENARIOS, "scenario").map(indent),
  ];
}
