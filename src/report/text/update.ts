import { plural } from "../../base/text.ts";
import type { Store } from "../../results/latest.ts";
import { loadResult } from "../../results/run-reader.ts";
import { isBad } from "../../scenario/verdict.ts";
import { exchangesOf } from "../../trace/totals.ts";
import { outlineOf } from "../../view/outline.ts";
import { capped, indent, oneLine } from "../../view/wording.ts";
import { firstDifference, sideOf } from "../compare/difference.ts";
import { type Edit, editLines } from "../compare/edits.ts";
import { asRecorded, updateEdits, updateIn } from "../compare/update.ts";

const MOST_SCENARIOS = 20;

/** What the change that a run of `--update` met did to the agent. */
export function updateLines({ chapters }: Store, runId: string): string[] {
  const counts = { replayed: 0, fresh: 0, kept: 0, made: 0, saved: 0 };
  const [edits, changed]: [Edit[][], string[]] = [[], []];
  for (const { info, scenarios } of chapters) {
    for (const { name, results } of scenarios) {
      const own = results.filter(
        ({ runId: id, summary }) => id === runId && (summary.outdated || summary.status !== "skipped"),
      );
      const live = own.find(({ summary }) => summary.mode === "live");
      if (!live) {
        if (own.some(({ summary }) => summary.mode === "replay" && !summary.outdated)) counts.replayed++;
        continue;
      }
      const result = loadResult(live);
      const attempts = exchangesOf(result.trace.spans);
      const [made, saved] = [
        attempts.filter(({ sent }) => sent).length,
        attempts.filter(({ recorded }) => recorded).length,
      ];
      counts.made += made;
      counts.saved += saved;
      const { before } = updateIn(own) ?? {};
      if (!before) {
        counts.fresh++;
        continue;
      }
      const [old, now] = [outlineOf(loadResult(before)), asRecorded(result)];
      edits.push(updateEdits(old, now));
      const { sentence } = firstDifference(sideOf("the old run", old), sideOf("the new run", now)) ?? {};
      const { status } = live.summary;
      const fate = isBad(status) ? `, and ${status}` : "";
      if (!sentence && !fate) counts.kept++;
      else {
        const what = sentence ? ` took another path${fate}. ${sentence}` : ` kept its path, but ${status}.`;
        changed.push(`${info.id} › ${oneLine(name)}${what} (${plural(made, "call")} made, ${saved} saved)`);
      }
    }
  }
  const { replayed, fresh, kept, made, saved } = counts;
  const state = [
    `${plural(replayed, "scenario")} still replay${replayed === 1 ? "s" : ""}`,
    edits.length > 0 && `${edits.length} no longer did`,
    fresh > 0 && `${fresh} had no recording`,
  ];
  const distinct = editLines(edits);
  return [
    `Update: ${state.filter(Boolean).join(", ")}. ${plural(made, "model call")} made, ${saved} saved.`,
    ...(distinct.length > 0 ? ["What changed:", ...distinct.map(indent)] : []),
    ...(edits.length > 0 ? [`${kept} of ${edits.length} kept their path and passed.`] : []),
    ...capped(changed, MOST_SCENARIOS, "scenario").map(indent),
  ];
}
