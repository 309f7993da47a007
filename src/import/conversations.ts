// Threads a log's model calls into conversations.
import { type ToolDeclaration, textOf } from "../protocol/conversation.ts";
import { type Answer, type Entry, entriesOf, type Prompt, type Result, signatureOf, type ToolUse } from "./entries.ts";
import { hasId, joinResults, joinToolRuns } from "./join-results.ts";
import type { Log, ModelCall } from "./log.ts";
import { readTools } from "./shapes/payloads.ts";

export type Step = Prompt | Answer;

export interface Conversation {
  model?: string;
  system: string;
  tools: ToolDeclaration[];
  steps: Step[];
  /** How many of the first steps came before the logged run. They are sent as history, and not played. */
  history: number;
  notes: string[];
}

interface Thread extends Conversation {
  trace: string;
  session?: string;
  /** The signatures of its last request, and of that request's reply. */
  sent: string[];
  replied?: string;
  /** Its server holds the history. */
  sendsOnlyNew?: boolean;
}

interface ParsedRequest {
  trace: string;
  session?: string;
  system: string;
  entries: Entry[];
  steps: Step[];
  signatures: string[];
}

/** A call continues one of this many of the latest conversations, which keeps a large file linear. */
const LOOK_BACK = 500;

const isStep = (entry: Entry): entry is Step => entry.kind !== "result";

export const callsOf = (steps: Step[]): ToolUse[] =>
  steps.flatMap((step) => (step.kind === "answer" ? step.calls : []));

const lastCalls = ({ steps }: Thread): ToolUse[] => callsOf(steps.slice(-1));
const awaitsResults = (thread: Thread): boolean => lastCalls(thread).some(({ outcome }) => !outcome);
const repeatsRequest = ({ sent }: Thread, { signatures }: ParsedRequest): boolean =>
  sent.length > 0 && sent.every((signature, at) => signature === signatures[at]);

/** The results that a request has before any reply. */
function leadingResults({ entries }: ParsedRequest): Result[] {
  const end = entries.findIndex(({ kind }) => kind === "answer");
  return entries.slice(0, end < 0 ? undefined : end).filter((entry) => entry.kind === "result");
}

/** The ways in which a request continues a thread, the surest first. Each gives how many of its steps are not new. */
const CONTINUATIONS: ((thread: Thread, request: ParsedRequest) => number | false)[] = [
  // It repeats the whole history.
  (thread, request) => {
    const { sent, replied } = thread;
    if (!repeatsRequest(thread, request)) return false;
    if (replied === undefined) return thread.trace === request.trace && sent.length;
    return request.signatures[sent.length] === replied && sent.length + 1;
  },
  // It has only the results of the last reply.
  (thread, request) => {
    const results = leadingResults(request);
    const ours =
      thread.trace === request.trace || results.some((each) => lastCalls(thread).some((call) => hasId(call, each)));
    const fits = results.length > 0 && ours && (awaitsResults(thread) || thread.replied === undefined);
    return fits && request.entries.findIndex(({ kind }) => kind === "result");
  },
  // It has the last reply, after a history that was trimmed or summed up.
  (thread, { trace, steps, signatures }) => {
    const at = steps.findLastIndex(({ kind }) => kind === "answer");
    if (thread.trace !== trace || at < 0 || signatures[at] !== thread.replied) return false;
    return (at === 0 || awaitsResults(thread) || signatures[at - 1] === thread.sent.at(-1)) && at + 1;
  },
  // It has the last reply in the framework's own words.
  (thread, request) => {
    const echo = request.steps[thread.sent.length];
    const fits = thread.trace === request.trace && thread.system === request.system && echo?.kind === "answer";
    const mayBeEcho = fits && (echo.calls.length === 0 || awaitsResults(thread));
    return mayBeEcho && repeatsRequest(thread, request) && thread.sent.length + 1;
  },
  // Its input was not logged, or is the next prompt to a server that holds the history.
  (thread, { trace, session, system, entries }) => {
    if (session ? thread.session !== session : thread.trace !== trace) return false;
    if (entries.length === 0) return !system && awaitsResults(thread) && 0;
    const onlyPrompts = entries.every(({ kind }) => kind === "prompt") && [thread.system, ""].includes(system);
    return Boolean(thread.sendsOnlyNew) && trace !== "" && onlyPrompts && !awaitsResults(thread) && 0;
  },
];

/** Runs of one prompt look alike, so a thread with the request's ids goes first, and then one of its trace. */
function findThread(threads: Thread[], request: ParsedRequest): { thread: Thread; known: number } | undefined {
  const recent = threads.slice(-LOOK_BACK).reverse();
  const ids = request.entries.flatMap((entry): { id: string }[] =>
    entry.kind === "result" ? [entry] : callsOf([entry]),
  );
  const rank = (thread: Thread): number =>
    2 * Number(lastCalls(thread).some((call) => ids.some((each) => hasId(call, each)))) +
    Number(thread.trace === request.trace);
  for (const continues of CONTINUATIONS) {
    const found = recent.flatMap((thread) => {
      const known = continues(thread, request);
      return known === false ? [] : [{ thread, known }];
    });
    if (found.length > 0) return found.sort((a, b) => rank(b.thread) - rank(a.thread))[0];
  }
  return undefined;
}

