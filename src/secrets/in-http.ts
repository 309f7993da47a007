// The credentials in a tool's HTTP and data.

import { mapLeaves, parseJson } from "../base/json.ts";
import { looksGenerated, looksSecret, type Secret, secretsInUrl } from "./find.ts";
import { field, namesCredential } from "./names.ts";
import { fieldSecret } from "./placeholders.ts";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
/** Matches `name: "value"` and `name = "value"`, as in GraphQL and source code. */
const FIELD_IN_TEXT = /(?<![\w-])([\w-]{1,60})"? ?[:=] ?"((?:[^"\\\n]|\\.){1,4000})"/g;

function isCredential(name: string, value: string, holder = ""): boolean {
  if (field.isCredential(name)) return value !== "";
  if (
    field.holdsCredentials(holder) &&
    (field.isCredentialInHolder(name) ? value !== "" : !/id$/i.test(name) && looksGenerated(value))
  )
    return true;
  if (name === "key" && UUID.test(value)) return false;
  if (field.isDoubtful(name)) return !field.isBookkeeping(name) && looksGenerated(value);
  return namesCredential(name) && looksSecret(value);
}

function secretsInText(text: string): Secret[] {
  if (/^\w+:\/\//.test(text)) return secretsInUrl(text);
  const json = /^\s*[[{]/.test(text) ? parseJson(text) : undefined;
  if (json) return secretsInData(json);
  return [...text.matchAll(FIELD_IN_TEXT)].flatMap(([, name = "", value = ""]) =>
    isCredential(name, value) ? fieldSecret(name, value) : [],
  );
}

/** The credentials in a parsed query, form or JSON body, or in a text. */
export function secretsInData(data: unknown): Secret[] {
  const found: Secret[][] = [];
  mapLeaves(data, (value, path) => {
    // A field called `value` takes its parent's name, as in `{ token: { value } }`.
    const names = path.slice(-100).split(/[.[\]]/);
    const [name = "", holder] = names.filter((each) => !/^(\d*|value)$/i.test(each)).reverse();
    const isLongNumber = typeof value === "number" && /^\d{4,}$/.test(String(value)) && field.mayHoldNumber(name);
    if (typeof value !== "string" && !isLongNumber) return;
    const text = String(value);
    found.push(isCredential(name, text, holder) ? [fieldSecret(name, text)] : secretsInText(text));
  });
  return found.flat();
}
