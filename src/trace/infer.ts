import { type Message, type MessageToolCall, textOf } from "../protocol/conversation.ts";
import { objectOf, parseJson, sameJson } from "../protocol/json.ts";
import type { Call } from "../protocol/reply.ts";
import { resolveRefs } from "./pool.ts";
import type { Span, SpanOf, Trace } from "./span.ts";
import { agentSpans, modelSpans } from "./totals.ts";
import { roundMs } from "./tracer.ts";

type ToolSpan = SpanOf<"tool">;

/** A call that a reply asked for, and what is known of its fate. */
interface Asked {
  call: Call;
  turn: Span;
  atMs: number;
  /** It came in a failed attempt, so it counts only if the agent acted on it. */
  doubtful: boolean;
  exact?: ToolSpan;
  answer?: { message: Message; atMs: number };
}

const endOf = (span: Span): number => span.startMs + (span.durationMs ?? 0);
const sameArguments = (args: unknown, text: string): boolean =>
  JSON.stringify(args) === JSON.stringify(parseJson(text));

/** The turn that a model call belongs to, unless a tool or process stands between them. */
function coveringTurn(spans: Span[], model: Span): Span | undefined {
  for (let span = spans[model.parent ?? -1]; span; span = spans[span.parent ?? -1]) {
    if (span.kind === "turn") return span;
    if (span.kind === "tool" || span.kind === "process") break;
  }
  return undefined;
}

function inferTurn(spans: Span[], model: Span, context: Message[]): Span {
  const turn = context.filter((message) => message.role === "assistant").length + 1;
  const { parent, startMs, durationMs } = model;
  const span: Span = {
    kind: "turn",
    name: "turn",
    turn,
    id: spans.length,
    parent,
    startMs,
    durationMs,
    inferred: true,
  };
  spans.push(span);
  model.parent = span.id;
  return span;
}

/** The calls at the end of a context with their tool messages, back to those that an earlier request had. */
function newAnswers(context: Message[], seen: Set<Message>): { calls: MessageToolCall[]; answers: Message[] }[] {
  const blocks: ReturnType<typeof newAnswers> = [];
  let answers: Message[] = [];
  for (const message of context.toReversed()) {
    if (message.role === "tool") answers.unshift(message);
    if (!Array.isArray(message.tool_calls) || answers.length === 0) continue;
    // The pool makes equal messages one object, so the very last answers count even if they were seen before.
    const endsContext = blocks.length === 0 && context.at(-1)?.role === "tool";
    if (!endsContext && answers.every((answer) => seen.has(answer))) break;
    blocks.unshift({ calls: message.tool_calls, answers });
    answers = [];
  }
  return blocks;
}

/** Matches tool messages to the calls that are waiting. */
function takeAnswers(calls: MessageToolCall[], answers: Message[], atMs: number, waiting: Asked[]): void {
  for (const sent of calls) {
    const position = answers.findIndex((message) => (message.tool_call_id ?? "") === (sent?.id ?? ""));
    const [message] = position < 0 ? [] : answers.splice(position, 1);
    if (!message) continue;
    const args = parseJson(sent.function?.arguments ?? "");
    const byId = waiting.filter(({ call }) => call.id === sent.id);
    const alike = ({ call }: Asked): boolean =>
      call.name === sent.function?.name && sameArguments(args, call.arguments);
    const preferred = (list: Asked[]): Asked | undefined => list.find((each) => !each.doubtful) ?? list[0];
    const asked = preferred(byId.filter(alike)) ?? preferred(byId) ?? preferred(waiting.filter(alike));
    if (!asked) continue;
    asked.answer = { message, atMs };
    waiting.splice(waiting.indexOf(asked), 1);
  }
}

