import { type JsonObject, objectsOf } from "../base/json.ts";
import { chat } from "./chat/index.ts";
import type { Dialect } from "./dialect.ts";
import { messages } from "./messages/index.ts";
import { responses } from "./responses/index.ts";

export const DIALECTS: Dialect[] = [chat, responses, messages];

// Model calls that agentlab can tell for what they are, and cannot read.

interface Format {
  label: string;
  path: RegExp;
  /** For a path that other servers have too, such as a user's own. */
  fits?(body: JsonObject): boolean;
}

const hasMessages = ({ messages }: JsonObject): boolean =>
  objectsOf(messages).some((each) => "role" in each && "content" in each);
const named = (body: JsonObject): boolean => typeof (body.model ?? body.model_id) === "string";

const FORMATS: Format[] = [
  { label: "Gemini's generateContent", path: /:(stream)?generateContent$/i },
  {
    label: "Gemini's Interactions",
    path: /\/interactions$/,
    fits: (body) => "input" in body && (named(body) || "agent" in body),
  },
  { label: "Vertex's rawPredict", path: /:(stream)?rawPredict$/i },
  { label: "Bedrock's Converse", path: /\/model\/[^/]+\/converse(-stream)?$/ },
  { label: "Bedrock's InvokeModel", path: /\/model\/[^/]+\/invoke(-with-response-stream)?$/ },
  { label: "the Vercel AI Gateway's", path: /\/ai\/language-model$/ },
  {
    label: "Cohere's chat",
    path: /\/v[12]\/chat$/,
    fits: (body) => named(body) && (hasMessages(body) || "message" in body),
  },
  {
    label: "Ollama's own",
    path: /\/api\/(chat|generate)$/,
    fits: (body) => named(body) && (hasMessages(body) || "prompt" in body),
  },
  { label: "legacy Completions", path: /(?<!\/chat)\/completions$/, fits: (body) => "prompt" in body },
  { label: "OpenAI Assistants", path: /\/(v1|openai)\/threads(\/[^/]+)?\/runs$/ },
  { label: "Anthropic's batch", path: /\/v1\/messages\/batches$/ },
  { label: "OpenAI's batch", path: /\/batches$/, fits: (body) => "input_file_id" in body },
];

/** Whether the body decides. */
export const mayBeOtherFormat = (path: string): boolean => FORMATS.some((format) => format.path.test(path));

/** The format of a POST, if it is one of these. Without its body, only a path that nothing else has can tell. */
export const otherFormat = (path: string, body?: JsonObject): string | undefined =>
  FORMATS.find((format) => format.path.test(path) && (!format.fits || (body && format.fits(body))))?.label;

/** A body with a model and a conversation, at an address that is in no table. Counting its tokens runs no model. */
export const isUnknownFormat = (path: string, body: JsonObject): boolean =>
  named(body) && hasMessages(body) && !/token/.test(path);
