import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock, ReadResourceResult } from "@modelcontextprotocol/client";

const placeholder = (kind: string, ...facts: (string | undefined)[]): string =>
  `[${kind}: ${facts.filter(Boolean).join(", ")}]`;

const sizeOf = (base64: string): string => `${Buffer.byteLength(base64, "base64")} bytes`;

export function resourceText(contents: ReadResourceResult["contents"][number]): string {
  if ("text" in contents) return contents.text;
  return placeholder("binary resource", contents.uri, contents.mimeType, sizeOf(contents.blob));
}

/** What a model reads for one block. Anything but text becomes a placeholder that says what was there. */
export function blockText(block: ContentBlock): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "image":
    case "audio":
      return placeholder(block.type, block.mimeType, sizeOf(block.data));
    case "resource":
      return resourceText(block.resource);
    case "resource_link":
      return placeholder("resource link", block.uri, block.name, block.mimeType, block.description);
  }
}

function isJsonOf(text: string, value: unknown): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(text), value);
  } catch {
    return false;
  }
}

/** A tool result as text: one line per block, then the structured content as JSON unless a block already holds it. */
export function resultText({ content, structuredContent }: CallToolResult): string {
  const texts = content.map(blockText);
  if (structuredContent !== undefined && !texts.some((text) => isJsonOf(text, structuredContent)))
    texts.push(JSON.stringify(structuredContent));
  return texts.join("\n");
}
