import { objectOf, parseJson, sameJson } from "../base/json.ts";
import { type Message, type MessageToolCall, textOf } from "../protocol/conversation.ts";
import type { Call } from "../protocol/reply.ts";
import type { TraceEvent } from "./events.ts";
import { type Refs, resolveRefs } from "./pool.ts";
import { type CallPlace, roundMs, type Span, type SpanOf, type Trace } from "./span.ts";
import { endingOf, failureIn, hostedEnding, refusedWith } from "./tool-ending.ts";
import { agentSpans, lineageOf, modelSpans } from "./totals.ts";

type ToolSpan = SpanOf<"tool">;

/** A call that a reply asked for, and what is known of how it ended. */
interface Asked {
  call: Call;
  place: CallPlace;
  turn: Span;
  atMs: number;
  /** The call came in a failed attempt or a second choice, so it counts only if the agent acted on it. */
  doubtful: boolean;
  /** The tools that the request declared. Absent if a prompt stored on the server holds them. */
  declared?: Refs;
  exact?: ToolSpan;
  answer?: { message: Message; atMs: number };
}

const endOf = (span: Span): number => span.startMs + (span.durationMs ?? 0);
const sameArguments = (args: unknown, text: string): boolean =>
  JSON.stringify(args) === JSON.stringify(parseJson(text));

