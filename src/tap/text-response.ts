// In Node 20, making and reading a body's stream takes longer than the mock takes to answer. Most clients want only the
// body's text or JSON, so the stream is made when a client asks for anything else.

/** Node's own record of a response, with the text that its body is to have. */
interface State {
  body: unknown;
  whole: { text: string; isRead?: boolean; streamed?: Response };
}

/** The property in which Node 20 and 22 keep that record. It is null in later versions, where the record is private. */
let stateKey: symbol | null | undefined;

const stateOf = (response: Response): State | undefined => (stateKey ? Reflect.get(response, stateKey) : undefined);

function body(this: State): unknown {
  const { whole } = this;
  if (!whole.streamed) {
    whole.streamed = new Response(whole.text);
    // Marks the stream as used.
    if (whole.isRead) void whole.streamed.text();
  }
  return stateOf(whole.streamed)?.body;
}

async function text(this: Response): Promise<string> {
  const whole = stateOf(this)?.whole;
  if (!whole || whole.streamed || whole.isRead) return Response.prototype.text.call(this);
  whole.isRead = true;
  return whole.text;
}

function json(this: Response): Promise<unknown> {
  return text.call(this).then(JSON.parse);
}

/** Gives what `new Response(content, init)` does. */
export function textResponse(content: string, init: ResponseInit): Response {
  if (stateKey === undefined)
    stateKey = Object.getOwnPropertySymbols(new Response()).find(({ description }) => description === "state") ?? null;
  // Decoding drops a byte order mark and replaces half a surrogate pair, so such a text takes the usual way.
  const response = stateKey && !/^\uFEFF|\p{Surrogate}/u.test(content) ? new Response(null, init) : undefined;
  // A library such as Hono may have replaced the global class with one that has no such record.
  const state = response && stateOf(response);
  if (!state) return new Response(content, init);
  state.whole = { text: content };
  Object.defineProperty(state, "body", { get: body });
  return Object.assign(response, { text, json });
}
