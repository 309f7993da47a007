// A large chapter's sections are rendered while it still runs, when this process has time to spare.

import { deflateRawSync, inflateRawSync } from "node:zlib";
import { digest } from "../../base/digests.ts";
import type { LatestScenario } from "../../results/latest.ts";
import type { ChapterInfo, PlannedKey } from "../../results/run-format.ts";
import type { StoredResult } from "../../results/run-reader.ts";
import { columnsOf } from "../columns.ts";
import { type ListedScenario, listScenario, PAGE_SCENARIOS } from "./contents.ts";
import { type SectionInputs, type Sections, sectionsOf } from "./sections.ts";

/** A page whose results are on their way. */
interface Pending {
  scenarios: LatestScenario[];
  due: number;
}

/** A digest of all the inputs of a page's sections. A result is identified by its place in the store. */
function keyOf({ latest, columns }: SectionInputs, scenarios: ListedScenario[]): string {
  const places = (results: StoredResult[]): string[] =>
    results.map(({ place, stale }) => `${place.file} ${place.offset} ${stale}`).sort();
  const stored = scenarios.map(({ scenario: { name, claim, results, earlier } }) => [
    name,
    claim,
    places(results),
    places(earlier),
  ]);
  return digest([latest, columns, stored]);
}

/** Renders a page from this run's first results. A draft is used only if the store ends up with exactly those results. */
export class Drafts {
  /** By chapter, and then by scenario. */
  readonly #pending = new Map<string, Map<string, { scenario: LatestScenario; page: Pending }>>();
  readonly #drafts = new Map<string, Promise<Sections | undefined>>();

  expect({ id, scenarios }: ChapterInfo, keys: PlannedKey[]): void {
    if (scenarios.length <= PAGE_SCENARIOS || this.#pending.has(id)) return;
    const pages: Pending[] = [];
    const places = scenarios.map((info, index) => {
      const at = Math.floor(index / PAGE_SCENARIOS);
      pages[at] ??= { scenarios: [], due: 0 };
      const scenario: LatestScenario = { ...info, results: [], earlier: [] };
      pages[at].scenarios.push(scenario);
      return { scenario, page: pages[at] };
    });
    for (const [index] of keys) if (places[index]) places[index].page.due++;
    this.#pending.set(id, new Map(places.map((place) => [place.scenario.name, place])));
  }

  add(stored: StoredResult): void {
    const { chapter, scenario: name } = stored.summary;
    const { scenario, page } = this.#pending.get(chapter)?.get(name) ?? {};
    if (!scenario || !page || page.due === 0) return;
    scenario.results.push(stored);
    if (--page.due > 0) return;
    const inputs = { latest: stored.runId, columns: columnsOf(page) };
    const listed = page.scenarios.map((each) => listScenario(each, inputs, ""));
    const draft = sectionsOf(inputs, listed).then(
      (sections) => ({ ...sections, html: deflateRawSync(sections.html, { level: 1 }) }),
      // The error is thrown again when the page is rendered without a draft.
      () => undefined,
    );
    this.#drafts.set(keyOf(inputs, listed), draft);
  }

  async take(inputs: SectionInputs, scenarios: ListedScenario[]): Promise<Sections | undefined> {
    const draft = await this.#drafts.get(keyOf(inputs, scenarios));
    return draft && { ...draft, html: inflateRawSync(draft.html) };
  }
}
