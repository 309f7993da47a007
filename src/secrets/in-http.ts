// The credentials in a tool's HTTP and data. These are mostly data, in which a field called `key` is seldom a secret.
import { mapLeaves, parseJson } from "../base/json.ts";
import { looksGenerated, looksSecret, namesCredential, type Secret, secretsInUrl } from "./find.ts";
import { fieldSecret } from "./placeholders.ts";

/** A name's last word says what it holds, so `secretary` and `authorization_status` are data. */
const CERTAIN =
  /(authorization|passw(or)?d|passphrase|secret|cookie|connection_?string|(api|access|private|secret|session|signing)[-_]?key|(access|auth|refresh|id|session|bearer)[-_]?token)s?([-_]?(value|string|hash|confirm(ation)?|new|old|\d+))?$|^(jwt|pwd|(client_)?assertion|(device|auth)_code|code_verifier)$/i;
/** These name a credential only sometimes, so the value decides. */
const DOUBTFUL = /key$|^((authorization_?)?code|app_?id|session(_?id)?|sid)$/i;
const BOOKKEEPING = /(sort|page|cache|partition|idempotency)[-_]?key$/i;
/** An object of credentials, and the fields in it that are one whatever they look like. */
const HOLDER = /(credentials?|secrets|^auth)$/i;
const CERTAIN_IN_HOLDER = /^(pin|pw|pass|key|token)$/i;
/** A number under any other name, such as `cookies`, is a count. */
const MAY_BE_NUMBER = /pass|pw|pin|secret|key|token/i;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
/** As GraphQL and source code write a field. */
const FIELD_IN_TEXT = /(?<![\w-])([\w-]{1,60})"? ?[:=] ?"((?:[^"\\\n]|\\.){1,4000})"/g;

export const isCertainName = (name: string): boolean => CERTAIN.test(name);

function isCredential(name: string, value: string, holder = ""): boolean {
  if (isCertainName(name)) return value !== "";
  if (
    HOLDER.test(holder) &&
    (CERTAIN_IN_HOLDER.test(name) ? value !== "" : !/id$/i.test(name) && looksGenerated(value))
  )
    return true;
  if (name === "key" && UUID.test(value)) return false;
  if (DOUBTFUL.test(name)) return !BOOKKEEPING.test(name) && looksGenerated(value);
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
    // A field called `value` goes by the name of what it is the value of.
    const names = path.slice(-100).split(/[.[\]]/);
    const [name = "", holder] = names.filter((each) => !/^(\d*|value)$/i.test(each)).reverse();
    const isLongNumber = typeof value === "number" && /^\d{4,}$/.test(String(value)) && MAY_BE_NUMBER.test(name);
    if (typeof value !== "string" && !isLongNumber) return;
    const text = String(value);
    found.push(isCredential(name, text, holder) ? [fieldSecret(name, text)] : secretsInText(text));
  });
  return found.flat();
}
