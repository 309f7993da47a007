import { fileURLToPath } from "node:url";
import { plainText } from "./plain-data.ts";
import type { SavedError } from "./span.ts";

const MAX_CAUSES = 4;

function isUsersFrame(line: string): boolean {
  const bundle = new URL(".", import.meta.url);
  if (!/^\s+at .*:\d+:\d+\)?$/.test(line) || /[( ]node:/.test(line)) return false;
  if (line.includes(bundle.href) || line.includes(fileURLToPath(bundle))) return false;
  return !/node_modules[\\/](?!agentlab[\\/]chapters)/.test(line);
}

/** An error's message, followed by those of its causes: `fetch failed` alone says nothing. */
export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return plainText(error) || String(error);
  let message = "";
  let cause: unknown = error;
  for (let depth = 0; cause instanceof Error && depth < MAX_CAUSES; depth++) {
    if (!message.includes(cause.message))
      message = message ? `${message.replace(/\.$/, "")}: ${cause.message}` : cause.message;
    cause = cause instanceof AggregateError ? cause.errors[0] : cause.cause;
  }
  return message || error.name;
}

export function saveError(error: unknown): SavedError {
  if (!(error instanceof Error)) return { name: "Error", message: messageOf(error) };
  const frames = String(error.stack).split("\n").filter(isUsersFrame);
  return {
    name: String(error.name),
    message: messageOf(error),
    ...(frames.length > 0 && { stack: frames.join("\n") }),
  };
}
