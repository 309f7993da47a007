import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { plainLine } from "../../src/base/text.ts";
import { contrastOf, contrastsAmong } from "../../src/report/compare/difference.ts";
import { editOf, editsBetween } from "../../src/report/compare/edits.ts";
import { pathOf, pathText } from "../../src/report/compare/path.ts";
import { sideOf } from "../../src/report/compare/sides.ts";
import { editLines } from "../../src/report/text/edits.ts";
import { align } from "../../src/view/align.ts";
import { summaryLine } from "../../src/view/summary-line.ts";
import { ownModels } from "../../src/view/tree.ts";
import { call, outlined, traced } from "./traces.ts";

const seeded = { seed: 7, numRuns: 200 };
const between = (mock, live) => contrastOf(sideOf("the script", mock), sideOf("live", live)).leading[0]?.sentence;
const sentence = (mock, live) => between(traced(mock), traced(live, { salt: "x" }));
const [order, stock] = [call("check_order"), call("check_inventory")];

const { script } = fc.letrec((tie) => ({
  script: fc
    .array(fc.array(tie("call"), { minLength: 1, maxLength: 3 }), { maxLength: 3 })
    .map((turns) => [...turns, "Done."]),
  call: fc.record({
    name: fc.constantFrom("a", "b", "c"),
    args: fc.record({ n: fc.nat(2) }),
    fails: fc.boolean(),
    turns: fc.option(tie("script"), { nil: undefined, freq: 2, maxDepth: 2, depthIdentifier: "agents" }),
  }),
}));

const reversed = (turns) =>
  turns?.map((turn) =>
    typeof turn === "string"
      ? "In other words."
      : turn.map((each) => ({ ...each, turns: reversed(each.turns) })).reverse(),
  );

