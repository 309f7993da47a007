import { isUtf8 } from "node:buffer";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { codeOf, messageOf } from "../base/errors.ts";
import { mapStrings } from "../base/json.ts";
import { BODY_LIMIT_TEXT, LIMITS } from "../base/limits.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Result, Summary } from "./result.ts";

const MAX_FILES = 1000;
// Any other file gets `.txt` added, so that a browser shows it, and never runs it.
const OPENS_SAFELY = /\.(txt|json|log|png|jpe?g|gif|webp|pdf)$/i;

/** The characters that GitHub's `upload-artifact` refuses in a name, and a leading dot, which makes it skip the file. */
const NOT_UPLOADED = /["*:<>?|\\\r\n]|(?<=^|\/)\./g;

type Skip = (name: string, why: string) => void;

/** Links are not followed, since they may lead to anything. */
function filesIn(root: string, folder: string, skip: Skip): string[] {
  try {
    return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
      const name = folder ? `${folder}/${entry.name}` : entry.name;
      return entry.isDirectory() ? filesIn(root, name, skip) : entry.isFile() ? [name] : [];
    });
  } catch (error) {
    if (codeOf(error) !== "ENOENT") skip(`${folder}/`, codeOf(error));
    return [];
  }
}

function copyRedacted(from: string, to: string, redactor: Redactor): void {
  if (statSync(from).size > LIMITS.bodyBytes) throw new Error(`it is past ${BODY_LIMIT_TEXT}`);
  const data = readFileSync(from);
  const encoding = isUtf8(data) ? "utf8" : "latin1";
  mkdirSync(dirname(to), { recursive: true });
  writeFileSync(to, redactor.text(data.toString(encoding)), encoding);
}

/** Copies the files of a result's `lab.dir` into the report folder, and links the notes that name them. */
export function publishFiles(
  { summary, trace }: Result,
  dir: string,
  out: string,
  folder: string,
  redactor: Redactor,
): void {
  // A file that cannot be published is noted in the output, and does not fail the result.
  const skip: Skip = (name, why) => {
    trace.output += `Not published from lab.dir: ${name} (${why})\n`;
  };
  const names = filesIn(dir, "", skip);
  if (names.length > MAX_FILES) skip(`${names.length - MAX_FILES} files`, `past the limit of ${MAX_FILES}`);
  const published = new Map<string, string>();
  const taken = new Set(names);
  for (const name of names.slice(0, MAX_FILES)) {
    const safe = redactor.text(name).replace(NOT_UPLOADED, "_");
    let copy = safe;
    while (!OPENS_SAFELY.test(copy) || (copy !== name && taken.has(copy))) copy += ".txt";
    taken.add(copy);
    const path = `${folder}/${copy}`;
    try {
      copyRedacted(join(dir, name), join(out, path), redactor);
      published.set(name, path);
    } catch (error) {
      skip(name, codeOf(error) || messageOf(error));
    }
  }
  if (published.size > 0) summary.files = [...published.values()];
  for (const note of trace.spans.flatMap((span) => span.notes ?? [])) {
    const named = new Set<string>();
    note.data = mapStrings(note.data, (text) => {
      const name = text.replaceAll(dir + sep, "");
      const path = published.get(name.replaceAll(sep, "/"));
      if (path) named.add(path);
      return name;
    });
    if (named.size > 0) note.files = [...named];
  }
}

/** Redacts a result's published files again. */
export function redactPublished({ files = [] }: Summary, out: string, redactor: Redactor): void {
  for (const file of files) copyRedacted(join(out, file), join(out, file), redactor);
}
