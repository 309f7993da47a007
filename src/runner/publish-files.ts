import { isUtf8 } from "node:buffer";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { mapStrings } from "../protocol/json.ts";
import { writing } from "../store/usage-error.ts";
import { BODY_LIMIT_TEXT, LIMITS } from "../trace/limits.ts";
import type { Redactor } from "../trace/redactor.ts";
import type { Result } from "../trace/result.ts";

const MAX_FILES = 1000;
// Any other file gets `.txt` added, so that a browser shows it, and never runs it.
const OPENS_SAFELY = /\.(txt|json|log|png|jpe?g|gif|webp|pdf)$/i;

/** Links are not followed, since they may lead to anything. */
function filesIn(root: string, folder = ""): string[] {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const name = folder ? `${folder}/${entry.name}` : entry.name;
    return entry.isDirectory() ? filesIn(root, name) : entry.isFile() ? [name] : [];
  });
}

function redactedCopy(file: string, redactor: Redactor): Buffer {
  if (statSync(file).size > LIMITS.bodyBytes)
    return Buffer.from(`This file was past ${BODY_LIMIT_TEXT}, and was not copied.\n`);
  const data = readFileSync(file);
  const encoding = isUtf8(data) ? "utf8" : "latin1";
  return Buffer.from(redactor.text(data.toString(encoding)), encoding);
}

/** Copies the files of a result's `lab.dir` into the report folder, and links the notes that name them. */
export function publishFiles(
  { summary, trace }: Result,
  dir: string,
  out: string,
  folder: string,
  redactor: Redactor,
): void {
  const names = statSync(dir, { throwIfNoEntry: false })?.isDirectory() ? filesIn(dir) : [];
  if (names.length > MAX_FILES)
    trace.output += `lab.dir has ${names.length} files. The first ${MAX_FILES} are published.\n`;
  const published = new Map<string, string>();
  for (const name of names.slice(0, MAX_FILES)) {
    let path = `${folder}/${redactor.text(name)}`;
    while (!OPENS_SAFELY.test(path) || (path !== `${folder}/${name}` && names.includes(path.slice(folder.length + 1))))
      path += ".txt";
    const target = join(out, path);
    writing(target, () => {
      mkdirSync(dirname(target), { recursive: true });
      writeFileSync(target, redactedCopy(join(dir, name), redactor));
    });
    published.set(name, path);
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
