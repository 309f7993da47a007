import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const EXTENSIONS = [".ts", ".mts", ".js", ".mjs"];
const SOURCE = /\.m?[jt]s$/;
const NOT_A_CHAPTER = /^[_.]|\.d\.m?ts$|\.test\.[^.]+$|^node_modules$/;

export interface ChapterFile {
  id: string;
  file: string;
  /** The file, or for a chapter that is a folder, the folder. */
  root: string;
  /** Why it cannot be loaded. */
  problem?: string;
}

export interface Discovery {
  folder: string;
  /** The project has no chapters, and these are the package's. */
  shipped: boolean;
  chapters: ChapterFile[];
}

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

function chaptersAt(folder: string, name: string): ChapterFile[] {
  const root = join(folder, name);
  if (NOT_A_CHAPTER.test(name)) return [];
  if (!isFolder(root)) return SOURCE.test(name) ? [{ id: name.replace(SOURCE, ""), file: root, root }] : [];
  const entries = EXTENSIONS.map((extension) => join(root, `index${extension}`));
  return entries.filter((file) => existsSync(file)).map((file) => ({ id: name, file, root }));
}

export function discover(project: string): Discovery {
  const shipped = !isFolder(join(project, "chapters"));
  const folder = shipped ? fileURLToPath(new URL("../chapters", import.meta.url)) : join(project, "chapters");
  // Ids name pages, so they must differ on a file system that ignores case.
  const byId = new Map<string, ChapterFile>();
  for (const chapter of readdirSync(folder)
    .sort()
    .flatMap((name) => chaptersAt(folder, name))) {
    const key = chapter.id.toLowerCase();
    const twin = byId.get(key);
    if (twin) twin.problem = `It has the same id as ${chapter.file}. Rename or remove one of them.`;
    else
      byId.set(
        key,
        key === "index" ? { ...chapter, problem: 'The id "index" is kept for the index page. Rename it.' } : chapter,
      );
  }
  return { folder, shipped, chapters: [...byId.values()] };
}

/** Links are left out, since an editor's lock file is one that leads nowhere. */
function sourcesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (/^\.|^node_modules$/.test(entry.name)) return [];
    return entry.isDirectory() ? sourcesIn(path) : entry.isFile() && SOURCE.test(entry.name) ? [path] : [];
  });
}

/** Changes when the chapter's source does. */
export function sourceDigest({ file, root }: ChapterFile): string {
  const hash = createHash("sha256");
  for (const each of new Set([file, ...(root === file ? [] : sourcesIn(root).sort())])) {
    hash.update(readFileSync(each, "utf8").replaceAll("\r\n", "\n"));
  }
  return hash.digest("hex").slice(0, 16);
}
