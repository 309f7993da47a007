// Builds traces by hand, for the parts of the report that are pure functions of them.

import { Pool } from "../../src/trace/pool.ts";
import { totalsOf } from "../../src/trace/totals.ts";
import { outlineOf } from "../../src/view/outline.ts";

export const call = (name, args = {}, more = {}) => ({ name, args, ...more });

/**
 * The outline of a loop. A turn is the text of an answer, or a list of calls. A call may have `fails`, and `turns`
 * for a sub-agent. `salt` goes into every id and every piece of wording that is not behaviour.
 */
export function traced(
  turns,
  { salt = "", system = "Be brief.", prompt = "Go.", tools = [], edit = (sent) => sent } = {},
) {
  const entries = [];
  const pool = new Pool((value) => entries.push(value));
  const spans = [];
  const open = (span) => {
    spans.push({ id: spans.length, name: span.kind, startMs: spans.length, durationMs: 1, ...span });
    return spans.length - 1;
  };
  function loop(script, parent) {
    const messages = [
      { role: "system", content: system },
      { role: "user", content: prompt },
    ];
    for (const [index, step] of script.entries()) {
      const turn = open({ kind: "turn", turn: index + 1, parent });
      const asked = typeof step === "string" ? [] : step;
      const calls = asked.map(({ name, args }, at) => ({
        id: `${salt}${turn}-${at}`,
        name,
        arguments: JSON.stringify(args),
      }));
      const reply = {
        text: `${typeof step === "string" ? step : ""}${salt}`,
        calls,
        finish: calls.length ? "tool_calls" : "stop",
      };
      const attempt = {
        dialect: "chat",
        context: pool.addList(edit(messages, index + 1)),
        tools: pool.addList(tools),
        reply,
      };
      const model = open({ kind: "model", parent: turn, attempts: [attempt] });
      messages.push({ role: "assistant", content: reply.text, tool_calls: calls.map(({ id }) => ({ id })) });
      for (const [at, { name, args, fails, turns: inner }] of asked.entries()) {
        const { id: callId } = calls[at];
        const tool = open({
          kind: "tool",
          name,
          args,
          callId,
          answers: [model, 0, at],
          parent: turn,
          result: salt,
          outcome: fails ? "threw" : "returned",
        });
        if (inner) loop(inner, tool);
        messages.push({ role: "tool", tool_call_id: callId, content: salt });
      }
    }
  }
  loop(turns, open({ kind: "scenario" }));
  return outlined(spans, entries);
}

export function outlined(spans, pool = []) {
  const summary = summaryOf({ totals: totalsOf(spans) });
  return outlineOf({ summary, trace: { spans, pool, loops: [], output: "" } });
}

export const summaryOf = (fields) => ({
  chapter: "shop",
  scenario: "buys",
  mode: "mock",
  trial: 1,
  status: "passed",
  checks: [],
  totals: { calls: 1 },
  startedAt: "2026-01-01T00:00:00.000Z",
  durationMs: 5,
  ...fields,
});

export const outcomeOf = (summaries, errors = [], chapters = []) => ({
  summaries,
  errors,
  chapters,
  interrupted: false,
});
