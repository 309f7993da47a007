// Requests that SDKs make beside their model calls, and that agentlab answers itself.
import { createRequire } from "node:module";
import { join } from "node:path";
import { isAllowed } from "./guard.ts";

interface StandIn {
  address: RegExp;
  /** Under live too, once a flag has sent the agent to another model. */
  whenRedirected?: boolean;
  /** It goes nowhere offline, even to a host that is allowed. */
  always?: boolean;
  answer(url: URL): unknown;
}

/** The same table comes with the package that LangChain counts with. Without it, LangChain estimates. */
function tokenizer({ pathname }: URL): unknown {
  try {
    const langchain = createRequire(join(process.cwd(), "package.json")).resolve("@langchain/core/package.json");
    return createRequire(langchain)(`js-tiktoken/ranks/${/(\w+)\.json$/.exec(pathname)?.[1]}`);
  } catch {
    return {};
  }
}

const STAND_INS: StandIn[] = [
  // `@openai/agents` sends conversations to OpenAI whatever its base URL.
  { address: /\/v1\/traces\/ingest$/, whenRedirected: true, always: true, answer: () => ({}) },
  { address: /smith\.langchain\.com(\/api\/v1)?\/runs(\/batch|\/multipart)?$/, always: true, answer: () => ({}) },
  { address: /^tiktoken\.pages\.dev\/js\/\w+\.json$/, answer: tokenizer },
  {
    address: /^(oauth2\.googleapis\.com|www\.googleapis\.com\/oauth2\/v4)\/token$/,
    answer: () => ({ access_token: "sk-offline-token", token_type: "Bearer", expires_in: 3600 }),
  },
];

export const hasStandIn = ({ host, pathname }: URL): boolean =>
  STAND_INS.some(({ address }) => address.test(host + pathname));

/** `allowHosts` is absent under live. */
export function standInFor(url: URL, allowHosts: string[] | undefined, redirect: boolean): Response | undefined {
  const row = STAND_INS.find(({ address }) => address.test(url.host + url.pathname));
  const applies = allowHosts ? row?.always || !isAllowed(url.hostname, allowHosts) : redirect && row?.whenRedirected;
  return row && applies ? Response.json(row.answer(url)) : undefined;
}
