import type { JsonObject } from "../base/json.ts";
import type { DialectName } from "./dialect.ts";

export interface Provider {
  baseUrl: string;
  keyVariable?: string;
  dialects: DialectName[];
  /** Its name for the limit on output tokens, where that is not `max_tokens`. */
  limitField?: "max_completion_tokens";
  /** Sent when a request has no limit, for a provider that demands one. */
  defaultLimit?: number;
  refusesStreamOptions?: boolean;
  /** Headers that it takes from the environment, by variable. They go to no other provider. */
  accountHeaders?: Record<string, string>;
}

/** Known providers, by the prefix of `--model`. */
export const PROVIDERS: Record<string, Provider> = {
  deepseek: { baseUrl: "https://api.deepseek.com/v1", keyVariable: "DEEPSEEK_API_KEY", dialects: ["chat"] },
  openai: {
    baseUrl: "https://api.openai.com/v1",
    keyVariable: "OPENAI_API_KEY",
    dialects: ["chat", "responses"],
    limitField: "max_completion_tokens",
    accountHeaders: { OPENAI_ORG_ID: "openai-organization", OPENAI_PROJECT_ID: "openai-project" },
  },
  openrouter: { baseUrl: "https://openrouter.ai/api/v1", keyVariable: "OPENROUTER_API_KEY", dialects: ["chat"] },
  gemini: {
    baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai",
    keyVariable: "GEMINI_API_KEY",
    dialects: ["chat"],
  },
  groq: { baseUrl: "https://api.groq.com/openai/v1", keyVariable: "GROQ_API_KEY", dialects: ["chat"] },
  mistral: {
    baseUrl: "https://api.mistral.ai/v1",
    keyVariable: "MISTRAL_API_KEY",
    dialects: ["chat"],
    refusesStreamOptions: true,
  },
  ollama: { baseUrl: "http://localhost:11434/v1", dialects: ["chat"] },
  anthropic: {
    baseUrl: "https://api.anthropic.com/v1",
    keyVariable: "ANTHROPIC_API_KEY",
    dialects: ["chat", "messages"],
    defaultLimit: 4096,
  },
};

/** Every variable that agentlab knows to hold a model key. */
export const KEY_VARIABLES: string[] = [
  "AGENTLAB_API_KEY",
  "AGENTLAB_JUDGE_API_KEY",
  ...Object.values(PROVIDERS).flatMap((provider) => provider.keyVariable ?? []),
];

/** A chosen model and how to reach it. */
export interface Target {
  /** As the user wrote it: `deepseek:deepseek-flash`. */
  label: string;
  /** As it is sent: `deepseek-flash`. */
  name: string;
  /** Has no credentials, query or trailing slash. */
  baseUrl: string;
  query?: Record<string, string>;
  key?: string;
  headers?: Record<string, string>;
  provider?: Provider;
  /** Absent behind a base URL, which is taken to speak whatever the client does. */
  dialects?: DialectName[];
}

/** Splits `PROVIDER:NAME`. A name with no known provider before its first colon stays whole. */
export function splitModel(label: string): { name: string; provider?: Provider } {
  const colon = label.indexOf(":");
  const prefix = label.slice(0, colon);
  return colon > 0 && Object.hasOwn(PROVIDERS, prefix)
    ? { name: label.slice(colon + 1), provider: PROVIDERS[prefix] }
    : { name: label };
}

// Requests to these addresses never leave as written. The tap answers them, or under live sends them to the chosen
// model or the judge, so that no client needs a key.
export const CHOSEN_MODEL_URL = "http://agentlab.invalid/v1";
export const JUDGE_URL = "http://agentlab.invalid/judge";

/** Puts a request's token limit and stream options in the form that a known provider takes. */
export function fitToProvider(body: JsonObject, provider: Provider | undefined): JsonObject {
  if (!provider) return body;
  const { max_tokens, max_completion_tokens, stream_options, ...rest } = body;
  const limit = max_tokens ?? max_completion_tokens ?? provider.defaultLimit;
  return {
    ...rest,
    ...(limit !== undefined && { [provider.limitField ?? "max_tokens"]: limit }),
    ...(stream_options !== undefined && !provider.refusesStreamOptions && { stream_options }),
  };
}
