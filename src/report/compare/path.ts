import { quoteLongIntegers } from "../../base/exact-json.ts";
import { parseJson } from "../../base/json.ts";
import { isCutOff } from "../../protocol/reply.ts";
import type { Summary } from "../../results/result.ts";
import type { Span } from "../../trace/span.ts";
import type { Outline, Threads } from "../../view/outline.ts";
import { isKind, lastAttempt, type NodeOf, ownNodes, type SpanNode, turnOf } from "../../view/tree.ts";
import { abridged, countsText, oneLine } from "../../view/wording.ts";

/** A tool call: asked for by a model, run by the agent, or both. */
export interface Action {
  name: string;
  args: unknown;
  /** Absent if it was asked for and never run. */
  node?: NodeOf<"tool">;
  outcome: "returned" | "failed" | "not run";
  /** What a sub-agent did inside it. */
  steps: Step[];
}

/** One model call and the tools that it led to, or a tool that ran with no model call before it. */
export interface Step {
  node: SpanNode;
  /** "turn 2", or "call 2" outside any turn. It names its agent, or its loop where there are several. */
  place: string;
  outcome: "called" | "answered" | "cut off" | "failed" | "ran";
  /** Sorted by name, since the order of the calls in one reply is not behaviour. */
  actions: Action[];
}

/** A number that JavaScript would round is kept as its digits, so that two long ids differ. */
const argumentsIn = (text: string): unknown => parseJson(quoteLongIntegers(text || "{}")) ?? text;

function modelStep(node: NodeOf<"model">, position: number): Step {
  const { reply, failure } = lastAttempt(node) ?? {};
  const turn = turnOf(node);
  const place = turn ? `turn ${turn.span.turn}` : `call ${position}`;
  if (failure || !reply) return { node, place, outcome: "failed", actions: [] };
  const actions = reply.calls.map(
    (call): Action => ({ name: call.name, args: argumentsIn(call.arguments), outcome: "not run", steps: [] }),
  );
  if (isCutOff(reply.finish)) return { node, place, outcome: "cut off", actions };
  return { node, place, outcome: actions.length > 0 ? "called" : "answered", actions };
}

/** The call that a tool's span answers, if its reply is one of the steps. */
function askedFor({ span: { answers } }: NodeOf<"tool">, steps: Map<number, Step>): Action | undefined {
  const step = answers && steps.get(answers[0]);
  return step && isKind(step.node, "model") && answers[1] === step.node.span.attempts.length - 1
    ? step.actions[answers[2]]
    : undefined;
}

function toolAction(node: NodeOf<"tool">, threads: Threads): Action {
  const { name, args, error, outcome } = node.span;
  const failed = error || !outcome || outcome === "threw" || outcome === "refused";
  const ending = outcome === "unanswered" ? "not run" : failed ? "failed" : "returned";
  return { name, args, node, outcome: ending, steps: stepsOf(node, threads) };
}

/** Keeps each conversation's steps together, so that the timing of conversations that run at once does not count. */
function byConversation(steps: Step[], threads: Threads): Step[] {
  const conversations = new Map<SpanNode | undefined, Step[]>();
  let latest: Step[] = [];
  for (const step of steps) {
    latest = step.outcome === "ran" ? latest : (conversations.get(threads.get(step.node)) ?? []);
    latest.push(step);
    conversations.set(step.node, latest);
  }
  const loops = [...new Set(conversations.values())];
  const hasSeveral =
    loops.flat().filter(({ node, outcome }) => outcome !== "ran" && turnOf(node)?.span.turn === 1).length > 1;
  return loops.flatMap((own, at) =>
    own.map((step) => {
      const name = nameAround(step.node, hasSeveral ? ["agent", "node", "step"] : ["agent"]);
      const owner = name ?? (hasSeveral ? `loop ${at + 1}` : undefined);
      return owner ? { ...step, place: `${step.place} of ${abridged(owner)}` } : step;
    }),
  );
}

function nameAround({ parent }: SpanNode, kinds: Span["kind"][]): string | undefined {
  if (!parent || parent.span.kind === "tool") return undefined;
  return kinds.includes(parent.span.kind) ? parent.span.name : nameAround(parent, kinds);
}

function stepsOf(agent: SpanNode, threads: Threads): Step[] {
  const steps: Step[] = [];
  const replies = new Map<number, Step>();
  for (const node of ownNodes(agent)) {
    if (isKind(node, "model")) {
      const step = modelStep(node, replies.size + 1);
      replies.set(node.span.id, step);
      steps.push(step);
    } else if (isKind(node, "tool")) {
      const action = toolAction(node, threads);
      const asked = askedFor(node, replies);
      if (asked) Object.assign(asked, action, { args: asked.args });
      else steps.push({ node, place: `step ${steps.length + 1}`, outcome: "ran", actions: [action] });
    }
  }
  for (const { actions } of steps) actions.sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
  return byConversation(steps, threads);
}

/** What an agent did, without its wording, ids and timing. */
export const pathOf = ({ root, threads }: Outline): Step[] => stepsOf(root, threads);

/** Joins words, and collapses repeats: `search → search → answer` becomes `search ×2 → answer`. */
function joinCounted(words: string[], separator: string): string {
  const runs: { word: string; count: number }[] = [];
  for (const word of words) {
    const last = runs.at(-1);
    if (last?.word === word) last.count++;
    else runs.push({ word, count: 1 });
  }
  const counted = (word: string, count: number): string => `${word.includes(" + ") ? `[${word}]` : word} ×${count}`;
  return runs.map(({ word, count }) => (count > 1 ? counted(word, count) : word)).join(separator);
}

function actionText({ name, outcome, steps }: Action): string {
  const inside = steps.length > 0 ? ` (${pathText(steps)})` : "";
  return `${oneLine(name)}${inside}${outcome === "returned" ? "" : ` [${outcome}]`}`;
}

function stepText({ outcome, actions }: Step): string {
  if (outcome === "answered") return "answer";
  if (outcome === "failed") return "error";
  if (outcome === "cut off") return "cut off";
  const calls = actions.map(actionText).sort();
  return new Set(calls).size === 1 && calls.length > 1 ? `${calls.length} × ${calls[0]}` : joinCounted(calls, " + ");
}

/** A path as `look_up + add → answer`, with a sub-agent's in brackets. Paths of the same shape read the same. */
export const pathText = (steps: Step[]): string => joinCounted(steps.map(stepText), " → ");

interface TrialGroup {
  path: string;
  trials: Summary[];
  /** Such as "3 of 5 (2 passed, 1 failed)". */
  share: string;
}

/** The commonest path comes first. */
export function groupByPath(outlines: Outline[]): TrialGroup[] {
  const ran = outlines.filter((outline) => outline.summary.status !== "skipped");
  const groups = new Map<string, Summary[]>();
  for (const outline of ran) {
    const path = pathText(pathOf(outline)) || "no model call";
    groups.set(path, [...(groups.get(path) ?? []), outline.summary]);
  }
  return [...groups]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([path, trials]) => ({
      path,
      trials,
      share: `${trials.length} of ${ran.length} (${countsText(trials.map((trial) => trial.status))})`,
    }));
}
