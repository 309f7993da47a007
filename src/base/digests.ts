import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

const PLAIN = /^[a-z0-9][a-z0-9_-]{0,99}$/;
const RESERVED_ON_WINDOWS = /^(con|prn|aux|nul|com\d|lpt\d)$/;

/**
 * A file name for any text, safe and distinct on every file system, including those that ignore case.
 * A plain name is kept. Any other gets a digest after a dot, which no plain name has.
 */
export function fileNameFor(text: string): string {
  if (PLAIN.test(text) && !RESERVED_ON_WINDOWS.test(text)) return text;
  const slug = (text.toLowerCase().match(/[a-z0-9_]+/g) ?? ["unnamed"]).join("-").slice(0, 60);
  const digest = createHash("sha256").update(JSON.stringify(text)).digest("hex").slice(0, 12);
  return `${RESERVED_ON_WINDOWS.test(slug) ? `${slug}_` : slug}.${digest}`;
}

export const digest = (data: unknown): string =>
  createHash("sha256").update(JSON.stringify(data)).digest("hex").slice(0, 16);

/** Changes when the text of these files does, whatever their line ends. */
export function digestOf(files: Iterable<string>): string {
  const hash = createHash("sha256");
  for (const file of files) hash.update(readFileSync(file, "utf8").replaceAll("\r\n", "\n"));
  return hash.digest("hex").slice(0, 16);
}
