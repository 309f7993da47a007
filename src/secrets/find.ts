// Finds secrets by where they are, what they are called, or what they look like.
import { unescape as decode } from "node:querystring";
import { isObject, type JsonObject } from "../base/json.ts";
import { memoLast } from "../base/memo.ts";
import { KEY_VARIABLES } from "../protocol/providers.ts";
import { field, IN_CONNECTION_STRING, namesCredential, setting, variable } from "./names.ts";

/** How a secret was found, which decides what replay accepts in its place. */
export type Source =
  /** An environment variable, a pattern in the config, or (`look`) a known key format such as `sk-...`. */
  | { kind: "environment" | "pattern" | "look" }
  /** A whole JWT in a recording of format 2, or the signature of one whose claims are kept. */
  | { kind: "jwt" | "signature" }
  /** The name of the header, field or URL parameter that held it. */
  | { kind: "place"; field: string };

export interface Secret {
  /** The name in its placeholder: `[redacted NAME]`. */
  name: string;
  value: string;
  source: Source;
}

export type Environment = Record<string, string | undefined>;

/** Key formats, such as `sk-...` and `AKIA...`, that are redacted wherever they appear. */
export const KNOWN_LOOKS: RegExp = new RegExp(
  `(?<!(?<!\\\\)[\\w-])(?:${[
    /sk-(?=[\w-]{0,60}\d)[\w-]{32,400}/,
    /(?:[sr]k_live|[sr]k_test|whsec|gh[pousr]|github_pat|hf|gsk|npm)_[A-Za-z\d]{22}\w{0,200}/,
    /(?:glpat|xai|xox[abprs])-(?=[\w-]{0,60}\d)[\w-]{20,200}/,
    /(?:AKIA|ASIA)[A-Z\d]{16}\b/,
    /AIza[\w-]{35}/,
    /eyJ[\w-]{10,2000}\.eyJ[\w-]{10,8000}\.[\w-]{10,2000}/,
  ]
    .map(({ source }) => source)
    .join("|")})|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]{40,10000}-----END [A-Z ]*PRIVATE KEY-----`,
  "g",
);

/** The fields of a request that hold what the model reads, or a schema. */
const CONTENT_FIELD =
  /^(messages|input|contents|system|system_?instruction|instructions|prompt|input_?schema|\w*schema|response_format|description)$/i;
const SCHEME = /^(Bearer|Basic|Token)\s+/i;
const SHORTEST_BY_NAME = 12;

/** A loose test for a value under a name like a credential's. It rules out the value in `?key=weather`. */
export const looksSecret = (value: string): boolean =>
  !/\s/.test(value) && (value.length >= SHORTEST_BY_NAME || (/\d/.test(value) && /[a-z]/i.test(value)));

