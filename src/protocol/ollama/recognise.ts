// Many chat products have an `/api/chat` that takes a model and messages, so a request needs a sign that it is Ollama's.

import { type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import type { WireRequest } from "../request.ts";

/** Ollama's port, or a host with its name, such as `ollama.com` or a container. */
export const OLLAMA_AT: RegExp = /^([^/]+:11434|([^/]+\.)?ollama([.:][^/]+)?)\//;

const ADDRESS_VARIABLES = ["OLLAMA_HOST", "OLLAMA_BASE_URL", "OLLAMA_API_BASE"];
const OWN_FIELDS = ["keep_alive", "think"];
const FIELDS = [...OWN_FIELDS, "model", "messages", "tools", "format", "options", "stream", "logprobs", "top_logprobs"];
const SAMPLING_OPTION = /^(num_\w+|temperature|seed|stop|top_[kp]|min_p|repeat_\w+)$/;
/** As in `qwen3:8b` or `llama3:latest`. Model pickers have colons too, as in `openai:gpt-4o`. */
const TAGGED_MODEL = /:(latest|cloud|e?[\d.x]+[bm])\b/i;

const oneNameForLoopback = (host: string): string => host.replace(/^(localhost|0\.0\.0\.0|\[::1?\])?:/, "127.0.0.1:");

/** Whether the environment names this URL's host as Ollama's. `OLLAMA_HOST` may leave out the scheme. */
export const isOllamaIn = (env: Record<string, string | undefined>, { host }: URL): boolean =>
  ADDRESS_VARIABLES.map((name) => env[name]?.replace(/^\w+:\/\/|\/.*/g, "")).some(
    (named) => named && oneNameForLoopback(named) === oneNameForLoopback(host),
  );

/** Whether the address or the client is Ollama's. */
export const isForOllama = ({ url, headers, isForProvider = false }: WireRequest): boolean =>
  isForProvider || OLLAMA_AT.test(url.host + url.pathname) || /ollama/i.test(headers["user-agent"] ?? "");

/** Whether the body has something that only Ollama takes, and no field that Ollama lacks. */
const hasOllamaBody = (body: JsonObject): boolean =>
  Object.keys(body).every((field) => FIELDS.includes(field)) &&
  (TAGGED_MODEL.test(stringOf(body.model)) ||
    OWN_FIELDS.some((field) => field in body) ||
    Object.keys(objectOf(body.options)).some((option) => SAMPLING_OPTION.test(option)));

export function isOllamaChat(request: WireRequest): boolean {
  const { body } = request;
  const messages = objectsOf(body.messages);
  const hasShape = typeof body.model === "string" && messages.every((each) => "role" in each && !("parts" in each));
  return messages.length > 0 && (isForOllama(request) || (hasShape && hasOllamaBody(body)));
}
