// The common form that every import format is read into.
import type { Message, ToolDeclaration } from "../protocol/conversation.ts";
import type { Reply } from "../protocol/reply.ts";
import type { Secret } from "../secrets/find.ts";

export interface Request {
  messages: Message[];
  tools: ToolDeclaration[];
}

export interface ModelCall extends Request {
  /** The call's trace id, or "" in a format that has no traces. */
  trace: string;
  /** The conversation id, which may be shared by several traces. */
  session?: string;
  model?: string;
  /** Absent if the call failed, or its reply was not logged. */
  reply?: Reply;
  /** `messages` is a whole conversation: each assistant message is a reply, and the call continues no earlier call. */
  whole?: boolean;
}

export interface Outcome {
  text: string;
  failed: boolean;
}

/** A span that may be a tool run. It supplies the result when no later request has it. */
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
  /** Credentials found in the file, such as in request headers. */
  secrets?: Secret[];
  /** What could not be read, in sentences for the user. */
  notes?: string[];
  /** The error to show after the file's name if the log has no conversation: the cause and the next step. */
  whyEmpty: string;
}

/** What OpenInference writes in place of a value that it hides. */
export const HIDDEN = "__REDACTED__";