function append(thread: Thread, entries: Entry[]): void {
  let results: Result[] = [];
  const join = (): void => {
    if (results.length === 0) return;
    const latest = thread.steps.findLast((step) => step.kind === "answer");
    const earlier = callsOf(thread.steps.filter((step) => step !== latest));
    joinResults(latest?.calls ?? [], earlier, results);
    // A retry sends its results again.
    const joined = new Set([...earlier, ...(latest?.calls ?? [])].map(({ outcome }) => outcome?.text));
    if (results.some(({ text }) => !joined.has(text)))
      thread.notes.push("A result that answers no call, or a message with an unknown role, is left out.");
    results = [];
  };
  for (const entry of entries) {
    if (entry.kind === "answer") join();
    if (isStep(entry)) thread.steps.push(entry);
    else results.push(entry);
  }
  join();
}

function continueThread(thread: Thread, known: number, { system, entries, steps }: ParsedRequest): void {
  const echo = steps[known - 1];
  const fresh = entries.slice(echo ? entries.indexOf(echo) + 1 : 0);
  const [calls, next] = [lastCalls(thread), fresh[0]];
  if (echo?.kind === "answer") {
    for (const [at, call] of calls.entries()) call.laterId = echo.calls[at]?.id;
    // Some frameworks retell a call as text, and give its result as the user's next message.
    if (echo.calls.length === 0 && awaitsResults(thread) && next?.kind === "prompt")
      fresh[0] = { kind: "result", id: "", name: "", text: textOf(next.content), failed: false };
  }
  if (entries[0]?.kind === "result") thread.sendsOnlyNew = true;
  if (system && thread.system && system !== thread.system)
    thread.notes.push("The system prompt changes during the logged run. The scenario keeps the first.");
  thread.system ||= system;
  append(thread, fresh);
}

/** Talk from before the first logged call is history, up to the first prompt that led to a tool call. */
function historyLength(steps: Step[], { whole }: ModelCall): number {
  const firstPrompt = steps.findIndex(({ kind }) => kind === "prompt");
  if (whole) return Math.max(0, firstPrompt);
  const firstCall = steps.findIndex((step) => callsOf([step]).length > 0);
  return steps.slice(0, firstCall < 0 ? undefined : firstCall).findLastIndex(({ kind }) => kind === "answer") + 1;
}

function addCall(threads: Thread[], call: ModelCall, request: ParsedRequest, answer: Answer | undefined): void {
  const { trace, system, entries, signatures } = request;
  const found = call.whole ? undefined : findThread(threads, request);
  const history = found ? 0 : historyLength(request.steps, call);
  const thread: Thread = found?.thread ?? { trace, system, tools: [], steps: [], history, notes: [], sent: [] };
  if (found) continueThread(thread, found.known, request);
  else {
    threads.push(thread);
    append(thread, entries);
  }
  const names = new Set(thread.tools.map((tool) => tool.function.name));
  for (const tool of readTools(call.tools)) {
    if (!names.has(tool.function.name)) thread.tools.push(tool);
    names.add(tool.function.name);
  }
  if (answer) thread.steps.push(answer);
  if (call.reply?.hosted) thread.notes.push("The calls of tools that the provider ran itself are left out.");
  thread.trace = trace;
  thread.session = call.session;
  thread.sent = signatures;
  thread.replied = answer && signatureOf(answer);
  thread.model ??= call.model;
}

/** A log of requests has each conversation once for every turn. Only the longest is kept. */
function isStartOf(call: ModelCall, next: ModelCall | undefined): boolean {
  if (!call.whole || !next?.whole || next.messages.length <= call.messages.length) return false;
  return JSON.stringify(next.messages.slice(0, call.messages.length)) === JSON.stringify(call.messages);
}

export function conversationsOf({ calls, toolRuns = [] }: Log): Conversation[] {
  const threads: Thread[] = [];
  const seen = new Set<string>();
  for (const [at, call] of calls.entries()) {
    if (isStartOf(call, calls[at + 1])) continue;
    const { trace, session, reply } = call;
    const { system, entries } = entriesOf(call.messages, trace);
    const steps = entries.filter(isStep);
    const request = { trace, session, system, entries, steps, signatures: steps.map(signatureOf) };
    const answer: Answer | undefined = reply && {
      kind: "answer",
      text: reply.text,
      calls: reply.calls.map((each) => ({ ...each, trace })),
      finish: reply.finish,
    };
    // Two instrumentations of one client log each call twice. A request with only results may recur, as in polling.
    if (answer && trace && steps.length > 0) {
      const results = entries.map((entry) => entry.kind === "result" && entry.text);
      const ids = answer.calls.map(({ id }) => id);
      const key = JSON.stringify([trace, system, request.signatures, results, signatureOf(answer), ids]);
      if (seen.has(key)) continue;
      seen.add(key);
    }
    addCall(threads, call, request, answer);
  }
  joinToolRuns(callsOf(threads.flatMap(({ steps }) => steps)), toolRuns);
  return threads;
}