/** The turn that a model call belongs to, unless a tool or process stands between them. */
function coveringTurn(spans: Span[], model: Span): Span | undefined {
  const nearest = lineageOf(spans, model.parent).find(({ kind }) => ["turn", "tool", "process"].includes(kind));
  return nearest?.kind === "turn" ? nearest : undefined;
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

/** The tool calls and results that are new in a context, found by reading back from its end. */
function newAnswers(context: Message[], seen: Set<Message>): { calls: MessageToolCall[]; answers: Message[] }[] {
  const blocks: ReturnType<typeof newAnswers> = [];
  let answers: Message[] = [];
  for (const message of context.toReversed()) {
    if (message.role === "tool") answers.unshift(message);
    if (!Array.isArray(message.tool_calls) || answers.length === 0) continue;
    // A tool may give the same answer twice, which the pool makes one object. So the context's last answers always count.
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

/** Pairs each explicit tool span with the call that caused it: by id, or else by arguments, or else by name. */
function bindExact(tools: ToolSpan[], asked: Asked[]): void {
  const fits: ((tool: ToolSpan, call: Call) => boolean)[] = [
    (tool, call) => tool.name === call.name && tool.callId === call.id,
    (tool, call) => tool.name === call.name && sameArguments(tool.args, call.arguments),
    (tool, call) => tool.name === call.name && sameJson(tool.args, Object.values(objectOf(parseJson(call.arguments)))),
    (tool, call) => tool.name === call.name,
    (tool, call) => Boolean(tool.observed) && tool.callId === call.id,
  ];
  let unbound = tools;
  for (const fit of fits) {
    unbound = unbound.filter((tool) => {
      const owner = asked.findLast(
        ({ exact, atMs, call, answer }) =>
          !exact && atMs <= tool.startMs && fit(tool, call) && tool.startMs <= (answer?.atMs ?? Infinity),
      );
      if (owner) owner.exact = tool;
      return !owner;
    });
  }
}

export const inChildProcess = (spans: Span[], span: Span | undefined): boolean =>
  lineageOf(spans, span?.id).some(({ kind }) => kind === "process");

/** The tool spans, without a paused span that a later span resumed, or an adapter's span around the same call's own. */
export function toolSpans(spans: Span[]): ToolSpan[] {
  const all = spans.filter((span): span is ToolSpan => span.kind === "tool");
  const inner = new Set(all.flatMap(({ observed, parent, name }) => (observed ? [] : `${parent} ${name}`)));
  const tools = all.filter(({ observed, id, name }) => !observed || !inner.has(`${id} ${name}`));
  const resumes = (later: ToolSpan, paused: ToolSpan): boolean =>
    later.id > paused.id &&
    later.name === paused.name &&
    later.callId === paused.callId &&
    sameJson(later.args, paused.args);
  return tools.filter(
    (tool) => tool.inferred || tool.outcome !== "unanswered" || !tools.some((later) => resumes(later, tool)),
  );
}

/** What a scenario's process knows of its tools besides the wire. */
export interface ToolKnowledge {
  wrapped: ReadonlySet<string>;
  /** The tools of which every run has a span, each with the time since when that is so. */
  watched: ReadonlyMap<string, number>;
}

/** Adds what only the wire shows to a `traceTool` span: the names of its arguments, and a late failure. */
function complete(exact: ToolSpan, { call, answer }: Asked): void {
  // A function with positional parameters gives no names for its arguments, and checks match by name.
  if (Array.isArray(exact.args)) exact.args = parseJson(call.arguments) ?? exact.args;
  // The framework may have added a prefix to the name, or changed it, after the adapter saw it.
  exact.name = call.name;
  if (exact.observed || exact.callId !== undefined || exact.outcome !== "returned") return;
  // A lazy query fails after it has been returned.
  const failure = answer && failureIn(call.name, answer.message);
  if (failure?.outcome === "threw") Object.assign(exact, { outcome: "threw", error: failure.error });
}

function inferTool({ spans, pool }: Trace, asked: Asked, { wrapped, watched }: ToolKnowledge): ToolSpan {
  const { call, turn, atMs, declared, answer } = asked;
  const startMs = Math.max(atMs, turn.startMs);
  const observed = (watched.get(call.name) ?? Infinity) < atMs || undefined;
  const result = answer && textOf(answer.message.content);
  // A wrapped tool that ran would have its own span, unless another program ran it.
  const silent = wrapped.has(call.name) && !inChildProcess(spans, turn);
  const read =
    answer &&
    (observed
      ? refusedWith(result ?? "")
      : endingOf(call, answer.message, declared && resolveRefs(pool, declared), silent));
  const span: ToolSpan = {
    kind: "tool",
    id: spans.length,
    parent: turn.id,
    name: call.name,
    callId: call.id,
    args: parseJson(call.arguments) ?? call.arguments,
    result,
    observed,
    ...(read ?? { outcome: "unanswered" }),
    startMs,
    durationMs: roundMs(Math.max(0, (answer?.atMs ?? startMs) - startMs - 0.001)),
    inferred: true,
  };
  spans.push(span);
  return span;
}

function adopt(turn: Span | undefined, tool: Span): void {
  if (!turn) return;
  tool.parent = turn.id;
  turn.durationMs = roundMs(Math.max(endOf(turn), endOf(tool)) - turn.startMs);
}

/** Adds the turns and tool calls that the wire shows and no explicit span covers. */
export function inferSpans(trace: Trace, knowledge: ToolKnowledge = { wrapped: new Set(), watched: new Map() }): void {
  const { spans, pool } = trace;
  const tools = toolSpans(spans);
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
    for (const [attempt, exchange] of model.attempts.entries()) {
      const { reply, failure, startMs, firstTokenMs, providerMs = 0, body, tools } = exchange;
      const declared = "prompt" in body ? undefined : tools;
      // An agent may start a tool while the rest of a stream is still arriving.
      const atMs = startMs + (firstTokenMs ?? providerMs);
      const calls = [...(reply?.calls ?? []), ...(reply?.otherCalls ?? [])].map(
        (call, at): Asked => ({
          call,
          place: [model.id, attempt, at],
          turn,
          atMs,
          declared,
          doubtful: failure !== undefined || at >= (reply?.calls.length ?? 0),
        }),
      );
      for (const call of reply?.hosted ?? []) {
        const { name, callId, args, ...ending } = hostedEnding(call, resolveRefs(pool, tools));
        const begun = spans.find((span) => span.kind === "tool" && span.hosted && span.callId === callId);
        const place = { id: spans.length, parent: turn.id, startMs: atMs, durationMs: 0 };
        if (!name) Object.assign(begun ?? {}, ending);
        else spans.push({ kind: "tool", name, callId, args, ...ending, ...place, inferred: true, hosted: true });
      }
      asked.push(...calls);
      waiting.push(...calls);
    }
  }
  bindExact(tools, asked);
  for (const each of asked) {
    const { turn, exact, doubtful, answer } = each;
    if (!exact && doubtful && !answer) continue;
    if (exact) complete(exact, each);
    const tool = exact ?? inferTool(trace, each, knowledge);
    tool.answers = each.place;
    if (turn.inferred && [turn.parent, turn.id].includes(tool.parent)) adopt(turn, tool);
  }
  // A run that answers no call, such as a retry or a call in a model's code, belongs to the turn before it.
  const turns = spans.filter(({ kind, inferred }) => kind === "turn" && inferred);
  for (const tool of tools.filter(({ observed, answers }) => observed && !answers))
    adopt(
      turns.findLast(({ parent, startMs }) => parent === tool.parent && startMs < tool.startMs),
      tool,
    );
  // A request made while an inferred turn's tools ran belongs to that turn, though the wire cannot say to which tool.
  for (const request of turns.length > 0 ? spans.filter(({ kind }) => kind === "http") : []) {
    const [turn, rival] = turns.filter(
      (each) => each.parent === request.parent && each.startMs < request.startMs && endOf(request) <= endOf(each),
    );
    if (turn && !rival) request.parent = turn.id;
  }
}

/** The events that add to a trace what only the wire shows: turns, tool calls, and the errors of model calls. */
export function inferredEvents(trace: Trace, knowledge?: ToolKnowledge): TraceEvent[] {
  const spans = trace.spans.map((span) => ({ ...span }));
  inferSpans({ ...trace, spans }, knowledge);
  return spans.flatMap((span): TraceEvent[] => {
    const before = trace.spans[span.id];
    if (!before) return [{ type: "start", span }];
    const failure = "attempts" in span && !span.error ? span.attempts.at(-1)?.failure : undefined;
    const paired = span.kind === "tool" &&
      span.answers && {
        name: span.name,
        args: span.args,
        answers: span.answers,
        outcome: span.outcome,
        error: span.error,
      };
    if (span.parent === before.parent && !failure && !paired) return [];
    const error = failure && { error: { name: "ModelError", message: failure.message } };
    return [{ type: "update", id: span.id, fields: { parent: span.parent, ...error, ...paired } }];
  });
}

/** Marks the spans that were still open when their result or process ended. */
export function closeOpenSpans(trace: Trace, atMs: number): void {
  for (const span of trace.spans) {
    if (span.durationMs !== undefined) continue;
    span.durationMs = roundMs(Math.max(0, atMs - span.startMs));
    span.interrupted = true;
  }
}
