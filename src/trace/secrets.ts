import { KEY_VARIABLES } from "../protocol/providers.ts";

export interface Secret {
  /** What its placeholder calls it. */
  name: string;
  value: string;
}

export type Environment = Record<string, string | undefined>;

const SECRET_VARIABLE =
  /(^|_)(\w*KEY|\w*TOKEN|PASS|PWD(?<!^PWD)|PAT|AUTH|DSN|COOKIE)S?(_|$)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK/i;
const SECRET_PARAMETER = /key|token|secret|passw|credential|^auth|^sig(nature)?$/i;
const CREDENTIAL_HEADER = /auth|key|token|secret|cookie|passw/i;
const SHORTEST_BY_NAME = 12;
const SHORTEST = 6;

// Local servers tell their users to send these in place of a key. Hiding them would hide ordinary words.
const STAND_IN =
  /^(sk-)?(ollama|lm-?studio|not?[-_]?(key[-_]?)?(needed|required|key)|dummy|unused|anything|placeholder|undefined|localhost|password|postgres)$/i;

export const isHideable = (value: string): boolean => value.length >= SHORTEST && !STAND_IN.test(value);

function decoded(text: string): string {
  return new URLSearchParams(`v=${text.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("v") ?? text;
}

/** The `user:password` of a URL, as it goes into a Basic header. */
export const userInfo = (url: URL): string => `${decoded(url.username)}:${decoded(url.password)}`;

export function secretsInUrl(url: URL): Secret[] {
  const parameters = url.search ? [...url.searchParams].filter(([name]) => SECRET_PARAMETER.test(name)) : [];
  const secrets = parameters.map(([name, value]) => ({ name: `URL ${name}`, value }));
  if (url.username || url.password)
    secrets.push({ name: "URL password", value: decoded(url.password || url.username) });
  return secrets;
}

/** The URL as it may be shown: no user or password, and no value for a parameter that is named like a key. */
export function publicUrl(url: URL): string {
  const query = url.search.replace(/([?&])([^=&]*)=[^&]*/g, (pair, mark: string, name: string) =>
    SECRET_PARAMETER.test(name) ? `${mark}${name}=withheld` : pair,
  );
  return url.origin + url.pathname + query;
}

export function secretsInEnvironment(env: Environment): Secret[] {
  return Object.entries(env).flatMap(([name, raw]) => {
    const value = raw?.trim() ?? "";
    const named = KEY_VARIABLES.includes(name) || (value.length >= SHORTEST_BY_NAME && SECRET_VARIABLE.test(name));
    const inUrl = value.includes("://") && URL.canParse(value) ? secretsInUrl(new URL(value)) : [];
    return named ? [{ name, value }, ...inUrl] : inUrl;
  });
}

export function secretsInHeaders(headers: Record<string, string>): Secret[] {
  return Object.entries(headers).flatMap(([header, text]) => {
    if (!CREDENTIAL_HEADER.test(header) || header.includes("idempotency")) return [];
    const name = `${header} header`;
    const value = text.replace(/^(Bearer|Basic|Token)\s*/i, "");
    const password = /^Basic /i.test(text) ? Buffer.from(value, "base64").toString().replace(/^.*?:/, "") : "";
    const cookies = header === "cookie" ? (text.match(/(?<==)[^;]{12,}/g) ?? []) : [];
    return [value, password, ...cookies].filter(Boolean).map((each) => ({ name, value: each }));
  });
}
