import { DIALECTS } from "../../src/protocol/dialects.ts";
import { byBody, writeEvent } from "../protocol/wire.ts";
import { fakeProvider } from "./fake-provider.ts";

export const OWN_KEY = "sk-own-0123456789abcdef";

/** Asks for `double` with 4, and then repeats the result. */
function doubling({ messages }, number) {
  const last = messages.at(-1);
  if (last.role === "tool") return { text: `That is ${last.content}.`, calls: [], finish: "stop" };
  return { calls: [{ id: `call_${number}`, name: "double", arguments: '{"n":4}' }], finish: "tool_calls" };
}

/**
 * A loopback provider that speaks every dialect and holds history. `instead(dialect, request, answer)` may give another
 * answer. `env` points the clients' own code at it, with their trace uploads off.
 */
export async function anyDialectProvider(instead = () => undefined) {
  const dialects = DIALECTS.map(byBody);
  const readers = new Map(dialects.map((dialect) => [dialect, dialect.createReader()]));
  const server = await fakeProvider((body, request) => {
    const dialect = dialects.find(({ path }) => path.test(request.url.split("?")[0]));
    if (!dialect) return { json: { ok: true } };
    const reader = readers.get(dialect);
    const [broken] = reader.violations(body);
    if (broken) return { status: 400, json: dialect.writeError(400, broken.message) };
    const usage = { inputTokens: 20, cachedTokens: 15, outputTokens: 5 };
    const draft = { id: `live${request.number}`, model: "m", usage, ...doubling(reader.read(body), request.number) };
    reader.remember?.(body, dialect.writeReply(draft));
    const answer = body.stream
      ? { headers: { "content-type": "text/event-stream" }, writes: dialect.writeStream(draft, body).map(writeEvent) }
      : { json: dialect.writeReply(draft) };
    return instead(dialect, request, answer) ?? answer;
  });
  const env = {
    OPENAI_BASE_URL: server.url,
    OPENAI_API_KEY: OWN_KEY,
    ANTHROPIC_BASE_URL: server.url.replace(/\/v1$/, ""),
    ANTHROPIC_API_KEY: OWN_KEY,
    OPENAI_AGENTS_DISABLE_TRACING: "1",
  };
  return { ...server, env };
}