/** Gives each explicit tool span to the call that caused it: by id, else by arguments, else by name. */
function bindExact(tools: ToolSpan[], asked: Asked[]): void {
  const fits: ((tool: ToolSpan, call: Call) => boolean)[] = [
    (tool, call) => tool.callId === call.id,
    (tool, call) => sameArguments(tool.args, call.arguments),
    (tool, call) => sameJson(tool.args, Object.values(objectOf(parseJson(call.arguments)))),
    () => true,
  ];
  let unbound = tools;
  for (const fit of fits) {
    unbound = unbound.filter((tool) => {
      const owner = asked.findLast(
        ({ exact, atMs, call, answer }) =>
          !exact &&
          atMs <= tool.startMs &&
          call.name === tool.name &&
          fit(tool, call) &&
          tool.startMs <= (answer?.atMs ?? Infinity),
      );
      if (owner) owner.exact = tool;
      return !owner;
    });
  }
}

const inChildProcess = (spans: Span[], span: Span | undefined): boolean =>
  span !== undefined && (span.kind === "process" || inChildProcess(spans, spans[span.parent ?? -1]));

function inferTool(spans: Span[], { call, turn, atMs, answer }: Asked, tracedTools: ReadonlySet<string>): ToolSpan {
  const result = answer && textOf(answer.message.content);
  const failed = answer?.message.is_error === true;
  const startMs = Math.max(atMs, turn.startMs);
  // A wrapped tool that ran would have its own span, unless another program ran it.
  const notRun = tracedTools.has(call.name) && !inChildProcess(spans, turn);
  const span: ToolSpan = {
    kind: "tool",
    id: spans.length,
    parent: turn.id,
    name: call.name,
    callId: call.id,
    args: parseJson(call.arguments) ?? call.arguments,
    result,
    outcome: notRun ? "refused" : !answer ? "unanswered" : failed ? "threw" : "returned",
    ...(failed && { error: { name: "Error", message: result ?? "" } }),
    startMs,
    durationMs: roundMs(Math.max(0, (answer?.atMs ?? startMs) - startMs - 0.001)),
    inferred: true,
  };
  spans.push(span);
  return span;
}

/** Adds the turns and tool calls that the wire shows and no explicit span covers. */
export function inferSpans({ spans, pool }: Trace, tracedTools: ReadonlySet<string>): void {
  const tools = spans.filter((span): span is ToolSpan => span.kind === "tool");
  const asked: Asked[] = [];
  const waiting: Asked[] = [];
  const seen = new Set<Message>();
  for (const model of modelSpans(agentSpans(spans))) {
    const context = resolveRefs<Message>(pool, model.attempts[0]?.context ?? []);
    const turn = coveringTurn(spans, model) ?? inferTurn(spans, model, context);
    for (const { calls, answers } of newAnswers(context, seen)) {
      for (const answer of answers) seen.add(answer);
      takeAnswers(calls, answers, model.startMs, waiting);
    }
    for (const { reply, failure, startMs, firstTokenMs, providerMs = 0 } of model.attempts) {
      // An agent may start a tool while the rest of a stream is still arriving.
      const atMs = startMs + (firstTokenMs ?? providerMs);
      const calls = reply?.calls.map((call) => ({ call, turn, atMs, doubtful: failure !== undefined })) ?? [];
      asked.push(...calls);
      waiting.push(...calls);
    }
  }
  bindExact(tools, asked);
  for (const each of asked) {
    const { turn, exact, doubtful, answer } = each;
    if (!exact && doubtful && !answer) continue;
    // A wrapped function with positional parameters does not know the names that checks go by.
    if (exact && Array.isArray(exact.args)) exact.args = parseJson(each.call.arguments) ?? exact.args;
    const tool = exact ?? inferTool(spans, each, tracedTools);
    if (turn.inferred && tool.parent === turn.parent) tool.parent = turn.id;
    if (turn.inferred && tool.parent === turn.id)
      turn.durationMs = roundMs(Math.max(endOf(turn), endOf(tool)) - turn.startMs);
  }
}
