import type { ChatRequest } from "./conversation.ts";
import type { Dialect, RequestReader } from "./dialect.ts";
import type { Endpoint } from "./dialects.ts";
import type { Reading } from "./reply.ts";
import type { Received } from "./request.ts";

type Request = Received & Endpoint;

/** What one exchange's request turned out to be. */
export interface Begun<Call> {
  request: Request;
  replyId?: string;
  /** The call that it goes on with: a poll fetches that call's background reply, and a retry repeats its request. */
  earlier?: Call;
  isPoll: boolean;
  /** The request for a model's reply, which for a poll is the earlier one. Absent for a service, such as embeddings. */
  asked?: { request: Request; chat: ChatRequest; reader: RequestReader };
}

/** How an exchange ended. `body` is the whole reply, also for a stream. */
type Ending = Reading & { status?: number; body?: unknown };

const sameness = ({ url, body }: Request): string => url.pathname + JSON.stringify(body);

/** Folds a run's HTTP exchanges into model calls, for the tap, a recording and an imported log alike. */
export class CallReader<Call> {
  readonly #readers = new Map<Dialect, RequestReader>();
  /** The calls whose last attempt failed, by their request. */
  readonly #failed = new Map<string, Call>();
  /** The calls whose background replies are not ready, by the reply's id. */
  readonly #pending = new Map<string, { call: Call; request: Request; failed: boolean }>();

  /** Whether a background reply is still to be fetched. */
  get waiting(): boolean {
    return [...this.#pending.values()].some(({ failed }) => !failed);
  }

  begin(request: Request, replyId: string | undefined = request.service?.replyId?.(request.url)): Begun<Call> {
    const polled = this.#pending.get(replyId ?? "");
    const retried = this.#failed.size > 0 ? this.#failed.get(sameness(request)) : undefined;
    if (retried !== undefined) this.#failed.delete(sameness(request));
    const begun = { request, replyId, earlier: polled?.call ?? retried, isPoll: polled !== undefined };
    if (request.service && !polled) return begun;
    const reader = this.#readers.get(request.dialect) ?? request.dialect.createReader();
    this.#readers.set(request.dialect, reader);
    const asking = polled?.request ?? request;
    return { ...begun, asked: { request: asking, chat: reader.read(asking), reader } };
  }

  end(
    { request, replyId = "", isPoll, asked }: Begun<Call>,
    call: Call,
    { status, failure, pending, body }: Ending,
  ): void {
    if (!failure) asked?.reader.remember?.(asked.request.body, body);
    else if (!isPoll) this.#failed.set(sameness(request), call);
    if (asked && pending) this.#pending.set(pending, { call, request: asked.request, failed: Boolean(failure) });
    else if (status === 200) this.#pending.delete(replyId);
  }
}
