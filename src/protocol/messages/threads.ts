import { type JsonObject, objectOf, objectsOf } from "../../base/json.ts";

/** What the server keeps of a thread after one of its replies. */
export interface Held {
  system?: unknown;
  tools?: unknown;
  messages: JsonObject[];
}

/** Threads are conversations that the server stores. By default the SDK's tool runner sends only new messages. */
export class Threads {
  readonly #byReply = new Map<unknown, Held>();

  /** What a request continues from, if it continues a known thread. */
  heldFor(body: JsonObject): Held | undefined {
    return this.#byReply.get(objectOf(body.thread).previous_message_id);
  }

  /** The request as it would be with its whole history sent. */
  expand(body: JsonObject): JsonObject {
    const held = this.heldFor(body);
    return held ? { ...held, ...body, messages: [...held.messages, ...objectsOf(body.messages)] } : body;
  }

  add(request: JsonObject, reply: JsonObject): void {
    if (!request.thread || !reply.id || !reply.stop_reason) return;
    const { system, tools, messages } = this.expand(request);
    const answer = objectsOf(reply.content).length > 0 ? [{ role: "assistant", content: reply.content }] : [];
    this.#byReply.set(reply.id, { system, tools, messages: [...objectsOf(messages), ...answer] });
  }
}
