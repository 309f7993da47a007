import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DIALECTS } from "../../src/protocol/dialects.ts";
import { byBody, SEEDED } from "./wire.ts";

/** Writes rounds of `{ calls, results, said }` as each dialect's request. */
const WRITERS = {
  chat: (rounds) => ({
    messages: rounds.flatMap(({ calls, results, said }) => [
      { role: "user", content: "Go on." },
      {
        role: "assistant",
        content: said ?? null,
        tool_calls: calls.map((id) => ({ id, type: "function", function: { name: "add", arguments: "{}" } })),
      },
      ...results.map((id) => ({ role: "tool", tool_call_id: id, content: `for ${id}` })),
    ]),
  }),
  responses: (rounds) => ({
    input: rounds.flatMap(({ calls, results, said }) => [
      { role: "user", content: "Go on." },
      ...(said ? [{ role: "assistant", content: [{ type: "output_text", text: said }] }] : []),
      ...calls.map((id) => ({ type: "function_call", call_id: id, name: "add", arguments: "{}" })),
      ...results.map((id) => ({ type: "function_call_output", call_id: id, output: `for ${id}` })),
    ]),
  }),
  messages: (rounds) => ({
    max_tokens: 100,
    messages: rounds.flatMap(({ calls, results, said }) => [
      { role: "user", content: "Go on." },
      {
        role: "assistant",
        content: [
          ...(said ? [{ type: "text", text: said }] : []),
          ...calls.map((id) => ({ type: "tool_use", id, name: "add", input: {} })),
        ],
      },
      ...results.map((id) => ({
        role: "user",
        content: [{ type: "tool_result", tool_use_id: id, content: `for ${id}` }],
      })),
    ]),
  }),
};

const histories = fc
  .array(
    fc.record({
      order: fc.shuffledSubarray([0, 1, 2, 3], { minLength: 1 }),
      said: fc.constantFrom(undefined, "Let me see."),
    }),
    { minLength: 1, maxLength: 5 },
  )
  .map((rounds) =>
    rounds.map(({ order, said }, round) => {
      const results = order.map((n) => `c${round}_${n}`);
      return { calls: results.toSorted(), results, said };
    }),
  );

const MUTATIONS = [
  ["a result is dropped", "unanswered_call", (round, id) => ({ results: round.results.filter((each) => each !== id) })],
  ["a result is sent twice", "stray_result", (round, id) => ({ results: [...round.results, id] })],
  ["a result answers no call", "stray_result", (round, id) => ({ results: [...round.results, `${id}x`] })],
];

describe.each(DIALECTS.filter(({ name }) => WRITERS[name]).map(byBody))("$label", (dialect) => {
  const write = (rounds) => ({ model: "m", ...WRITERS[dialect.name](rounds) });

  test("a history with every call answered once is accepted, and reads as Chat Completions", () => {
    fc.assert(
      fc.property(histories, (rounds) => {
        expect(dialect.createReader().violations(write(rounds))).toEqual([]);
        expect(dialect.createReader().read(write(rounds)).messages).toEqual(WRITERS.chat(rounds).messages);
      }),
      SEEDED,
    );
  });

  test.each(MUTATIONS)("when %s, only %s is broken, and the message names the call", (_name, rule, mutate) => {
    fc.assert(
      fc.property(histories, fc.nat(), (rounds, pick) => {
        const at = pick % rounds.length;
        const id = rounds[at].calls[pick % rounds[at].calls.length];
        const broken = rounds.with(at, { ...rounds[at], ...mutate(rounds[at], id) });
        expect(dialect.createReader().violations(write(broken))).toEqual([
          { rule, message: expect.stringMatching(new RegExp(`^(messages|input)\\[\\d+\\].*"${id}x?"`)) },
        ]);
      }),
      SEEDED,
    );
  });

  test("a result that comes a round late is accepted by Responses alone", () => {
    const late = [
      { calls: ["a"], results: [] },
      { calls: ["b"], results: ["b", "a"] },
    ];
    const rules = dialect
      .createReader()
      .violations(write(late))
      .map(({ rule }) => rule);
    expect(rules).toEqual(dialect.name === "responses" ? [] : ["unanswered_call", "stray_result"]);
  });
});
