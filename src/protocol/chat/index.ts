import { objectsOf } from "../../base/json.ts";
import type { Dialect } from "../dialect.ts";
import { readReply, readRequest } from "./read.ts";
import { RULES, violations } from "./rules.ts";
import { assemble, hasToken } from "./stream.ts";
import { writeError, writeReply, writeStream } from "./write.ts";

export const chat: Dialect = {
  name: "chat",
  label: "Chat Completions",
  path: "/chat/completions",
  recognises: () => true,
  unread({ functions, tools, n }) {
    if (objectsOf(functions).length > 0) return { form: "`functions`", instead: "Declare them as `tools`" };
    const several = Number(n) > 1 && objectsOf(tools).length > 0;
    return several ? { form: "tools and several choices", instead: "Leave out `n`" } : undefined;
  },
  credentials: (key) => ({ authorization: `Bearer ${key}` }),
  unseen: ["model", "stream_options", "user", "metadata", "store", "safety_identifier", "prompt_cache_key"],
  rules: Object.keys(RULES),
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
