import { existsSync, readFileSync } from "node:fs";
import { codeOf, UsageError } from "../store/usage-error.ts";

/** A user's UTF-8 file without its byte order mark, or nothing if there is none. */
export function readUserFile(file: string): string | undefined {
  if (!existsSync(file)) return undefined;
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(file));
  } catch (error) {
    // A Python virtual environment is often a folder called .env.
    if (codeOf(error) === "EISDIR") return undefined;
    throw new UsageError(`Could not read ${file} (${codeOf(error)}). Check its permissions.`);
  }
  if (text.includes("\0")) throw new UsageError(`${file} is not UTF-8 text; it may be UTF-16. Save it as UTF-8.`);
  return text;
}
