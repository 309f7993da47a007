import { type Dialect, IN_BODY } from "../dialect.ts";
import { EMBEDDING_RULES, EMBEDDINGS } from "../embeddings.ts";
import { readReply, readRequest } from "./read.ts";
import { RULES, violations } from "./rules.ts";
import { assemble, hasToken } from "./stream.ts";
import { writeError, writeReply, writeStream } from "./write.ts";

export const chat: Dialect = {
  ...IN_BODY,
  name: "chat",
  label: "Chat Completions",
  path: /\/chat\/completions$/,
  services: [EMBEDDINGS],
  unseen: ["model", "stream_options", "user", "metadata", "store", "safety_identifier", "prompt_cache_key"],
  rules: [...RULES, ...EMBEDDING_RULES],
  quirks: [
    "stop_with_calls",
    "unknown_finish_reason",
    "error_finish_reason",
    "empty_call_ids",
    "repeated_call_ids",
    "blank_arguments",
    "object_arguments",
    "invalid_arguments",
    "content_parts",
    "missing_usage",
    "calls_without_index",
    "keep_alive_comments",
  ],
  createReader: () => ({ read: readRequest, violations }),
  readReply,
  assemble,
  hasToken,
  writeReply,
  writeStream,
  writeError,
  writeStreamError: (message) => ({ data: writeError(500, message) }),
};
