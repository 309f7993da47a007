import { HarnessError } from "../base/errors.ts";
import { chat } from "../protocol/chat/index.ts";
import { EMBEDDINGS_PATH } from "../protocol/embeddings.ts";
import { CHOSEN_MODEL_URL, fitToProvider, JUDGE_URL, type Target } from "../protocol/providers.ts";
import { namesCredential, secretsInBody } from "../secrets/find.ts";
import { isHarmlessHeader } from "../tap/fetch-call.ts";
import type { Attempt, ModelRequest, Responder } from "../tap/responder.ts";
import type { Network } from "../tap/unseen.ts";

export interface LiveOptions {
  network: Network;
  target?: Target;
  /** The judge, or why it cannot be reached. */
  judge?: Target | string;
  /** Whether the target also takes the calls of an agent's own client. */
  redirect: boolean;
  /** Takes one call from the run's limit, or throws a `HarnessError`. */
  takeCall(): void;
}

/** The request for the target's address, with its model and key and none of the client's credentials. */
function sendTo(target: Target, request: ModelRequest): ModelRequest {
  const { dialect } = request;
  if (dialect && target.dialects && !target.dialects.includes(dialect.name)) {
    throw new HarnessError(
      `The agent speaks ${dialect.label}, which ${target.label} does not. Choose a provider that does, reach one with --base-url, or have the agent use ${chat.label}.`,
    );
  }
  const url = new URL(target.baseUrl + (dialect?.path ?? EMBEDDINGS_PATH));
  url.search = new URLSearchParams(target.query).toString();
  const headers = {
    ...harmless(request.headers),
    ...target.headers,
    ...(target.key && (dialect ?? chat).credentials(target.key)),
  };
  const named = dialect && target.name ? { ...request.body, model: target.name } : request.body;
  const body = dialect === chat ? fitToProvider(named, target.provider) : named;
  return { dialect, url, headers, body, text: JSON.stringify(body) };
}

function targetFor({ url, dialect }: ModelRequest, { target, judge, redirect }: LiveOptions): Target | undefined {
  if (url.href.startsWith(JUDGE_URL)) {
    if (typeof judge === "object") return judge;
    throw new HarnessError(
      judge ?? 'check.rubric needs a model to judge with. Set "judge" in agentlab.config.json, or AGENTLAB_JUDGE.',
    );
  }
  if (url.href.startsWith(CHOSEN_MODEL_URL)) {
    if (target?.name) return target;
    throw new HarnessError(
      'No model is chosen for live. Pass --model PROVIDER:NAME, set AGENTLAB_MODEL, or put "model" in agentlab.config.json.',
    );
  }
  // A provider's chat model is no embeddings model, so embeddings follow only a base URL.
  return redirect && (dialect || !target?.dialects) ? target : undefined;
}

const MOST_REDIRECTS = 5;

const harmless = (headers: Record<string, string>): Record<string, string> =>
  Object.fromEntries(
    Object.entries(headers).filter(([name]) => isHarmlessHeader(name) && !/^(host|content-length)$/.test(name)),
  );

/** Follows redirects itself, because fetch drops only `Authorization` on the way to another origin. */
async function send(network: Network, attempt: Attempt): Promise<Response> {
  const { text, body, init, signal } = attempt;
  const follows = (init?.redirect ?? "follow") === "follow";
  let { url, headers } = attempt;
  for (let redirects = 0; ; redirects++) {
    const redirect = follows ? "manual" : init?.redirect;
    const response = await network(
      url,
      { ...init, method: "POST", headers, body: text, redirect, signal: signal() },
      (sent) => attempt.sawHeaders({ ...sent, "content-length": String(Buffer.byteLength(text)) }),
    );
    const location = response.headers.get("location");
    if (!follows || ![307, 308].includes(response.status) || !location || redirects === MOST_REDIRECTS) return response;
    await response.body?.cancel();
    const next = new URL(location, url);
    if (next.origin !== url.origin) {
      if (secretsInBody(body).length > 0) {
        throw new HarnessError(
          `${url.host} redirected a request that holds credentials to ${next.host}, so it was not sent on. If you trust that address, use it as the base URL.`,
        );
      }
      headers = harmless(headers);
      for (const [name] of url.searchParams) if (namesCredential(name)) next.searchParams.delete(name);
    }
    url = next;
  }
}

export function createLive(options: LiveOptions): Responder {
  return {
    sends: true,
    route(request) {
      const target = targetFor(request, options);
      const routed = target ? sendTo(target, request) : request;
      options.takeCall();
      return routed;
    },
    async answer(attempt) {
      const response = await send(options.network, attempt);
      const { status, statusText, body } = response;
      return { status, statusText, headers: [...response.headers], body: body ?? "" };
    },
  };
}
