// How a secret is written in its absence. In place of a JSON number it is a string, so that the JSON stays valid.
import type { Secret } from "./find.ts";
import type { Replacement } from "./replace.ts";

export const PLACEHOLDER = /\[redacted ([^\],]+)\]/g;
/** With its quotes. The count of digits lets replay put a number of the same form back. */
export const NUMBER_PLACEHOLDER = /"\[redacted ([^\],]+), (\d+) digits\]"/g;
export const ANY_PLACEHOLDER = /\[redacted [^\]]+\]/g;

export const placeholderOf = (name: string): string => `[redacted ${name}]`;

export const asNumberPlaceholder = (placeholder: string, number: string): string =>
  `${placeholder.slice(0, -1)}, ${number.replace(/\D/g, "").length} digits]`;

const JWT = /^eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*$/;

/** The secret in a field. Its name says if it is a JWT, which an agent may decode. */
export function fieldSecret(field: string, text: string): Secret {
  const value = text.replace(/^Bearer /i, "");
  return { name: `${field} ${JWT.test(value) ? "JWT" : "field"}`, value };
}

/** For a redacted JWT, an unsigned one that expires in 2100 and has none of the real one's claims. */
export function unsignedJwt(name: string): string | undefined {
  if (!/ JWT( \d+)?$/.test(name)) return undefined;
  const parts = [{ alg: "none", typ: "JWT" }, { sub: name, exp: Date.UTC(2100, 0) / 1000 }, "agentlab"];
  return parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
}

export type Source =
  { kind: "environment" } | { kind: "pattern" } | { kind: "look" } | { kind: "place"; field: string };

/** How a secret was found, by its placeholder's name. */
export function sourceOf(numbered: string): Source {
  const name = numbered.replace(/ \d+$/, "");
  if (name === "pattern") return { kind: "pattern" };
  if (name === "key" || name.endsWith(" JWT")) return { kind: "look" };
  if (name !== "cookie" && !name.includes(" ")) return { kind: "environment" };
  return { kind: "place", field: name.replace(/^URL | (field|header)$/, "") };
}

const STARTS_AS_JSON = /^\s*[[{]\s*(["\d[{-]|true|false|null)/;
const IN_NUMBER = /[\d.eE+-]/;

/** In JSON text, widens each replacement that is inside a number to the whole number, and quotes it. */
export function* keepingJsonValid(text: string, found: Iterable<Replacement>): Generator<Replacement> {
  let isJson: boolean | undefined;
  let inString = false;
  let at = 0;
  let taken = 0;
  for (const hit of found) {
    isJson ??= STARTS_AS_JSON.test(text.slice(0, 200));
    for (; isJson && at < hit.start; at++) {
      if (text[at] === "\\") at++;
      else if (text[at] === '"') inString = !inString;
    }
    let { start, end } = hit;
    if (start < taken) continue;
    if (!isJson || inString || !/^[\d.-]+$/.test(text.slice(start, end))) yield hit;
    else {
      while (IN_NUMBER.test(text[start - 1] ?? "")) start--;
      while (IN_NUMBER.test(text[end] ?? "")) end++;
      yield { start, end, text: `"${asNumberPlaceholder(hit.text, text.slice(start, end))}"` };
    }
    taken = end;
  }
}
