// Requests that SDKs make beside their model calls, and that agentlab answers itself.
import { createRequire } from "node:module";
import { join } from "node:path";

export interface BuiltInAnswer {
  address: RegExp;
  /** It is answered under live too, if a flag has sent the agent to another model. */
  whenRedirected?: boolean;
  /** Offline, it is answered even if its host is allowed. */
  always?: boolean;
  /** Its answer is a made-up token, which a real provider would refuse. */
  isLogin?: boolean;
  answer(url: URL): unknown;
}

/** Serves the tokenizer's table from LangChain's own `js-tiktoken`. If that is missing, LangChain estimates the count. */
function tokenizer({ pathname }: URL): unknown {
  try {
    const langchain = createRequire(join(process.cwd(), "package.json")).resolve("@langchain/core/package.json");
    return createRequire(langchain)(`js-tiktoken/ranks/${/(\w+)\.json$/.exec(pathname)?.[1]}`);
  } catch {
    return {};
  }
}

/** The path for the list of models, or for one of them. */
export const MODELS_PATH: RegExp = /\/models(?:\/([^/]+))?$/;

/** One body that the clients of OpenAI, Anthropic and Gemini can all read. */
export function listModels({ pathname }: URL): unknown {
  const asked = MODELS_PATH.exec(pathname)?.[1];
  const id = asked ?? "mock";
  const model = {
    id,
    object: "model",
    type: "model",
    name: `models/${id}`,
    display_name: id,
    created: 0,
    owned_by: "agentlab",
  };
  return asked ? model : { object: "list", data: [model], models: [], has_more: false };
}

const BUILT_IN_ANSWERS: BuiltInAnswer[] = [
  // `@openai/agents` sends conversations to OpenAI whatever its base URL.
  { address: /\/v1\/traces\/ingest$/, whenRedirected: true, always: true, answer: () => ({}) },
  { address: /smith\.langchain\.com(\/api\/v1)?\/runs(\/batch|\/multipart)?$/, always: true, answer: () => ({}) },
  { address: /^tiktoken\.pages\.dev\/js\/\w+\.json$/, answer: tokenizer },
  {
    address: /^(oauth2\.googleapis\.com|www\.googleapis\.com\/oauth2\/v4)\/token$/,
    isLogin: true,
    answer: () => ({ access_token: "sk-offline-token", token_type: "Bearer", expires_in: 3600 }),
  },
];

export function builtInAnswerFor({ host, pathname }: URL): BuiltInAnswer | undefined {
  const asked = host + pathname;
  return BUILT_IN_ANSWERS.find(({ address }) => address.test(asked));
}
