// From a file to a log: its size, its JSON and its format.
import { statSync } from "node:fs";
import { codeOf, messageOf, UsageError } from "../base/errors.ts";
import { readUserFile } from "../base/files.ts";
import { objectOf, objectsOf } from "../base/json.ts";
import { IMPORT_BYTES } from "../base/limits.ts";
import { readHar, readOwnRecording } from "./formats/exchanges.ts";
import { readMessageLists } from "./formats/message-lists.ts";
import { findObservations, findSpans, hasSpanEnvelope } from "./formats/span-lists.ts";
import { readSpans } from "./formats/spans.ts";
import type { Log } from "./log.ts";
import { parseLogged } from "./shapes/long-integers.ts";

interface Format {
  label: string;
  /** Nothing, for a document of another format. */
  read(document: unknown, file: string): Log | undefined;
}

const FORMATS: Format[] = [
  {
    label: "an agentlab recording",
    read(document, file) {
      const { agentlab, recordedAt, calls } = objectOf(document);
      return agentlab === "recording" || (recordedAt && calls) ? readOwnRecording(file) : undefined;
    },
  },
  {
    label: "a HAR",
    read(document) {
      const { entries } = objectOf(objectOf(document).log);
      return Array.isArray(entries) ? readHar(objectsOf(entries)) : undefined;
    },
  },
  {
    label: "a Langfuse export",
    read(document) {
      const spans = findObservations(document);
      return spans.length > 0 || objectOf(document).observations ? readSpans(spans) : undefined;
    },
  },
  {
    label: "OpenTelemetry spans",
    read(document) {
      const spans = findSpans(document);
      return spans.length > 0 || hasSpanEnvelope(document) ? readSpans(spans) : undefined;
    },
  },
  { label: "a list of messages", read: readMessageLists },
];

const CHOICES = `agentlab imports JSON or JSON Lines that is one of: ${FORMATS.map(({ label }) => label).join(", ")}.`;

function sizeOf(file: string): number {
  try {
    const stats = statSync(file);
    if (stats.isFile()) return stats.size;
  } catch (error) {
    if (codeOf(error) === "ENOENT") throw new UsageError(`${file} does not exist. Check the path.`);
    throw new UsageError(`Could not read ${file} (${codeOf(error)}). Check the path and its permissions.`);
  }
  throw new UsageError(`${file} is not a file. Name one file, such as trace.json.`);
}

/** Says where the JSON breaks without quoting it, since the text nearby may be a key. */
function parse(file: string, text: string): unknown {
  try {
    // Only JSON.parse says where it breaks.
    return parseLogged(text) ?? JSON.parse(text);
  } catch (error) {
    const lines = text.split("\n");
    const values = lines.map((line) => (line.trim() ? parseLogged(line) : null));
    if (!values.includes(undefined)) return values.filter((value) => value !== null);
    if (!/^\s*[[{]/.test(text)) throw new UsageError(`${file} is in an unknown format: it is not JSON. ${CHOICES}`);
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const isJsonLines = values.find((value) => value !== null) !== undefined;
    const line = isJsonLines
      ? values.indexOf(undefined) + 1
      : position && text.slice(0, Number(position)).split("\n").length;
    throw new UsageError(
      `${file} is not valid JSON${line ? ` at line ${line}` : ""}. It may be cut short, or have a comment or a trailing comma. Mend it, or export it again.`,
    );
  }
}

export function readLog(file: string): Log & { format: string } {
  const [size, megabyte] = [sizeOf(file), 1024 * 1024];
  if (size > IMPORT_BYTES) {
    throw new UsageError(
      `${file} is ${Math.ceil(size / megabyte)} MB, past the limit of ${IMPORT_BYTES / megabyte} MB. Export only the run that you want to test.`,
    );
  }
  const text = readUserFile(file) ?? "";
  if (!text.trim()) throw new UsageError(`${file} is empty: it has no content. Export the run again.`);
  const document = parse(file, text);
  for (const { label, read } of FORMATS) {
    const log = read(document, file);
    if (log) return { ...log, format: label };
  }
  throw new UsageError(`${file} is in an unknown format. ${CHOICES}`);
}