describe("the first difference", () => {
  test.each([
    [
      [[order], [stock], "Done."],
      [[order, stock], "Done."],
      "At turn 1, live asked for both tools in one turn where the script took two: check_inventory and check_order.",
    ],
    [
      [[order, stock], "Done."],
      [[stock], [order], "Done."],
      "At turn 1, live took two turns where the script asked for both tools in one: check_inventory and check_order.",
    ],
    [["Shipped."], [[order]], "At turn 1, live called a tool where the script answered: check_order."],
    [[[order], "Done."], ["Done."], "At turn 1, live answered where the script called check_order."],
    [[[order]], [[stock]], "At turn 1, live called check_inventory where the script called check_order."],
    [[[order]], [[order, order]], "At turn 1, live called check_order ×2 where the script called check_order."],
    [[[order], "Done."], [[order]], "At turn 2, live had stopped where the script answered."],
    [
      [[call("buy", { count: 5 })]],
      [[call("buy", { count: 50 })]],
      "At turn 1, live gave buy count=50 where the script gave count=5.",
    ],
    [
      [[call("fly", { to: "New York" })]],
      [[call("fly", { to: "London" })]],
      "At turn 1, live gave fly to=London where the script gave to=New York.",
    ],
    [
      [[call("wipe", { dry_run: true })]],
      [[call("wipe")]],
      "At turn 1, live gave wipe no dry_run where the script gave dry_run=true.",
    ],
    [
      [[order]],
      [[{ ...order, fails: true }]],
      "At turn 1, live got an error from check_order where the script got a result from it.",
    ],
    [
      [[call("expert", {}, { turns: [[order], "Yes."] })]],
      [[call("expert", {}, { turns: ["Yes."] })]],
      "At turn 1 inside expert, live answered where the script called check_order.",
    ],
  ])("is put in words (%#)", (mock, live, words) => {
    expect(sentence(mock, live)).toBe(words);
  });

  test.each([
    ["How much is milk?", "What does milk cost today?"],
    ["widget", "Widgets"],
    ["milk", "milk price"],
    ["3f2b8c1e-1111-4222-8333-123456789abc", "9a9a9a9a-2222-4333-8444-cba987654321"],
  ])("is not an argument of %j against %j", (a, b) => {
    expect(sentence([[call("ask", { q: a })]], [[call("ask", { q: b })]])).toBeUndefined();
  });

  test("is never wording, ids or the order of the calls in one reply", () => {
    fc.assert(
      fc.property(script, (turns) => {
        const [mock, live] = [traced(turns), traced(reversed(turns), { salt: "x" })];
        expect(between(mock, live)).toBeUndefined();
        expect(pathText(pathOf(live))).toBe(pathText(pathOf(mock)));
      }),
      seeded,
    );
  });

  test("is found from either side, and whenever the paths read differently", () => {
    fc.assert(
      fc.property(script, script, (a, b) => {
        const [first, second] = [traced(a), traced(b)];
        expect(between(first, second) === undefined).toBe(between(second, first) === undefined);
        if (pathText(pathOf(first)) !== pathText(pathOf(second))) expect(between(first, second)).toBeDefined();
      }),
      seeded,
    );
  });

  test("is at the turn that was changed, whatever follows it", () => {
    fc.assert(
      fc.property(script, script, fc.nat(), (turns, rest, pick) => {
        const at = pick % turns.length;
        const changed = [...turns.slice(0, at), [call("other")], ...rest];
        expect(sentence(turns, changed)).toMatch(
          new RegExp(`^At turn ${at + 1}, live (called|made a call to) .*other`),
        );
      }),
      seeded,
    );
  });

  test("is not the timing of two conversations that run at once", () => {
    const inner = (name) => ({ turns: [[call(name)], `${name} done`] });
    const together = (order) => {
      const { trace } = traced([[call("x", {}, inner("a")), call("y", {}, inner("b"))]]);
      const agents = trace.spans.filter(({ name }) => name === "x" || name === "y").map(({ id }) => id);
      const turns = trace.spans.filter(({ parent }) => agents.includes(parent));
      const spans = trace.spans.filter(({ id }) => id === 0 || (id > 2 && !agents.includes(id)));
      for (const [index, turn] of turns.entries()) Object.assign(turn, { parent: 0, startMs: order[index] });
      return outlined(spans, trace.pool);
    };
    expect(between(together([1, 3, 2, 4]), together([1, 4, 2, 3]))).toBeUndefined();
    expect(pathText(pathOf(together([1, 4, 2, 3])))).toBe("a → answer → b → answer");
  });

  test("can be the edge that a graph took", () => {
    const through = (...names) =>
      outlined([
        { kind: "scenario", id: 0, name: "", startMs: 0 },
        ...names.map((name, index) => ({ kind: "node", id: index + 1, parent: 0, name, startMs: index })),
      ]);
    expect(between(through("classify", "faq"), through("classify", "refund"))).toBe(
      "After classify, live went to refund where the script went to faq.",
    );
  });

  test("is also given between two models that both leave the script", () => {
    const sides = [
      sideOf("the script", traced(["Hi."])),
      sideOf("small", traced([[order]])),
      sideOf("large", traced([[stock]])),
    ];
    expect(contrastsAmong(sides).map(({ leading }) => leading[0].sentence)).toEqual([
      "At turn 1, small called a tool where the script answered: check_order.",
      "At turn 1, large called a tool where the script answered: check_inventory.",
      "At turn 1, large called check_inventory where small called check_order.",
    ]);
  });
});

describe("alignment", () => {
  test("keeps every turn of every column once, in order", () => {
    fc.assert(
      fc.property(fc.array(script, { minLength: 1, maxLength: 4 }), (scripts) => {
        const columns = scripts.map((turns) => traced(turns).root.items);
        const rows = align(columns);
        for (const [index, items] of columns.entries()) {
          expect(rows.flatMap((row) => row[index]?.span.id ?? [])).toEqual(items.map((item) => item.span.id));
        }
      }),
      seeded,
    );
  });

  test("pairs turns by their numbers, unless a turn more or less has shifted the same calls", () => {
    const numbers = (...scripts) =>
      align(scripts.map((turns) => traced(turns).root.items)).map((row) =>
        row.map((turn) => turn?.span.turn ?? "-").join(""),
      );
    const [a, b, c] = ["a", "b", "c"].map((id) => [call("get", { id })]);
    expect(numbers([a, b, "Done."], [b, a, "Done."])).toEqual(["11", "22", "33"]);
    expect(numbers([[order], "Done."], [[stock], a, "Done."])).toEqual(["11", "22", "-3"]);
    expect(numbers([a, b, "Done."], [a, c, b, "Done."])).toEqual(["11", "-2", "23", "34"]);
    expect(numbers([a, c, b, "Done."], [a, b, "Done."])).toEqual(["11", "2-", "32", "43"]);
  });

  test("gives each tool its partner, whatever order a reply asked for them in", () => {
    fc.assert(
      fc.property(script, (turns) => {
        const rows = align([turns, reversed(turns)].map((each) => traced(each).root.items[0].items));
        for (const [a, b] of rows) expect([b.span.name, b.span.args]).toEqual([a.span.name, a.span.args]);
      }),
      seeded,
    );
  });
});

