import { objectOf, objectsOf, stringOf } from "../base/json.ts";
import { printable } from "../base/text.ts";

const CHUNK_LENGTH = 8000;

export const displayed = (text: string): string => printable(text.replaceAll("\r\n", "\n"));

/** Whether a text gets a box that scrolls. */
export const isLong = (text: string): boolean => text.length > 1000 || text.split("\n", 21).length > 20;

/** Pieces that a browser lays out only when they come into view, so that megabytes of text freeze nothing. */
export function chunksOf(text: string): string[] {
  const chunks: string[] = [];
  for (let start = 0; start < text.length; ) {
    let chunk = text.slice(start, start + CHUNK_LENGTH);
    if (start + CHUNK_LENGTH < text.length) {
      const gap = chunk.lastIndexOf("\n") + 1 || chunk.lastIndexOf(" ") + 1;
      chunk = gap > CHUNK_LENGTH / 8 ? chunk.slice(0, gap) : chunk.replace(/[\ud800-\udbff]$/, "");
    }
    chunks.push(chunk);
    start += chunk.length;
  }
  return chunks;
}

function placeholder(part: Record<string, unknown>): string {
  const type = stringOf(part.type);
  const fields = { ...part, ...objectOf(part[type]), ...objectOf(part.source) };
  const source = [fields.url, fields.image_url, fields.file_data, fields.data].map(stringOf).find(Boolean) ?? "";
  const isAddress = /^https?:/.test(source);
  const facts = [
    stringOf(fields.filename ?? fields.file_id),
    source.match(/^data:([^;,]{1,100})/)?.[1] ?? stringOf(fields.media_type ?? fields.format),
    isAddress ? source.slice(0, 200) : source && `${Math.round((source.length * 0.75) / 1000) || 1} KB`,
  ].filter(Boolean);
  const label = type.replace(/^input_|_url$/g, "") || "content";
  return `[${label}${facts.length > 0 ? `: ${facts.join(", ")}` : ""}]`;
}

/** A message's content, with a label such as `[image: image/png, 12 KB]` for each part that is not text. */
export function contentText(content: unknown): string {
  if (typeof content === "string") return content;
  return objectsOf(content)
    .map((part) => (typeof part.text === "string" ? part.text : stringOf(part.refusal) || placeholder(part)))
    .join("\n");
}
