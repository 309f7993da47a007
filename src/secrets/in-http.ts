// The credentials in a tool's HTTP. Its bodies are mostly data, in which a field called `key` is seldom a secret.
import { mapLeaves } from "../base/json.ts";
import { looksGenerated, looksSecret, namesCredential, type Secret, secretsInUrl } from "./find.ts";

const CERTAIN =
  /authorization|passw(or)?d|passphrase|secret|cookie|connection_?string|(api|access|private|session|signing)[-_]?key|(access|auth|refresh|id|session|bearer)[-_]?token|^(jwt|pwd|(client_)?assertion|(device|auth)_code|code_verifier)$/i;
/** These name a credential only sometimes, so the value decides. */
const DOUBTFUL = /key$|^(code|app_?id|session(_?id)?|sid)$/i;
/** A field that says something about a credential, and is none. */
const ABOUT =
  /(type|name|ur[il]|arn|expires\w*|expiry|endpoint|length|hint|method|required|[a-z]At|_at|_in|_on|secret_?id)$/i;

function isCredential(name: string, value: string): boolean {
  if (CERTAIN.test(name)) return !ABOUT.test(name) && value !== "";
  if (DOUBTFUL.test(name))
    return !/(sort|page|cache|partition|idempotency)[-_]?key$/i.test(name) && looksGenerated(value);
  return namesCredential(name) && looksSecret(value);
}

/** The credentials in a parsed query, form or JSON body. */
export function secretsInData(data: unknown): Secret[] {
  const found: Secret[] = [];
  mapLeaves(data, (value, path) => {
    if (typeof value !== "string") return;
    const name = /([^.[\]]*)[[\]\d]*$/.exec(path.slice(-100))?.[1] ?? "";
    if (isCredential(name, value)) found.push({ name: `${name} field`, value: value.replace(/^Bearer /i, "") });
    else if (/^\w+:\/\//.test(value)) found.push(...secretsInUrl(value));
  });
  return found;
}
