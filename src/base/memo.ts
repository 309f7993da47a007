// An agent sends the same headers, address and tools with nearly every call, so the results computed from them are cached.
// The cache keeps arguments and results without copying them, so callers must not change either.

import { sameJson } from "./json.ts";

const [SHORT_TEXT, MOST_REMEMBERED] = [200, 1000];

/** Wraps a pure function so that it remembers its results for short texts, such as names. */
export function memoByText<Result>(compute: (text: string) => Result): (text: string) => Result {
  const results = new Map<string, Result>();
  return (text) => {
    if (text.length > SHORT_TEXT) return compute(text);
    if (results.size >= MOST_REMEMBERED) results.clear();
    if (!results.has(text)) results.set(text, compute(text));
    return results.get(text) as Result;
  };
}

/** Wraps a pure function of JSON data so that it remembers its last result. */
export function memoLast<Data, Result>(compute: (data: Data) => Result): (data: Data) => Result {
  let last: { data: Data; result: Result } | undefined;
  return (data) => {
    if (!last || !sameJson(data, last.data)) last = { data, result: compute(data) };
    return last.result;
  };
}
