import { groupBy } from "../base/json.ts";
import type { ChapterInfo } from "../results/run-format.ts";
import { INTERRUPTED } from "../scenario/verdict.ts";
import { isOwed, type PlannedJob } from "./plan.ts";
import type { ResultCollector } from "./result-collector.ts";
import { saveRecordings } from "./save-recordings.ts";

/** Runs jobs that are all live, or all offline, and gives their results to the collector. */
export type RunBatch = (jobs: PlannedJob[], live: boolean) => Promise<void>;

const byScenario = (planned: PlannedJob[]): PlannedJob[][] => [...groupBy(planned, ({ job }) => job.scenario).values()];
const isLive = ({ job }: PlannedJob): boolean => job.mode === "live";

/** Under `--update`, whether a scenario runs live is known only once its replay has run. */
export const isCertain = ({ job }: PlannedJob): boolean => job.record !== "update";

function needsLive(own: PlannedJob[], collector: ResultCollector): boolean {
  const replay = own.find(({ job, unrun }) => job.mode === "replay" && !unrun);
  return !replay || Boolean(collector.summaryOf(replay.job)?.outdated);
}

/** A scenario that every mode skipped has not been judged, and must not look as if it had. */
function conclude(own: PlannedJob[], collector: ResultCollector): void {
  const ran = own.find(({ unrun }) => !unrun);
  const isSkipped = ({ job }: PlannedJob): boolean => {
    const { status, message } = collector.summaryOf(job) ?? {};
    return status === "skipped" && message !== INTERRUPTED;
  };
  if (!ran || !isOwed(ran.scenario, collector.settings) || !own.every(isSkipped)) return;
  const message = `${collector.summaryOf(ran.job)?.message} So no mode judged it. Add a check for this mode, record it, or name the modes that it is for in its modes.`;
  collector.amend(ran.job, { name: "HarnessError", message });
}

/**
 * Runs a chapter's jobs offline, then live, and last those that read a recording which live may have replaced.
 * The collector must expect those that are certain.
 */
export async function runInOrder(
  chapter: ChapterInfo,
  planned: PlannedJob[],
  collector: ResultCollector,
  run: RunBatch,
): Promise<void> {
  const { record, update } = collector.settings;
  const waits = ({ job, scenario }: PlannedJob): boolean =>
    record && (job.mode === "replay" ? !update : job.mode === "mock" && Boolean(scenario.isRecorded));
  await run(
    planned.filter((each) => !isLive(each) && !waits(each)),
    false,
  );
  const scenarios = byScenario(planned).map((own) =>
    !update || needsLive(own, collector) ? own : own.filter(isCertain),
  );
  const live = scenarios.flat().filter(isLive);
  if (update) collector.expect(chapter, live);
  await run(live, true);
  if (record)
    saveRecordings(
      chapter,
      scenarios.map((own) => own.map(({ job }) => job)),
      collector,
    );
  await run(planned.filter(waits), false);
  for (const own of scenarios) conclude(own, collector);
}
