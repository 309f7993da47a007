import { objectOf } from "../../base/json.ts";
import { writeError } from "../chat/write.ts";
import type { Dialect, RequestReader } from "../dialect.ts";
import { brokenRules } from "../dialect.ts";
import { HeldHistory } from "./held-history.ts";
import { readReply } from "./read-reply.ts";
import { readRequest } from "./read-request.ts";
import { RULES } from "./rules.ts";
import { assemble, hasToken } from "./stream.ts";
import { writeReply, writeStream, writeStreamError } from "./write.ts";

const CONTEXT_FIELDS = ["input", "instructions", "previous_response_id", "conversation", "messages"];

function createReader(): RequestReader {
  const held = new HeldHistory();
  return {
    read: (body) => readRequest(body, held),
    violations: (body) => brokenRules(RULES, { body, held, entries: held.resolve(body) }),
    remember: (requestBody, replyBody) => {
      if (!readReply(replyBody).failure) held.add(requestBody, objectOf(replyBody));
    },
  };
}

export const responses: Dialect = {
  name: "responses",
  label: "OpenAI Responses",
  path: "/responses",
  // A stored prompt can stand in for both the model and the input.
  recognises: (body) =>
    (typeof body.model === "string" && CONTEXT_FIELDS.some((field) => field in body)) ||
    String(objectOf(body.prompt).id).startsWith("pmpt_"),
  unread: ({ background, stream }) =>
    background && !stream ? { form: "`background`", instead: "Stream it, or leave `background` out" } : undefined,
  credentials: (key) => ({ authorization: `Bearer ${key}` }),
  unseen: [
    "model",
    "stream_options",
    "user",
    "metadata",
    "store",
    "conversation",
    "service_tier",
    "safety_identifier",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
  ],
  rules: Object.keys(RULES),
  quirks: ["error_finish_reason", "blank_arguments", "invalid_arguments", "missing_usage"],
  createReader,
  readReply,
  assemble,
  hasToken,
  writeReply,
  writeStream,
  writeError,
  writeStreamError,
};