/** A strict test for a value with no other sign of being a secret: whether it looks randomly generated. */
export function looksGenerated(value: string): boolean {
  if (!/^[\w+=!@#%&*^(-][\w+/=.:!@#$%&*^~()|?-]{15,}$/.test(value) || /:\/\/|20\d\d-?[01]\d-?[0-3]\d/.test(value))
    return false;
  const runs = value.match(/[A-Za-z\d]{16,}/g) ?? [];
  const mixed = (run: string): boolean => /\d.*\d/.test(run) && /[a-z]/i.test(run);
  const camel = (run: string): boolean => (run.match(/[a-z][A-Z]/g)?.length ?? 0) * 6 > run.length;
  return (
    runs.some((run) => mixed(run) || camel(run)) || (/[a-z]/i.test(value) && value.replace(/\D/g, "").length >= 10)
  );
}

const named = (name: string, values: string[], source: Source): Secret[] =>
  values.filter(Boolean).map((value) => ({ name, value, source }));
const inVariable = (name: string, values: string[]): Secret[] => named(name, values, { kind: "environment" });
const inPlace = (name: string, field: string, values: string[]): Secret[] =>
  named(name, values, { kind: "place", field });

/** The `user:password` of a URL, as it goes into a Basic header. */
export const userInfo = (url: URL): string => `${decode(url.username)}:${decode(url.password)}`;

const segmentsOf = (url: string): string[] => /^\w+:\/\/[^/]+(\/[^?#\s]*)/.exec(url)?.[1]?.split("/") ?? [];

/** Webhooks and hosted MCP servers put their token in the path. */
const tokensInPath = (url: string): string[] => segmentsOf(url).filter(looksGenerated);

/** Matches webhook URLs. In any other URL, a path segment that looks generated is treated as an id. */
const WEBHOOK = /^\w+:\/\/[^?#]*?\b(web)?hooks?(b2)?[./]|^\w+:\/\/[^/]+\/bot\d+:/;

function webhookTokens(url: string): string[] {
  // Telegram writes `bot` before the token.
  const segments = WEBHOOK.test(url) ? segmentsOf(url).map((segment) => segment.replace(/^bot(?=\d+:)/, "")) : [];
  return segments.filter(
    (segment) => looksGenerated(segment) || /^(?=.*[a-z])(?=.*[A-Z])[A-Za-z\d]{24,}$/.test(segment),
  );
}

/** A file's path or a ticket's number, which is data under a name such as `key`. */
const NAMES_A_THING = /\/.*[^=]$|\.[a-z\d]{2,5}$|^[A-Z]+-\d+$/;

/** In a URL, an ordinary name such as `key` or `appid` is a common way to send a credential. */
export function isSecretParameter(name: string, value: string): boolean {
  if (field.isOrdinary(name) && !field.isCredential(name) && NAMES_A_THING.test(value)) return false;
  return namesCredential(name) ? looksSecret(value) : field.isLoginParameter(name) && looksGenerated(value);
}

/** Searches the text without `new URL`, which cannot parse a database URL with several hosts. */
export function secretsInUrl(text: string): Secret[] {
  const [, user = "", password = ""] = /:\/\/([^/?#:]*)(?::([^/?#]*))?@/.exec(text) ?? [];
  const hidden = password || (user.length >= SHORTEST_BY_NAME && /\d/.test(user) ? user : "");
  const parameters = text.includes("?") ? [...text.matchAll(/[?&]([\w.-]+)=([^&#\s]+)/g)] : [];
  return [
    ...inPlace("URL password", "password", [decode(hidden), hidden]),
    ...inPlace("webhook token", "webhook token", webhookTokens(text)),
    ...parameters.flatMap(([, name = "", value = ""]) =>
      isSecretParameter(name, decode(value)) ? inPlace(`URL ${name}`, name, [decode(value), value]) : [],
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
  const fields = value.match(IN_CONNECTION_STRING) ?? [];
  return [value.replace(SCHEME, ""), path.length >= SHORTEST_BY_NAME ? path : "", ...lines, ...fields];
}

function isSecretVariable(name: string, value: string): boolean {
  if (KEY_VARIABLES.includes(name) || variable.isPassword(name)) return true;
  if (!variable.maybeSecret(name)) return false;
  return value.length >= SHORTEST_BY_NAME || (namesCredential(name) && looksSecret(value));
}

export function secretsInEnvironment(env: Environment): Secret[] {
  return Object.entries(env).flatMap(([name, raw]) => {
    const value = raw?.trim() ?? "";
    return [
      ...(isSecretVariable(name, value) ? inVariable(name, [value, ...partsOf(value)]) : []),
      ...(value.includes("://") ? secretsInUrl(value) : []),
    ];
  });
}

const withoutLabel = (word: string): string[] => [word, word.replace(/^[\w-]+[=:](?!=|\/\/)/, "")];

/** In `.env`, any value that looks generated is a secret too. A shell has too many harmless values for that rule. */
export function secretsInDotenv(file: Record<string, string>): Secret[] {
  const byLook = Object.entries(file).flatMap(([name, value]) => {
    // A value may be a list, a header, a command or JSON, with the secret inside it.
    const words = value.split(/[\s"',;{}[\]]+/);
    const generated = variable.isPublic(name) ? [] : words.flatMap(withoutLabel).filter(looksGenerated);
    return inVariable(name, [...generated, ...words.flatMap(tokensInPath)]);
  });
  return [...secretsInEnvironment(file), ...byLook];
}

export function secretsInHeaders(headers: Record<string, string>): Secret[] {
  return Object.entries(headers).flatMap(([header, text]) => {
    if (!namesCredential(header)) return [];
    const value = text.replace(SCHEME, "");
    const password = /^Basic /i.test(text) ? Buffer.from(value, "base64").toString().replace(/^.*?:/, "") : "";
    const cookies = /^cookie$/i.test(header) ? (text.match(/(?<==)[^;]{12,}/g) ?? []) : [];
    const certain = setting.isCredential(header);
    return certain || looksSecret(value) ? inPlace(`${header} header`, header, [value, password, ...cookies]) : [];
  });
}

/** Tells a tool's schema from the `parameters` of an Azure data source, which hold keys. */
const isSchema = (name: string, value: JsonObject): boolean =>
  name === "parameters" && ("properties" in value || value.type === "object");

function secretsInField(name: string, value: unknown, inHeaders: boolean): Secret[] {
  if (Array.isArray(value)) return value.flatMap((item) => secretsInField(name, item, inHeaders));
  if (isObject(value))
    return isSchema(name, value) ? [] : secretsInFields(fieldsOf(value), setting.holdsCredentials(name));
  if (typeof value !== "string") return [];
  const bare = value.replace(SCHEME, "");
  const certain = setting.isCredential(name) || SCHEME.test(value);
  const isNamed = namesCredential(name) || (inHeaders && name === "value");
  const secret = isNamed ? certain || looksSecret(bare) : inHeaders && (certain || looksGenerated(bare));
  const inUrl = /url$/i.test(name)
    ? [...secretsInUrl(value), ...inPlace(`${name} field`, name, tokensInPath(value))]
    : [];
  const parts = secretsInHeaders({ [name]: value }).map((part) => part.value);
  return secret ? inPlace(`${name} field`, name, [bare, ...partsOf(bare), ...parts]) : inUrl;
}

type Field = [name: string, value: unknown];

const fieldsOf = (holder: JsonObject): Field[] => Object.entries(holder).filter(([name]) => !CONTENT_FIELD.test(name));

const secretsInFields = (fields: Field[], areHeaders = false): Secret[] =>
  fields.flatMap(([name, value]) => secretsInField(name, value, areHeaders));

const secretsInSettings = memoLast(secretsInFields);

/** The credentials in a model request that are for the provider to use, such as a hosted MCP server's token. */
export const secretsInBody = (body: JsonObject): Secret[] => secretsInSettings(fieldsOf(body));
