import { HarnessError } from "../../base/errors.ts";
import { EMBEDDINGS } from "../../protocol/embeddings.ts";
import { isForSettings } from "../../protocol/providers.ts";
import { type Answer, type Attempt, NO_CALL_HINT, type Responder } from "../../tap/responder.ts";
import type { Masks } from "./masks.ts";
import { RecordedCalls } from "./recorded-calls.ts";
import { RecordedTools } from "./recorded-tools.ts";
import { type Miss, modelOf, type RecordedCall, type Recording } from "./recording.ts";

const requestedModel = (call: RecordedCall): string => call.askedFor ?? modelOf(call);

function nameOf({ service, callNumber }: Attempt): string {
  if (!service) return `Model call ${callNumber}`;
  return service === EMBEDDINGS ? "An embeddings call" : `A call to ${service.name}`;
}

/** Answers from a recording. It never goes live. */
export class Replay implements Responder {
  readonly sends = false;
  readonly answerHttp: RecordedTools["answerHttp"];
  readonly answerTool: RecordedTools["answerTool"];
  /** The first sign that the agent no longer does what was recorded. */
  miss: Miss | undefined;
  readonly #calls: RecordedCalls;
  readonly #tools: RecordedTools;
  readonly #advice: string;
  readonly #warnings = new Set<string>();

  /** `updateCommand` is the command that records the scenario again. `others` reads the chapter's other recordings. */
  constructor(recording: Recording, masks: Masks, updateCommand: string, others: () => Recording[]) {
    this.#advice = `If the change is meant, update the recording: ${updateCommand}`;
    this.#calls = new RecordedCalls(recording, masks);
    this.#tools = new RecordedTools(recording, {
      masks,
      others,
      miss: (message) => this.#miss({ text: message, isInTool: true }),
    });
    this.answerHttp = this.#tools.answerHttp;
    this.answerTool = this.#tools.answerTool;
  }

  async answer(attempt: Attempt): Promise<Answer> {
    const call = this.#take(attempt);
    if (!call) throw this.#miss({ text: `${nameOf(attempt)} ${this.#calls.miss(attempt)}` });
    return this.#calls.play(call, attempt);
  }

  leftOver(): string | undefined {
    const { all, unused } = this.#calls.entries;
    const hint = unused.size === all.length ? ` ${NO_CALL_HINT}` : "";
    const left =
      unused.size > 0 ? `${unused.size} of ${all.length} recorded calls were not made.${hint}` : this.#tools.leftOver();
    if (left) this.miss ??= { text: left, isInTool: unused.size === 0 };
    return left && `${left} ${this.#advice}`;
  }

  warnings(): string[] {
    return [...this.#warnings];
  }

  /** Uses another model's recorded answer only if the recording has no such request for this model. */
  #take(attempt: Attempt): RecordedCall | undefined {
    const { model, url } = attempt;
    const isOwn = (call: RecordedCall): boolean => !model || isForSettings(url) || requestedModel(call) === model;
    const own = this.#calls.take(attempt, isOwn);
    if (own || this.#calls.has(attempt, isOwn)) return own;
    const other = this.#calls.take(attempt, () => true);
    if (other && requestedModel(other)) {
      const text = `The agent now asks for ${model}, and the recorded replies are for ${requestedModel(other)}.`;
      this.#warnings.add(`${text} ${this.#advice}`);
      // Formats without `model` do not say whether a flag chose the model, so there a change is only a warning.
      if (other.model !== undefined) this.miss ??= { text };
    }
    return other;
  }

  #miss(miss: Miss): HarnessError {
    this.miss ??= miss;
    return new HarnessError(`${miss.text}\n${this.#advice}`);
  }
}
