import type { JsonObject } from "../../base/json.ts";
import type { Dialect } from "../../protocol/dialect.ts";
import { isRetryable } from "../../protocol/failures.ts";
import type { Draft } from "../../protocol/reply.ts";
import { type StreamEvent, writeEvent } from "../../protocol/sse.ts";
import { type Answer, errorAnswer, inPieces, JSON_TYPE, NO_WAIT, STREAM_TYPE } from "../../tap/responder.ts";

/** A scripted message about to be written for one request. */
export interface Outgoing {
  dialect: Dialect;
  requestBody: JsonObject;
  draft: Draft;
}

export const isStreamed = ({ requestBody }: Outgoing): boolean => requestBody.stream === true;

export const eventsOf = ({ dialect, draft, requestBody }: Outgoing): StreamEvent[] =>
  dialect.writeStream(draft, requestBody);

export const textOfReply = ({ dialect, draft }: Outgoing): string => JSON.stringify(dialect.writeReply(draft));

export const plainAnswer = (body: string): Answer => ({ status: 200, headers: [JSON_TYPE], body });

export const streamAnswer = (pieces: (string | Uint8Array)[]): Answer => ({
  status: 200,
  headers: [STREAM_TYPE],
  body: inPieces(pieces),
});

export function wholeAnswer(outgoing: Outgoing): Answer {
  return isStreamed(outgoing) ? streamAnswer(eventsOf(outgoing).map(writeEvent)) : plainAnswer(textOfReply(outgoing));
}

/** The events before the last token. */
export function unfinishedEvents(outgoing: Outgoing): StreamEvent[] {
  const events = eventsOf(outgoing);
  return events.slice(0, Math.max(1, events.findLastIndex(outgoing.dialect.hasToken)));
}

export function cutAnswer(outgoing: Outgoing): Answer {
  if (isStreamed(outgoing)) return streamAnswer(unfinishedEvents(outgoing).map(writeEvent));
  const text = textOfReply(outgoing);
  return plainAnswer(text.slice(0, text.length / 2));
}

export function statusAnswer(dialect: Dialect, status: number, message: string): Answer {
  const answer = errorAnswer(dialect, status, message);
  return isRetryable({ status }) ? { ...answer, headers: [...answer.headers, ...NO_WAIT] } : answer;
}
