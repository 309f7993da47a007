// What a recording keeps of the world that an agent's tools reach.

/** A request that is no model call, in the form in which two are compared. Headers do not count. */
export interface HttpRequest {
  method: string;
  /** Decoded, and without its query. */
  url: string;
  query?: Record<string, unknown>;
  /** JSON or a form as data, other text as it is, and bytes as their size and digest. */
  body?: unknown;
}

/** Its body is in `json` if that gives the same text back, and else in `text` or `base64`. */
export interface HttpResponse {
  status: number;
  statusText?: string;
  /** Where a redirect led. */
  url?: string;
  headers: Record<string, string | string[]>;
  json?: unknown;
  text?: string;
  base64?: string;
  /** The body had not ended when the client, or the result, did. */
  unended?: true;
}

export interface HttpExchange {
  request: HttpRequest;
  response?: HttpResponse;
  /** Why the connection failed, before the response or during its body. */
  lost?: { message: string; code?: string };
  /** How long the client waited for a response before it gave up. */
  givenUpMs?: number;
  /** A check or a cleanup made it. */
  afterRun?: true;
}

/** What a tool in `replayTools` gave. Values that JSON lacks are tagged, as in `{ "$date": … }`. */
export interface ToolAnswer {
  returned?: unknown;
  threw?: unknown;
  /** It gave no promise. */
  sync?: true;
}
