import * as z from "zod";
import { messageOf, UsageError } from "../../base/errors.ts";
import { LIMITS, MOST } from "../../base/limits.ts";
import { hostName, known, listProblems } from "../../base/shape.ts";
import { DIALECTS } from "../../protocol/dialects.ts";

function isPattern(source: string): boolean {
  try {
    return !new RegExp(source).test("");
  } catch {
    return false;
  }
}

const name = z.string().min(1);
const dollars = z.number().nonnegative();

const configSchema = known({
  model: z.union([name, z.array(name)], 'expected a model such as "deepseek:deepseek-flash", or a list of them'),
  chapters: z.union([name, z.array(name).min(1)], 'expected a glob such as "packages/*/chapters", or a list of them'),
  baseUrl: name,
  judge: name,
  judgeBaseUrl: name,
  user: name,
  userBaseUrl: name,
  concurrency: z.int().min(1).max(MOST.concurrency),
  timeout: z.number().positive().max(LIMITS.timeoutSeconds),
  maxCalls: z.int().min(0).max(MOST.maxCalls),
  allowHosts: z.array(hostName),
  redact: z.array(z.string().refine(isPattern, "expected a regular expression that does not match empty text")),
  rulesOff: z.array(z.enum([...new Set(DIALECTS.flatMap((dialect) => dialect.rules.map((rule) => rule.name)))])),
  prices: z.record(
    name,
    known({
      input: dollars,
      output: dollars.optional(),
      cachedInput: dollars.optional(),
      cacheWrite: dollars.optional(),
    }),
  ),
}).partial();

export type Config = z.infer<typeof configSchema>;

/** Reports where the JSON is invalid without quoting the file, because the text nearby may be an API key. */
function syntaxProblem(text: string, error: unknown): string {
  const message = messageOf(error);
  const position = /position (\d+)/.exec(message)?.[1];
  const line = position ? ` at line ${text.slice(0, Number(position)).split("\n").length}` : "";
  return `is not valid JSON${line}: ${message.replace(/(,? in JSON|, ["."]| at position).*/s, "")}. JSON has double quotes, no comments and no trailing commas.`;
}

export function parseConfig(file: string, text: string): Config {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw new UsageError(`${file} ${syntaxProblem(text, error)}`);
  }
  const parsed = configSchema.safeParse(json);
  if (!parsed.success) throw new UsageError(`${file}: ${listProblems(parsed.error, json)}`);
  return parsed.data;
}
