import { objectOf } from "../../base/json.ts";
import type { Dialect, RequestReader } from "../dialect.ts";
import { readReply, readRequest } from "./read.ts";
import { RULES, violations } from "./rules.ts";
import { assemble, hasToken } from "./stream.ts";
import { Threads } from "./threads.ts";
import { writeError, writeReply, writeStream } from "./write.ts";

function createReader(): RequestReader {
  const threads = new Threads();
  return {
    read: (body) => readRequest(threads.expand(body)),
    violations: (body) => violations(body, threads.heldFor(body)),
    remember: (requestBody, replyBody) => threads.add(requestBody, objectOf(replyBody)),
  };
}

export const messages: Dialect = {
  name: "messages",
  label: "Anthropic Messages",
  path: "/messages",
  recognises: (body) => typeof body.model === "string" && Array.isArray(body.messages),
  credentials: (key) => ({ "x-api-key": key }),
  unseen: ["model", "metadata", "service_tier", "cache_control", "inference_geo"],
  rules: Object.keys(RULES),
  quirks: ["stop_with_calls", "unknown_finish_reason", "blank_arguments", "content_parts"],
  createReader,
  readReply,
  assemble,
  hasToken,
  writeReply,
  writeStream,
  writeError,
  writeStreamError: (message) => ({ event: "error", data: writeError(500, message) }),
};
