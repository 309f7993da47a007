import { HarnessError, messageOf } from "../../base/errors.ts";
import { type ChatRequest, textOf } from "../../protocol/conversation.ts";
import { NO_CALL_HINT } from "../../tap/responder.ts";
import { brief } from "../../trace/tracer.ts";
import type { FixedReply, Match, ScriptEntry, ScriptedReply } from "./script.ts";

interface Queue {
  match?: Match;
  replies: ScriptedReply[];
  used: number;
}

export interface NextReply {
  reply: FixedReply;
  /** The reply depends on the request, through `reply.from` or `reply.when`. */
  consulted: boolean;
  /** Leaves the reply for the next request. */
  putBack(): void;
}

function matches(match: Match, request: ChatRequest): boolean {
  if (typeof match !== "string") return match(request);
  const instructions = request.messages.filter(({ role }) => role === "system" || role === "developer");
  const question = request.messages.find(({ role }) => role === "user");
  return [...instructions, question].some((message) => textOf(message?.content).includes(match));
}

function describe(reply: ScriptedReply | undefined): string {
  if (reply?.kind === "from") return "one that is made from its request, or recorded";
  if (reply?.kind !== "message") return `reply.${reply?.kind}(...)`;
  const names = reply.calls.map((call) => call.name).join(", ");
  return names ? `a call to ${names}` : JSON.stringify(brief(reply.text ?? "", 120));
}

/** A scenario's script as it is used up: one queue for each `reply.when`, and one for the rest. */
export class Queues {
  readonly #main: Queue = { replies: [], used: 0 };
  readonly #matched: Queue[] = [];

  constructor(script: ScriptEntry[]) {
    for (const entry of script) {
      if (entry.kind === "when") this.#matched.push({ match: entry.match, replies: [...entry.replies], used: 0 });
      else if (entry.kind !== "embeddings" && entry.kind !== "recorded") this.#main.replies.push(entry);
    }
  }

  async take(request: ChatRequest, callNumber: number): Promise<NextReply> {
    try {
      const fitting = this.#matched.filter(({ match }) => match !== undefined && matches(match, request));
      const queue = fitting.find(({ replies, used }) => used < replies.length) ?? fitting[0] ?? this.#main;
      const at = queue.used;
      const scripted = queue.replies[at];
      if (!scripted) throw this.#ranOut(queue, request, callNumber);
      queue.used++;
      const reply = scripted.kind === "from" ? await scripted.make(structuredClone(request)) : scripted;
      if (!["message", "error", "raw"].includes(reply?.kind))
        throw new Error("reply.from must return a reply, such as reply.text(...)");
      const putBack = (): void => {
        queue.replies.splice(at, 1);
        queue.replies.splice(--queue.used, 0, reply);
      };
      return { reply, consulted: scripted.kind === "from" || queue !== this.#main, putBack };
    } catch (error) {
      throw error instanceof HarnessError
        ? error
        : new HarnessError(`The mock script threw at model call ${callNumber}: ${messageOf(error)}`);
    }
  }

  leftOver(): string | undefined {
    const queues = [this.#main, ...this.#matched];
    const left = queues.flatMap(({ replies, used }) => replies.slice(used));
    if (left.length === 0) return undefined;
    const count = left.length === 1 ? "1 scripted reply was" : `${left.length} scripted replies were`;
    const hint = queues.every(({ used }) => used === 0) ? ` The scenario used none. ${NO_CALL_HINT}` : "";
    return `${count} never asked for, starting with ${describe(left[0])}.${hint}`;
  }

  #ranOut({ match, replies }: Queue, request: ChatRequest, callNumber: number): HarnessError {
    const list =
      match === undefined
        ? "mock script"
        : `list of reply.when(${typeof match === "string" ? JSON.stringify(match) : "..."})`;
    const last = request.messages.at(-1);
    return new HarnessError(
      `The ${list} ran out at model call ${callNumber}, after ${replies.length} of ${replies.length} replies. The request ended with the ${last?.role} message ${JSON.stringify(brief(textOf(last?.content), 120))}. Add a reply for it.`,
    );
  }
}
