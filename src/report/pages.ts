import { join } from "node:path";
import Handlebars from "handlebars/lib/handlebars.runtime.js";
import type { Store } from "../store/latest.ts";
import { writeOwned } from "../store/owned-file.ts";
import { loadResult } from "../store/run-reader.ts";
import { UsageError } from "../store/usage-error.ts";
import { outlineOf } from "./outline.ts";
import { resultLines } from "./text-tree.ts";

const MARKER = "<!-- agentlab page";

export const pageFile = (out: string, chapterId: string): string => join(out, `${chapterId}.html`);

/** Writes the index and each changed chapter's page, and returns what went wrong. */
export async function writePages(store: Store, changed?: Set<string>): Promise<string[]> {
  const problems: string[] = [];
  const text = Handlebars.escapeExpression;
  const write = (id: string, body: () => string): void => {
    try {
      writeOwned(pageFile(store.out, id), `<!doctype html>${MARKER} --><meta charset="utf-8">${body()}`, MARKER);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      problems.push(error.message);
    }
  };
  for (const { info, scenarios } of store.chapters.filter(({ info }) => changed?.has(info.id) ?? true)) {
    const results = scenarios.flatMap((scenario) => scenario.results);
    write(
      info.id,
      () => `<pre>${text(results.flatMap((each) => resultLines(outlineOf(loadResult(each)), [])).join("\n"))}</pre>`,
    );
  }
  write("index", () =>
    store.chapters.map(({ info }) => `<p><a href="${encodeURIComponent(info.id)}.html">${text(info.id)}</a>`).join(""),
  );
  return problems;
}
