import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { digest } from "../base/digests.ts";
import { codeOf, writing } from "../base/errors.ts";
import { isOwned, writeOwned } from "../base/files.ts";
import { type LatestChapter, readStore, type Store } from "../results/latest.ts";
import { prune } from "../results/prune.ts";
import { type Outcome, orReport, type Reporter } from "../results/reporter.ts";
import { runFile, runsFolder } from "../results/run-format.ts";
import { runIds } from "../results/run-reader.ts";
import type { RunWriter } from "../results/run-writer.ts";
import { type ChapterJob, chapterPage } from "./html/chapter-page.ts";
import { type Contents, contentsOf, diffPageName, INDEX_NAME, isDiffPage, pageName } from "./html/contents.ts";
import type { Drafts } from "./html/drafts.ts";
import { indexPage } from "./html/index-page.ts";
import { chapterNotices } from "./html/overview.ts";
import { markerOf, PAGE_MARKER } from "./html/render.ts";
import { findings } from "./text/findings.ts";
import { updateLines } from "./text/update.ts";

/** Deletes the pages that belong to no chapter, unless a file is damaged or another run has begun since the store was read. */
function removeStalePages({ out, runs, problems }: Store, chapters: Contents[]): void {
  const known = new Set(runs.map((run) => run.info.id));
  if (problems.length > 0 || runIds(runsFolder(out)).some((id) => !known.has(id))) return;
  const wanted = new Set([INDEX_NAME, ...chapters.flatMap(({ pages }) => pages.map((page) => page.name))]);
  for (const name of readdirSync(out)) {
    if (name.endsWith(".html") && !wanted.has(name) && !isDiffPage(name) && isOwned(join(out, name), markerOf(name))) {
      rmSync(join(out, name), { force: true });
    }
  }
}

/**
 * Writes the index, and the pages of each chapter that is in `changed` or whose pages are missing or out of date.
 * Without `changed`, it writes every chapter. It returns a message for each page that could not be written, and adds
 * damaged traces to the store's problems.
 */
async function writePages(store: Store, changed?: Set<string>, drafts?: Drafts): Promise<string[]> {
  const [problems, damage] = [new Set<string>(), new Set<string>()];
  const collector: Reporter = { problem: ({ message }) => problems.add(message) };
  const write = (name: string, html: Buffer): void => writeOwned(join(store.out, name), html, PAGE_MARKER);
  const chapters = store.chapters.map((chapter) => contentsOf(chapter, store.runs.at(-1)?.info.id));
  for (const contents of chapters) {
    const { chapter, pages } = contents;
    const marks = new Set(contents.scenarios.flatMap(({ verdicts }) => verdicts.map(({ stale }) => stale)));
    const notices = chapterNotices(store, chapter);
    const state = digest([chapter.run === store.runs.at(-1), [...marks], notices]);
    const isCurrent = pages.every(({ name }) => isOwned(join(store.out, name), state));
    if (changed && isCurrent && !changed.has(chapter.info.id)) continue;
    const job: ChapterJob = { store, contents, notices, state, problems: damage, differing: new Set(), drafts };
    for (const [index, { name }] of [...pages.entries()].reverse()) {
      await orReport(collector, async () => write(name, await chapterPage(job, index)));
    }
  }
  store.problems.push(...damage);
  const hasDiff = isOwned(join(store.out, diffPageName(1)), PAGE_MARKER);
  await orReport(collector, () => write(INDEX_NAME, indexPage(store, chapters, [...problems], hasDiff)));
  if (existsSync(store.out))
    await orReport(collector, () => writing(store.out, () => removeStalePages(store, chapters)));
  return [...problems];
}

/** What a run that has just ended knows already. */
interface AfterRun extends Pick<Outcome, "project" | "earlier"> {
  changed?: Set<string>;
  drafts?: Drafts;
}

const MOST_TRIES = 4;

/** Changes when any run starts or ends. */
const stamp = (out: string): string =>
  runIds(runsFolder(out))
    .map((id) => `${id} ${statSync(runFile(join(runsFolder(out), id)), { throwIfNoEntry: false })?.size}`)
    .join();

/**
 * Writes the pages from the store. If another run ended or pruned meanwhile, it writes them again: so the last to
 * write has seen everything, and no lock is needed.
 */
export async function publish(
  out: string,
  { changed, project, earlier, drafts }: AfterRun = {},
): Promise<{ store: Store; problems: string[] }> {
  for (let tries = 1; ; tries++) {
    const before = stamp(out);
    try {
      const store = readStore(out, project, tries === 1 ? earlier : []);
      const problems = await writePages(store, changed, drafts);
      if (tries === MOST_TRIES || stamp(out) === before) return { store, problems };
    } catch (error) {
      if (codeOf(error) !== "ENOENT" || tries === MOST_TRIES) throw error;
    }
  }
}

/** Writes the pages of a run that has ended, and deletes what it has replaced. */
export async function publishRun(
  writer: RunWriter,
  outcome: Outcome,
  reporter: Reporter,
  drafts?: Drafts,
): Promise<void> {
  const [{ out, info }, { project, earlier }] = [writer, outcome];
  const changed = new Set(outcome.chapters.map(({ id }) => id));
  let published = await publish(out, { changed, project, earlier, drafts });
  const isGone = ({ info: { file }, run, removed }: LatestChapter): boolean =>
    !removed &&
    run.info.id !== info.id &&
    run.info.project === info.project &&
    !existsSync(resolve(project ?? ".", file));
  const gone = published.store.chapters.filter(isGone).map((chapter) => chapter.info.id);
  if (gone.length > 0) {
    writer.addToRun({ gone });
    published = await publish(out, { changed: new Set(gone), project });
  }
  const { store, problems } = published;
  for (const problem of store.problems) reporter.warning?.(problem);
  for (const message of problems) reporter.problem?.({ message, exitCode: 2 });
  const [only, ...others] = outcome.chapters;
  const first = join(out, only && others.length === 0 ? pageName(only.id) : INDEX_NAME);
  outcome.pages = {
    first,
    findings: [...findings(store, info.id), ...(info.update ? updateLines(store, info.id) : [])],
  };
  prune(store);
}
