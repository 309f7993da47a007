import type { JsonObject } from "../base/json.ts";

/** A request to a provider, with its body parsed. */
export interface WireRequest {
  url: URL;
  headers: Record<string, string>;
  body: JsonObject;
}

/** A request, with what its dialect may keep in the URL, a header or the body. */
export interface Received extends WireRequest {
  model: string;
  stream: boolean;
  /** Whose server it is for, where the host or the model's name tells. */
  provider?: string;
}
