import { createHash } from "node:crypto";

const LONGEST = 64;
const DIGEST_LENGTH = 8;

const cleaned = (name: string): string => name.replace(/[^\w-]/gu, "_");

function withDigest(name: string, attempt: number): string {
  const digest = createHash("sha256").update(`${attempt}:${name}`).digest("hex").slice(0, DIGEST_LENGTH);
  return `${cleaned(name).slice(0, LONGEST - DIGEST_LENGTH - 1)}_${digest}`;
}

/**
 * Maps each tool name to a unique name that providers accept, such as `files.read` to `files_read`. A legal name is
 * kept. The result does not depend on the order of the list, which a server may change between a recording and its
 * replay.
 */
export function legalNames(names: string[]): Map<string, string> {
  const distinct = [...new Set(names)].sort();
  const wanted = new Map<string, number>();
  for (const name of distinct) wanted.set(cleaned(name), (wanted.get(cleaned(name)) ?? 0) + 1);
  const taken = new Set(wanted.keys());

  function legal(name: string): string {
    const plain = cleaned(name);
    if (plain.length > 0 && plain.length <= LONGEST && (plain === name || wanted.get(plain) === 1)) return plain;
    let attempt = 0;
    while (taken.has(withDigest(name, attempt))) attempt++;
    taken.add(withDigest(name, attempt));
    return withDigest(name, attempt);
  }
  return new Map(distinct.map((name) => [name, legal(name)]));
}
