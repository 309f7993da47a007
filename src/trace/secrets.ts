import { unescape as decode } from "node:querystring";
import { KEY_VARIABLES } from "../protocol/providers.ts";

export interface Secret {
  /** What its placeholder calls it. */
  name: string;
  value: string;
}

export type Environment = Record<string, string | undefined>;

const SECRET_VARIABLE =
  /(^|_)(\w*KEY|\w*TOKEN|PASS|PWD(?<!^PWD)|PAT|AUTH|DSN|COOKIE)S?(_|$)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|AUTHORIZATION|CONNECTION_STRING/i;
// For the name of a header or a URL parameter. `keyword`, `author`, `sort_key` and `pageToken` are not credentials.
const CREDENTIAL_NAME =
  /(key|token|secret|password|passwd|credentials?|signature|cookie|authorization)$|(^|[-_])(auth|sig)$/i;
const BOOKKEEPING_NAME = /sort|page|next|cursor|continuation|sync|idempotency|cache|partition|websocket/i;
const SCHEME = /^(Bearer|Basic|Token)\s+/i;
const SHORTEST_BY_NAME = 12;
const SHORTEST = 6;

// Local servers tell their users to send these in place of a key. Hiding them would hide ordinary words.
const STAND_IN =
  /^(sk-)?(ollama|lm-?studio|not?[-_]?(key[-_]?)?(needed|required|key)|dummy|unused|anything|placeholder|undefined|localhost|password|postgres|Bearer)$/i;

export const isHideable = (value: string): boolean => value.length >= SHORTEST && !STAND_IN.test(value);

const namesCredential = (name: string): boolean => CREDENTIAL_NAME.test(name) && !BOOKKEEPING_NAME.test(name);

/** For a value that only its place suggests is a secret, as in `?key=weather`. */
const looksSecret = (value: string): boolean =>
  !/\s/.test(value) && (value.length >= SHORTEST_BY_NAME || (/\d/.test(value) && /[a-z]/i.test(value)));

const named = (name: string, values: string[]): Secret[] => values.filter(Boolean).map((value) => ({ name, value }));

/** The `user:password` of a URL, as it goes into a Basic header. */
export const userInfo = (url: URL): string => `${decode(url.username)}:${decode(url.password)}`;

/** It goes by the text, because a database's URL with several hosts does not parse. */
export function secretsInUrl(text: string): Secret[] {
  const [, user = "", password = ""] = /:\/\/([^/?#:]*)(?::([^/?#]*))?@/.exec(text) ?? [];
  const hidden = password || (user.length >= SHORTEST_BY_NAME && /\d/.test(user) ? user : "");
  const parameters = text.includes("?") ? [...text.matchAll(/[?&]([\w.-]+)=([^&#\s]+)/g)] : [];
  return [
    ...named("URL password", [decode(hidden), hidden]),
    ...parameters.flatMap(([, name = "", value = ""]) =>
      namesCredential(name) && looksSecret(decode(value)) ? named(`URL ${name}`, [decode(value), value]) : [],
    ),
  ];
}

/** The URL as it may be shown: no user or password, and no value for a parameter that is named like a key. */
export function publicUrl(url: URL): string {
  const query = url.search.replace(/([?&])([^=&]*)=[^&]*/g, (pair, mark: string, name: string) =>
    namesCredential(name) ? `${mark}${name}=withheld` : pair,
  );
  return url.origin + url.pathname + query;
}

/** The parts of a secret that turn up without the rest: a webhook's path, a key's lines, a header's token. */
function partsOf(value: string): string[] {
  const path = /^https?:\/\/[^/]+(\/[^?#\s]*\d[^?#\s]*)/.exec(value)?.[1] ?? "";
  const lines = value
    .split(/\r?\n|\\n/)
    .map((line) => line.trim())
    .filter((line) => /^[\w+/=-]{20,}$/.test(line));
  const fields = value.match(/(?<=(?:password|pwd|key)=)[^;\s]+/gi) ?? [];
  return [value.replace(SCHEME, ""), path.length >= SHORTEST_BY_NAME ? path : "", ...lines, ...fields];
}

export function secretsInEnvironment(env: Environment): Secret[] {
  return Object.entries(env).flatMap(([name, raw]) => {
    const value = raw?.trim() ?? "";
    const secret = KEY_VARIABLES.includes(name) || (value.length >= SHORTEST_BY_NAME && SECRET_VARIABLE.test(name));
    return [
      ...(secret ? named(name, [value, ...partsOf(value)]) : []),
      ...(value.includes("://") ? secretsInUrl(value) : []),
    ];
  });
}

export function secretsInHeaders(headers: Record<string, string>): Secret[] {
  return Object.entries(headers).flatMap(([header, text]) => {
    if (!namesCredential(header)) return [];
    const value = text.replace(SCHEME, "");
    const password = /^Basic /i.test(text) ? Buffer.from(value, "base64").toString().replace(/^.*?:/, "") : "";
    const cookies = header === "cookie" ? (text.match(/(?<==)[^;]{12,}/g) ?? []) : [];
    const certain = /authorization|api-?key|cookie/.test(header);
    return certain || looksSecret(value) ? named(`${header} header`, [value, password, ...cookies]) : [];
  });
}
