import { HarnessError } from "../base/errors.ts";
import { DIALECTS } from "../protocol/dialects.ts";
import { readResponse } from "../protocol/response-body.ts";
import type { ModelRequest, Responder } from "../tap/responder.ts";
import { createLive, type LiveOptions } from "./live.ts";
import type { Masks } from "./replay/masks.ts";
import { RecordedCalls } from "./replay/recorded-calls.ts";
import { modelOf, type RecordedCall, type Recording } from "./replay/recording.ts";

const NEWLY_HELD =
  "The agent now refers to history that its server holds, and the server never saw the reply that --update reused. Record this scenario with --record.";

/** The successful calls, except in a dialect that uses server-held history, which the server may have dropped. */
function reusableIn({ calls }: Recording): Set<RecordedCall> {
  const held = DIALECTS.filter(({ name, usesHeldHistory }) =>
    calls.some(({ dialect, request }) => dialect === name && usesHeldHistory?.(request)),
  );
  const isWhole = ({ dialect: name, response, connectionLost, replyId }: RecordedCall): boolean => {
    const dialect = DIALECTS.find((each) => each.name === name);
    if (!response || connectionLost || replyId || (dialect && held.includes(dialect))) return false;
    return !readResponse(dialect, response.status, response).failure;
  };
  return new Set(calls.filter(isWhole));
}

/** Answers from the recording where the same model already answered the same request, and otherwise goes live. */
export function createUpdate(options: LiveOptions, recording: Recording, masks: Masks): Responder {
  const live = createLive({ ...options, takeCall: () => undefined });
  const calls = new RecordedCalls(recording, masks);
  const reusable = reusableIn(recording);
  const reused = new WeakMap<object, RecordedCall>();
  const reusedIn = new Set<ModelRequest["dialect"]>();
  return {
    ...live,
    prepare(written) {
      const request = live.prepare(written);
      const { dialect, body, model, service } = request;
      const isHeld = dialect.usesHeldHistory?.(body);
      if (isHeld && reusedIn.has(dialect)) throw new HarnessError(NEWLY_HELD);
      const call = !isHeld && calls.take(request, (each) => reusable.has(each) && modelOf(each) === model);
      if (!call) {
        if (!service?.replyId) options.takeCall();
        return request;
      }
      reused.set(body, call);
      reusedIn.add(dialect);
      return { ...request, isReused: true };
    },
    answer(attempt) {
      const call = reused.get(attempt.body);
      return call ? calls.play(call, attempt) : live.answer(attempt);
    },
  };
}
