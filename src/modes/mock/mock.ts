import { setTimeout as sleep } from "node:timers/promises";
import { HarnessError, messageOf } from "../../base/errors.ts";
import type { ChatRequest } from "../../protocol/conversation.ts";
import { declaredName } from "../../protocol/conversation.ts";
import type { Dialect } from "../../protocol/dialect.ts";
import { embeddingInputs, wordVector, writeEmbeddings } from "../../protocol/embeddings.ts";
import type { Draft } from "../../protocol/reply.ts";
import { type Answer, type Attempt, errorAnswer, JSON_TYPE, type Responder, STREAM_TYPE } from "../../tap/responder.ts";
import { type NextReply, Queues } from "./queues.ts";
import type { FixedReply, ScriptEntry, ScriptedMessage } from "./script.ts";
import type { Outgoing } from "./wire.ts";
import { cutAnswer, plainAnswer, statusAnswer, wholeAnswer } from "./wire.ts";

/** Gets each scripted message before it is sent, and may answer in its place. `usesReply` says that this is that message. */
export type Interference = (
  outgoing: Outgoing,
  attempt: Attempt,
) => { answer(): Answer; usesReply: boolean } | undefined;

export interface MockOptions {
  script: ScriptEntry[];
  /** Rules that the config switches off. */
  rulesOff: string[];
  interfere?: Interference;
  /** Replies may be left over. */
  mayEndEarly?: boolean;
}

function httpAnswer(reply: Exclude<FixedReply, ScriptedMessage>, dialect: Dialect, streamed: boolean): Answer {
  const { status } = reply;
  const answer =
    reply.kind === "error"
      ? statusAnswer(dialect, status, reply.message)
      : { status, headers: [streamed && status === 200 ? STREAM_TYPE : JSON_TYPE], body: reply.body };
  const own = new Headers(reply.headers);
  // A wait that the script asks for replaces both of the usual headers.
  const kept = answer.headers.filter(([name]) => !own.has(name) && !own.has(name.replace(/-ms$/, "")));
  return { ...answer, headers: [...kept, ...own] };
}

/** Answers from a scenario's script, over the wire format, and refuses what a provider refuses. */
export class Mock implements Responder {
  readonly sends = false;
  readonly #options: MockOptions;
  readonly #queues: Queues;
  #drafts = 0;
  #undeclared: string | undefined;

  constructor(options: MockOptions) {
    this.#options = options;
    this.#queues = new Queues(options.script);
  }

  async answer(attempt: Attempt): Promise<Answer> {
    const { dialect, chat, body } = attempt;
    if (!dialect || !chat) return this.#embed(attempt);
    const broken = attempt.violations().find(({ rule }) => !this.#options.rulesOff.includes(rule));
    if (broken) {
      return {
        ...errorAnswer(dialect, 400, `${broken.message} (rule ${broken.rule}).`),
        facts: { refusedBy: broken.rule },
      };
    }
    const next = await this.#queues.take(chat, attempt.callNumber);
    const { reply, consulted } = next;
    if (reply.delayMs) await sleep(reply.delayMs, undefined, { signal: attempt.signal() });
    if (reply.kind !== "message") return { ...httpAnswer(reply, dialect, body.stream === true), facts: { consulted } };
    const answer = this.#message(reply, next, attempt, dialect, chat);
    return { ...answer, unmetered: !reply.usage, facts: { consulted, ...answer.facts } };
  }

  leftOver(): string | undefined {
    return this.#options.mayEndEarly ? undefined : this.#queues.leftOver();
  }

  hint(): string | undefined {
    return this.#undeclared;
  }

  #message(message: ScriptedMessage, next: NextReply, attempt: Attempt, dialect: Dialect, chat: ChatRequest): Answer {
    const declared = chat.tools?.map(declaredName) ?? [];
    const stray = message.calls.find(({ name }) => !declared.includes(name));
    this.#undeclared ??=
      stray &&
      `At model call ${attempt.callNumber} the script called ${stray.name}, which that request did not declare (it had ${declared.join(", ") || "no tools"}). If the reply was meant for another agent, give each its own list with reply.when.`;
    const outgoing = { dialect, requestBody: attempt.body, draft: this.#draft(message, chat) };
    if (message.cut) return cutAnswer(outgoing);
    // A call that the script already makes fail is left alone: one more failure would only use up its retries.
    const instead = attempt.isRetry ? undefined : this.#options.interfere?.(outgoing, attempt);
    if (instead?.usesReply === false) next.putBack();
    return instead?.answer() ?? wholeAnswer(outgoing);
  }

  #draft({ text, reasoning, calls, finish, usage = {} }: ScriptedMessage, request: ChatRequest): Draft {
    const id = `mock${++this.#drafts}`;
    return {
      id,
      model: request.model,
      text,
      reasoning,
      calls: calls.map((call, at) => ({ ...call, id: `call_${id}_${at + 1}` })),
      finish: finish ?? (calls.length > 0 ? "tool_calls" : "stop"),
      usage,
    };
  }

  #embed({ body }: Attempt): Answer {
    const chosen = this.#options.script.find((entry) => entry.kind === "embeddings");
    try {
      const vectors = embeddingInputs(body).map((text) => chosen?.embed(text) ?? wordVector(text, body));
      return { ...plainAnswer(JSON.stringify(writeEmbeddings(body, vectors))), unmetered: true };
    } catch (error) {
      throw new HarnessError(`reply.embeddings threw: ${messageOf(error)}`);
    }
  }
}
