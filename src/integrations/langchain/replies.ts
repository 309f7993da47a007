// Puts a provider's reply in the one form that LangChain reads correctly, or throws if it cannot be acted on.
import { createHash } from "node:crypto";
import { ModelError, z } from "../../index.ts";

const anyObject = z.looseObject({});
const callSchema = z.looseObject({
  index: z.number().nullish(),
  id: z.string().nullish(),
  function: z.object({ name: z.string().nullish(), arguments: z.unknown().optional() }).nullish(),
});
const messageSchema = z.looseObject({
  content: z.union([z.string(), z.array(anyObject)]).nullish(),
  reasoning_content: z.string().nullish(),
  reasoning_details: z.array(anyObject).nullish(),
  tool_calls: z.array(callSchema).nullish(),
});
const bodySchema = z.looseObject({
  choices: z
    .array(
      z.looseObject({
        message: messageSchema.nullish(),
        delta: messageSchema.nullish(),
        finish_reason: z.string().nullish(),
      }),
    )
    .nullish(),
});

type Body = z.infer<typeof bodySchema>;
export type WireMessage = z.infer<typeof messageSchema>;
type WireCall = z.infer<typeof callSchema>;

const FAILED = ["error", "insufficient_system_resource"];
const CUT_OFF = ["length", "max_tokens", "model_length", "content_filter", "safety"];

/** The provider failed inside a 200, so another attempt may succeed. */
export class BrokenReply extends ModelError {}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function readBody(json: unknown): Body {
  const { data } = bodySchema.safeParse(json);
  if (!data) throw new BrokenReply({ message: "The provider answered 200, but not with a Chat Completions reply." });
  const failed = data.choices?.find((choice) => choice.error || FAILED.includes(choice.finish_reason ?? ""));
  const error = data.error || (failed && (failed.error || { finish_reason: failed.finish_reason }));
  if (error) throw new BrokenReply({ message: `The provider failed inside a 200: ${JSON.stringify(error)}` });
  return data;
}

const textOf = (content: WireMessage["content"]): string =>
  Array.isArray(content) ? content.map((part) => (part.type === "text" ? part.text : "")).join("") : (content ?? "");

const argumentText = (given: unknown): string =>
  typeof given === "string" ? given : given == null ? "" : JSON.stringify(given);

/** `usedIds` are the history's. ToolNode skips a call whose id has been answered before, so each gets its own. */
function mendCall(call: WireCall, index: number, usedIds: Set<string>): WireCall {
  const name = call.function?.name ?? "";
  const given = argumentText(call.function?.arguments);
  const text = ["", "null"].includes(given.trim()) ? "{}" : given;
  // Left to LangChain, the call would be dropped in silence or, in a stream, run with whatever part of it parses.
  if (!anyObject.safeParse(parseJson(text)).success)
    throw new ModelError({ message: `The model called ${name} with arguments that are not a JSON object: ${text}` });
  let id = call.id?.trim() ? call.id : "";
  // Nine letters and digits suit every provider, and the same ones on each run suit replay.
  for (let n = 0; !id || usedIds.has(id); n++)
    id = createHash("sha256").update(`${usedIds.size}:${n}`).digest("hex").slice(0, 9);
  usedIds.add(id);
  return { ...call, index, id, type: "function", function: { name, arguments: text } };
}

function mendMessage(message: WireMessage, finish: string, usedIds: Set<string>): WireMessage {
  const content = textOf(message.content);
  if (CUT_OFF.includes(finish.toLowerCase()) && (!content || message.tool_calls?.length))
    throw new ModelError({ message: `The reply was cut off (${finish}) before it had an answer or whole calls.` });
  const calls = message.tool_calls?.map((call, index) => mendCall(call, index, usedIds));
  return { ...message, role: "assistant", content, tool_calls: calls?.length ? calls : undefined };
}

/** Replies lose their ids, and LangChain makes new ones: LangGraph would merge two messages that shared one. */
export function mendReply(text: string, usedIds: Set<string>): Body {
  const body = readBody(parseJson(text));
  if (!body.choices?.some((choice) => choice.message)) throw new BrokenReply({ message: "The reply has no message." });
  const choices = body.choices.map((choice) => ({
    ...choice,
    message: mendMessage(choice.message ?? {}, choice.finish_reason ?? "", usedIds),
  }));
  return { ...body, id: undefined, choices };
}

/** A new id or index opens a call, and any other fragment extends the latest call that fits. */
function addCall(calls: WireCall[], piece: WireCall): void {
  const call = calls.findLast(
    ({ index, id }) => (piece.index == null || index === piece.index) && (!piece.id || !id || id === piece.id),
  );
  if (!call) return void calls.push({ ...piece });
  call.id ||= piece.id;
  call.extra_content ??= piece.extra_content;
  call.function = {
    name: call.function?.name || piece.function?.name,
    arguments: argumentText(call.function?.arguments) + argumentText(piece.function?.arguments),
  };
}

/** The pieces of one reasoning detail share a type and an index, and their text joins up. */
function addDetail(details: Record<string, unknown>[], piece: Record<string, unknown>): void {
  const last = details.at(-1);
  const field = ["text", "summary"].find((name) => typeof last?.[name] === "string");
  if (!last || !field || last.type !== piece.type || last.index !== piece.index) return void details.push({ ...piece });
  const filled = Object.entries(piece).filter(([, value]) => value);
  Object.assign(last, Object.fromEntries(filled), { [field]: `${last[field]}${piece[field] ?? ""}` });
}

/** Passes text on as it arrives, and calls only when the stream has ended well. `onEnd` gets the whole message. */
export async function* mendStream(
  events: AsyncIterable<unknown>,
  usedIds: Set<string>,
  onEnd: (message: WireMessage) => void,
): AsyncGenerator<Body> {
  const calls: WireCall[] = [];
  const whole: WireMessage = { tool_calls: calls };
  let finish: string | undefined;
  let model: unknown;
  for await (const event of events) {
    const chunk = readBody(event);
    const [choice] = chunk.choices ?? [];
    const { tool_calls, ...delta } = choice?.delta ?? {};
    const content = textOf(delta.content);
    whole.content = textOf(whole.content) + content;
    whole.extra_content = delta.extra_content ?? whole.extra_content;
    if (delta.reasoning_content != null)
      whole.reasoning_content = (whole.reasoning_content ?? "") + delta.reasoning_content;
    if (delta.reasoning_details) whole.reasoning_details ??= [];
    for (const piece of delta.reasoning_details ?? []) addDetail(whole.reasoning_details ?? [], piece);
    for (const piece of tool_calls ?? []) addCall(calls, piece);
    finish = choice?.finish_reason || finish;
    model = chunk.model ?? model;
    const choices = choice ? [{ ...choice, delta: { ...delta, role: "assistant", content }, finish_reason: null }] : [];
    yield { ...chunk, id: undefined, choices };
  }
  if (!finish) throw new BrokenReply({ message: "The stream ended with no finish reason." });
  const message = mendMessage(whole, finish, usedIds);
  onEnd(message);
  const delta = { role: "assistant", tool_calls: message.tool_calls };
  yield { model, choices: [{ index: 0, delta, finish_reason: finish }] };
}
