import type { Dialect } from "../../protocol/dialect.ts";
import { isRetryable } from "../../protocol/failures.ts";
import type { Draft } from "../../protocol/reply.ts";
import type { Received } from "../../protocol/request.ts";
import type { StreamEvent } from "../../protocol/sse.ts";
import { type Answer, errorAnswer, inPieces, JSON_TYPE, NO_WAIT } from "../../tap/responder.ts";

/** A scripted message about to be written for one request. */
export interface Outgoing {
  dialect: Dialect;
  request: Received;
  draft: Draft;
}

export const isStreamed = ({ request }: Outgoing): boolean => request.stream;

export const eventsOf = ({ dialect, draft, request }: Outgoing): StreamEvent[] => dialect.writeStream(draft, request);

export const textOfReply = ({ dialect, draft, request }: Outgoing): string =>
  JSON.stringify(dialect.writeReply(draft, request));

export const plainAnswer = (body: string): Answer => ({ status: 200, headers: [JSON_TYPE], body });

export const piecesAnswer = ({ dialect }: Outgoing, pieces: (string | Uint8Array)[]): Answer => ({
  status: 200,
  headers: [["content-type", dialect.framing.contentType]],
  body: inPieces(pieces),
});

export const streamAnswer = (outgoing: Outgoing, events: StreamEvent[]): Answer =>
  piecesAnswer(outgoing, events.map(outgoing.dialect.framing.write));

export function wholeAnswer(outgoing: Outgoing): Answer {
  return isStreamed(outgoing) ? streamAnswer(outgoing, eventsOf(outgoing)) : plainAnswer(textOfReply(outgoing));
}

/** The events before the last one that carries a token, which make a stream that was cut short. */
export function unfinishedEvents(outgoing: Outgoing): StreamEvent[] {
  const events = eventsOf(outgoing);
  const last = events.findLastIndex(outgoing.dialect.hasToken);
  return events.slice(0, last < 0 ? Math.min(1, events.length - 1) : last);
}

export function cutAnswer(outgoing: Outgoing): Answer {
  if (isStreamed(outgoing)) return streamAnswer(outgoing, unfinishedEvents(outgoing));
  const text = textOfReply(outgoing);
  return plainAnswer(text.slice(0, text.length / 2));
}

export function statusAnswer(dialect: Dialect, status: number, message: string, code?: string): Answer {
  const answer = errorAnswer(dialect, status, message, code);
  return isRetryable({ status }) ? { ...answer, headers: [...answer.headers, ...NO_WAIT] } : answer;
}