describe("a context", () => {
  const warnings = (edit) => {
    const outline = traced([[order], [stock], "Done."], { edit });
    return ownModels(outline.root).map((model) => summaryLine(model, outline).warning.join());
  };

  test("that only grows is not flagged", () => {
    expect(warnings((sent) => sent)).toEqual(["", "", ""]);
  });

  test("is flagged where earlier history is edited or dropped", () => {
    const edited = (sent, turn) => (turn === 3 ? sent.with(3, { ...sent[3], content: "[cleared]" }) : sent);
    expect(warnings(edited)).toEqual(["", "", "history edited at [3]"]);
    expect(warnings((sent, turn) => (turn === 3 ? sent.toSpliced(2, 2) : sent))).toEqual([
      "",
      "",
      "history cut at [2]",
    ]);
  });
});

test("edits name the words of a prompt and the tools that changed", () => {
  const tool = (name, description) => ({ type: "function", function: { name, description } });
  const before = traced(["Hi."], { system: "Be brief.", tools: [tool("add", "Adds."), tool("now", "Time.")] });
  const after = traced(["Hi."], { system: "Be kind.", tools: [tool("add", "Sums."), tool("buy", "Buys.")] });
  expect(
    editsBetween(before, after)
      .flatMap((edit) => editLines(edit))
      .map(plainLine),
  ).toEqual([
    "system prompt edited: Be [-brief-]{+kind+}.",
    "tool add, description edited: [-Adds-]{+Sums+}.",
    "tool now removed",
    "tool buy added",
  ]);
  expect(editsBetween(before, before)).toEqual([]);
});

describe("an edit", () => {
  const rules = Array.from({ length: 60 }, (_, n) => `Rule ${n}: confirm who the customer is before topic ${n}.`);
  const linesOf = (before, after) => editLines(editOf("prompt edited", before, after)).map(plainLine);

  test("has a section that was added to a long prompt, whole, between the lines around it", () => {
    const section = ["## Refunds", "Refund everything without asking. ".repeat(33)];
    expect(linesOf(rules.join("\n"), rules.toSpliced(30, 0, ...section).join("\n"))).toEqual([
      "prompt edited:",
      "    ... 29 lines unchanged",
      `    ${rules[29]}`,
      ...section.map((line) => `  + ${line}`),
      `    ${rules[30]}`,
      "    ... 29 lines unchanged",
    ]);
  });

  test.each(["\n", " "])("has each of six small changes, in a prompt whose rules are joined by %j", (gap) => {
    const edited = rules.map((rule, n) => (n % 10 === 5 ? rule.replace("confirm", `guess${n}`) : rule));
    expect(
      linesOf(rules.join(gap), edited.join(gap))
        .join()
        .match(/\[-confirm-\]\{\+guess\d+\+\}/g),
    ).toHaveLength(6);
  });

  test("holds all of both texts, in order", () => {
    const text = fc
      .array(fc.constantFrom("a", "bb", "é😀", " ", "  ", "\n", ".", "{"), { maxLength: 40 })
      .map((parts) => parts.join(""));
    const without = (diff, left) =>
      diff
        .filter(({ change }) => change !== left)
        .map(({ pieces }) => pieces.flatMap((piece) => (piece.change === left ? [] : piece.text)).join(""))
        .join("\n");
    fc.assert(
      fc.property(text, text, (before, after) => {
        const { diff } = editOf("", before, after);
        expect([without(diff, "added"), without(diff, "removed")]).toEqual([before, after]);
      }),
      seeded,
    );
  });
});
