/** A call as the model made it: its id may be empty or repeated, and its arguments may not parse. */
export interface Call {
  id: string;
  name: string;
  arguments: string;
}

/** A call that the provider ran itself, such as a web search or a tool of a hosted MCP server. */
export interface HostedCall extends Call {
  /** Absent if the reply does not say that it finished. */
  result?: string;
  error?: string;
}

export type Finish = "stop" | "tool_calls" | "length" | "content_filter";

export interface Reply {
  text: string;
  reasoning?: string;
  calls: Call[];
  hosted?: HostedCall[];
  finish: Finish;
  /** The provider's own word for why it stopped. */
  rawFinish?: string;
}

/** Token counts. One that the provider did not report is absent. Cached and reasoning counts are inside the totals. */
export interface Usage {
  inputTokens?: number;
  outputTokens?: number;
  cachedTokens?: number;
  reasoningTokens?: number;
}

export interface Failure {
  message: string;
  /** The HTTP status, or the code of an error inside a 200. */
  status?: number;
  /** The stream reported no error, and only lacks its end. */
  unfinished?: true;
}

/** What a response meant. A failed one keeps whatever part of a reply had arrived. */
export interface Reading {
  reply?: Reply;
  usage?: Usage;
  failure?: Failure;
}

/** Ways of writing a reply that real providers have, and that a dialect may be able to imitate. */
export type Quirk =
  | "stop_with_calls"
  | "unknown_finish_reason"
  | "error_finish_reason"
  | "empty_call_ids"
  | "repeated_call_ids"
  | "blank_arguments"
  | "object_arguments"
  | "invalid_arguments"
  | "content_parts"
  | "missing_usage"
  | "calls_without_index";

/** A reply for a dialect to write. */
export interface Draft {
  /** Letters and digits, unique in the result; a dialect adds its own prefixes. */
  id: string;
  model: string;
  text?: string;
  reasoning?: string;
  calls: Call[];
  finish: Finish;
  usage: Usage;
  quirk?: Quirk;
}

/** Cuts text into the small pieces in which a scripted stream delivers it, never inside a character. */
export function fragments(text: string): string[] {
  const size = Math.max(8, Math.ceil(text.length / 200));
  return text.match(new RegExp(`.{1,${size}}`, "gsu")) ?? [];
}
