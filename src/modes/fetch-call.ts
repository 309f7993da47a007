export type FetchInput = string | URL | Request;

/** A call to fetch, with its parts in one form. */
export interface FetchCall {
  input: FetchInput;
  init?: RequestInit;
  url: URL;
  method: string;
  signal?: AbortSignal | null;
}

export function readFetchCall(input: FetchInput, init?: RequestInit): FetchCall {
  const request = input instanceof Request ? input : undefined;
  const method = (init?.method ?? request?.method ?? "GET").toUpperCase();
  return { input, init, url: new URL(request?.url ?? String(input)), method, signal: init?.signal ?? request?.signal };
}

/** Whether the call is a POST to a path with one of these endings. */
export const postsTo = ({ url, method }: FetchCall, endings: string[]): boolean =>
  method === "POST" && endings.some((ending) => url.pathname.replace(/\/$/, "").endsWith(ending));
