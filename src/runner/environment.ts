import { dummyKey } from "../modes/child/environment.ts";
import { KEY_VARIABLES } from "../protocol/providers.ts";
import type { Environment } from "../trace/secrets.ts";

const OTHER_MODEL_KEYS =
  /^(AZURE_OPENAI|AZURE|GOOGLE|GOOGLE_GENERATIVE_AI|XAI|TOGETHER|TOGETHER_AI|COHERE|CO|FIREWORKS|CEREBRAS|PERPLEXITY|VOYAGE|AI_GATEWAY|LANGSMITH|LANGCHAIN)_API_KEY$|^(ANTHROPIC_AUTH_TOKEN|OPENAI_ADMIN_KEY|AWS_BEARER_TOKEN_BEDROCK)$/;
// A proxy on this machine would carry a connection past the guard.
const WITHHELD = /^((https?|all)_proxy|AGENTLAB_(JUDGE_)?BASE_URL|OPENAI_CUSTOM_HEADERS)$/i;
const TRACING = ["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"];

const dummies = (names: string[]): Environment => Object.fromEntries(names.map((name) => [name, dummyKey(name)]));

/** For mock and replay: no real model key, and no tracing. */
export function offlineEnvironment(env: Environment): Environment {
  const kept = Object.entries(env).filter(([name]) => !WITHHELD.test(name) && !TRACING.includes(name));
  return {
    ...Object.fromEntries(kept),
    ...dummies([...KEY_VARIABLES, ...Object.keys(env).filter((name) => OTHER_MODEL_KEYS.test(name))]),
    LANGSMITH_TRACING: "false",
    LANGCHAIN_TRACING_V2: "false",
  };
}

/** When the chosen model takes an agent's own calls, its client must still find some key in order to start. */
export function liveEnvironment(env: Environment, redirect: boolean): Environment {
  return redirect ? { ...env, ...dummies(KEY_VARIABLES.filter((name) => !env[name])) } : env;
}
