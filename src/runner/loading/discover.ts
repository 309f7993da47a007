import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { globSync } from "tinyglobby";
import { digestOf } from "../../base/digests.ts";

const SOURCE = /\.m?[jt]s$/;
const INDEX = /^index\.m?[jt]s$/;
const NOT_A_CHAPTER = /^[_.]|\.d\.m?ts$|\.test\.[^.]+$|^node_modules$/;
const READS_AS_A_CHAPTER = /\bdefineChapter\b|^(?=[\s\S]*\bexport\s+default\b)(?=[\s\S]*\bscenarios\b)/;

export interface ChapterFile {
  id: string;
  file: string;
  /** The file, or for a chapter that is a folder, the folder. */
  root: string;
  /** Why it cannot be loaded. */
  problem?: string;
}

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

/** Makes an id from a path relative to the project: `chapters/billing/refunds.ts` is `billing.refunds`. */
export function chapterId(path: string): string {
  const parts = path
    .replace(SOURCE, "")
    .split(/[\\/]/)
    .filter((part) => !/^\.*$/.test(part));
  const last = parts.length - 1;
  const kept = parts.filter((part, at) =>
    at < last ? part !== "chapters" : part !== "index" || at === 0 || parts[at - 1] === "chapters",
  );
  // The id goes into file names, which must be valid on any file system and in a CI artifact.
  return kept.join(".").replace(/["*:<>?|\r\n]|^[_.]/g, "-");
}

/** A source file directly in `chapters/` is always a chapter. Elsewhere its text decides, since helpers lie beside it. */
function isChapter(file: string, isTop: boolean): boolean {
  const name = basename(file);
  if (!SOURCE.test(name) || NOT_A_CHAPTER.test(name)) return false;
  return isTop || (existsSync(file) && READS_AS_A_CHAPTER.test(readFileSync(file, "utf8")));
}

function filesUnder(folder: string, seen = new Set<string>()): string[] {
  if (seen.size === seen.add(realpathSync(folder)).size) return [];
  return readdirSync(folder)
    .sort()
    .flatMap((name) => {
      const path = join(folder, name);
      if (isFolder(path)) return NOT_A_CHAPTER.test(name) ? [] : filesUnder(path, seen);
      const inTop = (up: string): boolean => basename(up) === "chapters";
      return isChapter(path, inTop(folder) || (INDEX.test(name) && inTop(dirname(folder)))) ? [path] : [];
    });
}

/** Ids name pages, so they must differ on a file system that ignores case. */
export function asChapters(project: string, files: string[]): ChapterFile[] {
  const byId = new Map<string, ChapterFile>();
  for (const file of new Set(files)) {
    const id = chapterId(relative(project, file));
    const key = id.toLowerCase();
    const twin = byId.get(key);
    const problem = key === "index" ? 'The id "index" is kept for the index page. Rename it.' : undefined;
    if (twin) twin.problem = `It has the same id as ${file}. Rename or remove one of them.`;
    else byId.set(key, { id, file, root: INDEX.test(basename(file)) ? dirname(file) : file, problem });
  }
  return [...byId.values()];
}

/** The chapter files at a path, which may be a file or a folder. */
export function filesAt(project: string, path: string): string[] {
  const whole = resolve(project, path);
  return isFolder(whole) ? filesUnder(whole) : SOURCE.test(path) && existsSync(whole) ? [whole] : [];
}

/** The chapter files that a glob matches, or that are in a folder that it matches. */
export function filesMatching(project: string, glob: string): string[] {
  const options = { cwd: project, absolute: true, onlyFiles: false, expandDirectories: false };
  return globSync(glob, { ...options, ignore: ["**/node_modules"] })
    .sort()
    .map((path) => resolve(path))
    .flatMap((path) =>
      isFolder(path) ? filesUnder(path) : isChapter(path, basename(dirname(path)) === "chapters") ? path : [],
    );
}

/** Symbolic links are skipped, because an editor's lock file is a broken link. */
function sourcesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (/^\.|^node_modules$/.test(entry.name)) return [];
    return entry.isDirectory() ? sourcesIn(path) : entry.isFile() && SOURCE.test(entry.name) ? [path] : [];
  });
}

export const sourceDigest = ({ file, root }: ChapterFile): string =>
  digestOf(new Set([file, ...(root === file ? [] : sourcesIn(root).sort())]));
