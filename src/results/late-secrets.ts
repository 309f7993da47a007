import { groupBy } from "../base/json.ts";
import { Redactor } from "../secrets/redactor.ts";
import { redactPublished } from "./publish-files.ts";
import { redactResult } from "./redact-result.ts";
import { keyOf } from "./result.ts";
import { lineAt, loadResult } from "./run-reader.ts";
import type { RunWriter } from "./run-writer.ts";

/** Redacts and stores again the results that were stored before a value in them was recognised as a secret. */
export function hideLateSecrets(writer: RunWriter, redactor: Redactor): void {
  const { secrets } = redactor.knowledge;
  const late = secrets.slice(writer.secretsKnown ?? secrets.length);
  if (late.length === 0) return;
  writer.secretsKnown = secrets.length;
  const finder = new Redactor({ secrets: late });
  const scenarios = groupBy(writer.results, ({ summary }) => `${summary.chapter}/${summary.scenario}`);
  for (const own of scenarios.values()) {
    for (const { summary } of own) redactPublished(summary, writer.out, redactor);
    if (own.map(({ place }) => lineAt(place)).every((line) => finder.text(line) === line)) continue;
    // A scenario's results are rewritten together, because a sweep's reruns refer to their mock result's line.
    const latest = new Map(own.map((stored) => [keyOf(stored.summary), stored]));
    const places = own.map(({ place }) => place);
    for (const stored of own) writer.results.delete(stored);
    for (const stored of latest.values()) {
      const again = writer.addResult(redactResult(redactor, loadResult(stored)));
      // Updates the old object in place, because other code still holds it.
      writer.results.delete(again);
      writer.results.add(Object.assign(stored, again));
      writer.rewriteRecording.get(stored)?.();
    }
    writer.erase(places);
  }
}
