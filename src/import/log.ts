// What every format is read into.
import type { Message, ToolDeclaration } from "../protocol/conversation.ts";
import type { Reply } from "../protocol/reply.ts";
import type { Secret } from "../secrets/find.ts";

export interface Request {
  messages: Message[];
  tools: ToolDeclaration[];
}

export interface ModelCall extends Request {
  /** The trace that it belongs to, or "" in a format that has none. */
  trace: string;
  /** The id of its conversation, which may span traces. */
  session?: string;
  model?: string;
  /** Absent if the call failed, or its reply was not logged. */
  reply?: Reply;
  /** It stands for a whole conversation: each assistant message in it is a reply, and it continues no other call. */
  whole?: boolean;
}

export interface Outcome {
  text: string;
  failed: boolean;
}

/** A span that may be a tool's. It has the result where no later request does. */
export interface ToolRun {
  trace: string;
  name: string;
  id: string;
  arguments?: string;
  outcome?: Outcome;
}

export interface Log {
  /** In the order that they started. */
  calls: ModelCall[];
  toolRuns?: ToolRun[];
  /** The credentials that the file itself gives away. */
  secrets?: Secret[];
  /** What could not be read, in sentences for the user. */
  notes?: string[];
  /** The cause and the next step, in case it has no conversation. */
  whyEmpty: string;
}

/** What OpenInference writes in place of a value that it hides. */
export const HIDDEN = "__REDACTED__";
