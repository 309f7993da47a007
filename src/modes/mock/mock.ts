import { setTimeout as sleep } from "node:timers/promises";
import { HarnessError, messageOf } from "../../base/errors.ts";
import type { ChatRequest } from "../../protocol/conversation.ts";
import type { Dialect } from "../../protocol/dialect.ts";
import { embeddingInputs, wordVector, writeEmbeddings } from "../../protocol/embeddings.ts";
import type { Draft } from "../../protocol/reply.ts";
import { applicableFaults, FAULTS, faultyAnswer } from "../../sweep/faults.ts";
import { type Answer, type Attempt, errorAnswer, JSON_TYPE, type Responder, STREAM_TYPE } from "../../tap/responder.ts";
import { type NextReply, Queues } from "./queues.ts";
import type { FixedReply, ScriptEntry, ScriptedMessage } from "./script.ts";
import { cutAnswer, plainAnswer, statusAnswer, wholeAnswer } from "./wire.ts";

/** A fault, and the number of the model call that gets it. */
export interface FaultAt {
  name: string;
  call: number;
}

export interface MockOptions {
  script: ScriptEntry[];
  /** Rules that the config switches off. */
  rulesOff: string[];
  fault?: FaultAt;
  /** Gets each fault that a sweep could try on this scenario. */
  onApplicable?(fault: FaultAt): void;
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
    return this.#queues.leftOver();
  }

  #message(message: ScriptedMessage, next: NextReply, attempt: Attempt, dialect: Dialect, chat: ChatRequest): Answer {
    const { fault, onApplicable } = this.#options;
    const outgoing = { dialect, requestBody: attempt.body, draft: this.#draft(message, chat) };
    if (message.cut) return cutAnswer(outgoing);
    // A call that the script already makes fail is left alone: one more failure would only use up its retries.
    if (attempt.isRetry) return wholeAnswer(outgoing);
    if (onApplicable)
      for (const name of applicableFaults(outgoing, chat)) onApplicable({ name, call: attempt.callNumber });
    const chosen = fault?.call === attempt.callNumber && FAULTS[fault.name];
    if (!chosen) return wholeAnswer(outgoing);
    if (chosen.kind !== "variation") next.putBack();
    return { ...faultyAnswer(chosen, outgoing), facts: { fault: fault?.name } };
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
