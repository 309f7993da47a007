import { groupBy, type JsonObject, objectOf, objectsOf, stringOf } from "../../base/json.ts";
import { inputOf } from "../conversation.ts";
import { type Assembled, embeddedFailure, endedEarly } from "../failures.ts";
import type { StreamEvent } from "../sse.ts";
import { isException } from "./frames.ts";

/** An event's name and data. A proxy may send events as text, in the SDKs' form: `{ "messageStop": { ... } }`. */
function named({ event, data }: StreamEvent): [name: string, data: JsonObject] {
  const [name = "", inner] = event ? [event, data] : (Object.entries(objectOf(data))[0] ?? []);
  return [name, objectOf(inner)];
}

/** Joins the events of one block. Only tool calls and tool results have a `contentBlockStart` event. */
function blockOf(pieces: JsonObject[]): JsonObject {
  const { toolUse, toolResult } = objectOf(pieces.find(({ start }) => start)?.start);
  const deltas = pieces.map(({ delta }) => objectOf(delta));
  const joined = (textOf: (delta: JsonObject) => unknown): string =>
    deltas.map((delta) => stringOf(textOf(delta))).join("");
  if (toolUse)
    return { toolUse: { ...objectOf(toolUse), input: inputOf(joined((delta) => objectOf(delta.toolUse).input)) } };
  if (toolResult)
    return { toolResult: { ...objectOf(toolResult), content: deltas.flatMap((delta) => objectsOf(delta.toolResult)) } };
  if (!deltas.some((delta) => delta.reasoningContent)) return { text: joined((delta) => delta.text) };
  return { reasoningContent: { reasoningText: { text: joined((delta) => objectOf(delta.reasoningContent).text) } } };
}

export function assemble(events: StreamEvent[]): Assembled {
  const all = events.map(named);
  const { messageStop, metadata } = Object.fromEntries(all);
  const pieces = all.flatMap<JsonObject>(([name, data]) =>
    name === "contentBlockStart" || name === "contentBlockDelta" ? data : [],
  );
  // Some models give their reasoning and their text the same index.
  const blocks = groupBy(
    pieces,
    ({ contentBlockIndex, delta }) => `${contentBlockIndex} ${"reasoningContent" in objectOf(delta)}`,
  );
  const body = {
    output: { message: { role: "assistant", content: [...blocks.values()].map(blockOf) } },
    ...messageStop,
    ...metadata,
  };
  const [type, error] = all.find(([name]) => isException(name)) ?? [];
  if (error)
    return { body, failure: embeddedFailure({ ...error, code: type === "validationException" ? 400 : undefined }) };
  return messageStop ? { body } : endedEarly(body, "before the message was complete");
}

export function hasToken(event: StreamEvent): boolean {
  const [, { delta, start }] = named(event);
  return Boolean(delta ?? start);
}
