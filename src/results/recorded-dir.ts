// `lab.dir` has a new path in every run, so a recording has a placeholder for it.
import { pathToFileURL } from "node:url";
import { mapStrings } from "../base/json.ts";
import { escapeRegExp } from "../base/text.ts";
import type { Recording } from "../modes/replay/recording.ts";
import { type Finder, replaceAcrossEvents, replaceIn } from "../secrets/replace.ts";

export const LAB_DIR = "[lab.dir]";

const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
const inUrl = (dir: string): string => pathToFileURL(dir).pathname;

/** Finds the folder's path as it is, in JSON and in a URL. */
export const dirPattern = (dir: string): RegExp =>
  new RegExp([...new Set([inUrl(dir), inJson(dir), dir])].map(escapeRegExp).join("|"), "g");

function replaced(recording: Recording, pattern: RegExp, by: (text: string, at: number) => string): Recording {
  const find: Finder = (text) =>
    [...text.matchAll(pattern)].map(({ index, 0: { length } }) => ({
      start: index,
      end: index + length,
      text: by(text, index),
    }));
  const calls = recording.calls.map((call) =>
    call.response?.events
      ? { ...call, response: { ...call.response, events: replaceAcrossEvents(call.response.events, find) } }
      : call,
  );
  return mapStrings({ ...recording, calls }, (text) => replaceIn(text, find));
}

export const withDirHidden = (recording: Recording, dir: RegExp): Recording => replaced(recording, dir, () => LAB_DIR);

/** Replaces the placeholder with the real path. `dir` is called only if the recording has the placeholder. */
export const withDir = (recording: Recording, dir: () => string): Recording =>
  replaced(recording, new RegExp(escapeRegExp(LAB_DIR), "g"), (text, at) => {
    if (text.endsWith("file://", at)) return inUrl(dir());
    return /^\s*(\{\s*"|\[\s*["{])/.test(text) ? inJson(dir()) : dir();
  });
