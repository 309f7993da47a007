// The forms in which a recording stores tools' requests and results.

/** A tool's request, in the form that replay compares. Headers are not compared. */
export interface HttpRequest {
  method: string;
  /** Decoded, and without its query. */
  url: string;
  query?: Record<string, unknown>;
  /** JSON or a form as data, other text as it is, and bytes as their size and digest. */
  body?: unknown;
}

/** The body is in `json` if writing that gives exactly the same text. Otherwise it is in `text` or `base64`. */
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
  /** A check or a cleanup made the request. */
  afterRun?: true;
}

/** What a tool in `replayTools` gave. Values that JSON lacks are tagged, as in `{ "$date": … }`. */
export interface ToolAnswer {
  returned?: unknown;
  threw?: unknown;
  /** The tool returned or threw directly, without a promise. */
  sync?: true;
}
