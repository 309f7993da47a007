import { basename } from "node:path";
import * as z from "zod";

export interface SharedOptions {
  /** What the trace and errors call the server. */
  name?: string;
  /** How long a request may wait for its answer, or for a report of progress. Defaults to 20 s. */
  timeoutMs?: number;
}

export interface StdioOptions extends SharedOptions {
  command: string;
  args?: string[];
  /** Added to the few variables that a server inherits, such as `PATH` and `HOME`. */
  env?: Record<string, string | undefined>;
  /** Defaults to the project's folder. */
  cwd?: string;
}

export interface HttpOptions extends SharedOptions {
  url: string | URL;
  headers?: Record<string, string>;
}

/** A program to start and speak to over stdio, or the address of a Streamable HTTP server. */
export type McpOptions = StdioOptions | HttpOptions;

/** Less than a scenario's 30 s, so that a hang is blamed on the server. */
export const DEFAULT_TIMEOUT_MS = 20_000;

const shared = { name: z.string().min(1).optional(), timeoutMs: z.int32().positive().optional() };

const stdioSchema = z.strictObject({
  ...shared,
  command: z.string().min(1),
  args: z.array(z.string()).optional(),
  env: z.record(z.string(), z.string().optional()).optional(),
  cwd: z.string().optional(),
});

const httpSchema = z.strictObject({
  ...shared,
  url: z.coerce.string().pipe(z.url({ protocol: /^https?$/, error: "expected an http or https URL" })),
  headers: z.record(z.string(), z.string()).optional(),
});

export function parseOptions(options: McpOptions): McpOptions {
  const parsed = ("url" in Object(options) ? httpSchema : stdioSchema).safeParse(options);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => `${path.join(".") || "options"}: ${message}`);
  throw new Error(
    `connectMcp cannot use its options (${problems.join("; ")}). ` +
      "Give { command, args, env, cwd } or { url, headers }, with name and timeoutMs if you need them.",
  );
}

/** The server's name for traces and errors. It omits a command's arguments and a URL's path, which can hold keys. */
export function labelOf(options: McpOptions): string {
  return options.name ?? ("url" in options ? new URL(options.url).host : basename(options.command));
}
