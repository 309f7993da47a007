import { printable } from "../../src/view/index.ts";

export interface Request {
  method: string;
  url: string;
  /** A withheld value is `null`. */
  headers: Record<string, string | null>;
  /** The headers that carry the key, with a shell variable in its place. */
  credentials: Record<string, string>;
  /** As JSON on one line. */
  body: string;
}

/** curl works these out for itself. */
const TRANSPORT = new Set(["host", "connection", "content-length", "accept-encoding", "transfer-encoding"]);

const quoted = (text: string): string => `'${printable(text).replace(/\s/g, " ").replaceAll("'", "'\\''")}'`;

/** A POSIX shell command. Only the key's variable is expanded: the body is one line of a quoted here-document. */
function curlCommand({ method, url, headers, credentials, body }: Request): string {
  const plain = Object.entries({ "content-type": "application/json", ...headers }).filter(
    ([name, value]) => value !== null && /^[\w-]+$/.test(name) && !TRANSPORT.has(name) && !(name in credentials),
  );
  const words = [
    `curl --globoff --request ${quoted(method)} --url ${quoted(url)}`,
    ...Object.entries(credentials).map(([name, value]) => `--header "${name}: ${value}"`),
    ...plain.map(([name, value]) => `--header ${quoted(`${name}: ${value}`)}`),
  ];
  if (method === "GET") return `${words.join(" \\\n  ")}\n`;
  words.push("--data-binary @- <<'JSON'");
  return `${words.join(" \\\n  ")}\n${printable(body)}\nJSON\n`;
}

/** The values that the command lacks: they were never stored, and no shell variable replaces them. */
function leftOut({ url, headers, credentials, body }: Request): string[] {
  const withheld = Object.keys(headers).filter(
    (name) => !TRANSPORT.has(name) && !(name in credentials) && (headers[name] ?? "[redacted ").includes("[redacted "),
  );
  return [
    ...withheld.map((name) => `the header ${name.replace(/[^\w-]/g, "_")}`),
    ...(/=withheld|\[redacted /.test(url) ? ["a credential in the URL"] : []),
    ...(body.includes("[redacted ") ? ["what is redacted in the body"] : []),
  ];
}

/** The command and its label. Both mention any values that are missing. */
export function curlFor(request: Request): [command: string, what: string] {
  const lacks = leftOut(request).join(", ");
  if (!lacks) return [curlCommand(request), "the curl command"];
  return [
    `${curlCommand(request)}# Left out, since it was not recorded: ${lacks}.\n`,
    `the curl command, which leaves out ${lacks}`,
  ];
}
