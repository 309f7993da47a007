import { expect, test } from "vitest";
import { withScenarios } from "../support/project.ts";

test("check.noted passes on a subset of one note, and otherwise shows what was noted", async () => {
  const { results } = await withScenarios(`{ name: "s", mock: [],
    run: (lab) => { lab.note("stock", { item: "milk", left: 3 }); lab.note("stock", { item: "bread", left: 0 }); lab.note("bare"); },
    checks: [check.noted("stock", { item: /^mi/, left: 3 }), check.noted("bare"),
      check.noted("stock", { item: "milk", left: 0 }), check.noted("bare", { left: 3 }), check.noted("stok")] }`).run();
  expect(results[0].checks).toMatchObject([
    { status: "passed" },
    { status: "passed" },
    { status: "failed", actual: '{ "item": "milk", "left": 3 }; { "item": "bread", "left": 0 }' },
    { status: "failed" },
    { status: "failed", actual: "no such note. The notes are: stock, bare" },
  ]);
});
