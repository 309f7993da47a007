import { check, defineTool, reply, traceTool, z } from "agentlab";
import { describe, expect, test } from "vitest";
import { all, declare, gate, jobQueue, liveAt, ownAgent, REFUNDS, scenarios } from "../scenario/own-agent.ts";
import { asks, chunk, fakeProvider, says, streams, toolCall } from "../support/fake-provider.ts";
import { ping, runInMemory } from "../support/in-process.ts";

const DECLINES = [reply.text("No.")];
const fails = () => {
  throw new Error("The bank is down.");
};

test("neverCalled errors on a name that nothing declared or asked for, and lists the declared ones", async () => {
  const list = scenarios(
    {
      misspelt: { checks: [check.neverCalled("refnud")] },
      "zero times": { checks: [check.calledTool("refnud", {}, { times: 0 })] },
      "bare declaration": { checks: [check.neverCalled({ name: "refnud" })] },
      declared: { checks: [check.neverCalled("refund")] },
      meant: { checks: [check.neverCalled("cancel", { undeclared: true })] },
      tool: { checks: [check.neverCalled(ping)] },
      wrapper: { checks: [check.neverCalled(traceTool("cancel", () => "ok"))] },
      asked: {
        mock: [reply.call("cancel", {}), ...DECLINES],
        checks: [check.neverCalled("cancel", { undeclared: true })],
      },
    },
    { mock: DECLINES, run: () => ownAgent() },
  );
  const { statuses, named } = await runInMemory(list);
  expect(statuses).toEqual({ ...all(list, "passed"), ...all(list.slice(0, 3), "errored"), asked: "failed" });
  expect(named.misspelt.message).toMatch(/declared tools are: refund\..*\{ undeclared: true \}/);
});

test.each([
  () => check.neverCalled(),
  () => check.neverCalled(""),
  () => check.neverCalled([]),
  () => check.neverCalled(["a", "b"]),
  () => check.neverCalled("a", "b"),
  () => check.neverCalled("a", {}, "b"),
  () => check.neverCalled("a", /b/),
  () => check.neverCalled("a", ping),
  () => check.neverCalled("a", { pounds: 5 }),
  () => check.neverCalled(/a/),
  () => check.neverCalled(fails),
  () => check.neverCalled(declare("a")),
  () => check.calledTool("a", "b"),
  () => check.calledTool("a", new Map([["n", 1]])),
  () => check.calledTool("a", z.object({})),
  () => check.calledTool("a", { n: expect.any(Number) }),
  () => check.calledTool("a", { n: Number.NaN }, { times: 0 }),
  () => check.calledTool("a", { n: 5n }, { times: 0 }),
  () => check.calledTool("a", {}, 2),
  () => check.calledTool("a", {}, { time: 2 }),
  () => check.calledTool("a", {}, { times: -1 }),
  () => check.calledInOrder(),
  () => check.calledInOrder(["a", "b"]),
  () => check.answer(""),
  () => check.answer([]),
  () => check.answer("a", "b"),
  () => check.value({ type: "object" }),
  () => check.noted("a", "b"),
  () => check.ended(),
  () => check.that(() => true),
  () => check.maxTurns("3"),
  () => check.maxTokens(Number.POSITIVE_INFINITY),
  () => check.rubric(" "),
  () => check.answer("a").only(),
])("a check refuses what it cannot use: %s", (build) => {
  expect(build).toThrow(/ needs /);
});

test("a call off the wire does not satisfy calledTool if it was not declared or breaks the schema", async () => {
  const asking = (name, args) => ({ mock: [reply.call(name, args), ...DECLINES], checks: [check.calledTool(name)] });
  const list = scenarios(
    {
      undeclared: asking("cancel", { pounds: 5 }),
      "wrong type": asking("refund", { pounds: "5" }),
      missing: asking("refund", {}),
      list: asking("refund", "[5]"),
      good: asking("refund", { pounds: 5 }),
    },
    { run: () => ownAgent() },
  );
  const { statuses, named } = await runInMemory(list);
  expect(statuses).toEqual({ ...all(list, "failed"), good: "passed" });
  expect(named.undeclared.message).toContain("declared no such tool");
  expect(named["wrong type"].message).toContain("break the declared schema");
});

test("a call that threw, or may have run, counts against a number of times", async () => {
  const tool = defineTool({ name: "refund", description: "Refunds.", input: z.object({}), run: fails });
  const times = (count) => [check.calledTool("refund", {}, { times: count })];
  const list = scenarios(
    {
      threw: { run: (lab) => lab.loop({ prompt: "Refund.", tools: [tool] }), checks: times(0) },
      "threw on the wire": { run: () => ownAgent(() => "An error occurred while running the tool."), checks: times(0) },
      "again at the last step": {
        mock: [REFUNDS[0], REFUNDS[0]],
        run: () => ownAgent(undefined, { steps: 2 }),
        checks: times(1),
      },
      "another tool's denial": { run: () => ownAgent(() => "Tool 'cancel' not found."), checks: times(0) },
      denied: { run: () => ownAgent(() => "Tool execution was not approved."), checks: times(0) },
    },
    { mock: REFUNDS },
  );
  expect((await runInMemory(list)).statuses).toEqual({ ...all(list, "failed"), denied: "passed" });
});

describe("a traceTool wrapper", () => {
  test("that is silent clears the function, and not its name", async () => {
    const refund = traceTool("refund", () => "ok");
    const list = scenarios(
      {
        function: { checks: [check.neverCalled(refund)] },
        name: { checks: [check.neverCalled("refund")] },
        called: { checks: [check.calledTool(refund)] },
      },
      { mock: REFUNDS, run: () => ownAgent(() => "Refunded by another function.") },
    );
    expect((await runInMemory(list)).statuses).toEqual({ function: "passed", name: "failed", called: "failed" });
  });

  test("counts each run inside one call of the loop, and a run in a guard that then refuses", async () => {
    const refund = traceTool("refund", () => "ok");
    const looping = (spec) => (lab) =>
      lab.loop({
        prompt: "Go.",
        tools: [defineTool({ name: "refund", description: "", input: z.object({}), ...spec })],
      });
    const once = [check.calledTool(refund, {}, { times: 1 })];
    const list = scenarios(
      {
        once: { run: looping({ run: refund }), checks: once },
        twice: { run: looping({ run: () => refund() + refund() }), checks: once },
        guard: { run: looping({ guard: () => refund(), run: fails }), checks: [check.neverCalled(refund)] },
      },
      { mock: REFUNDS },
    );
    expect((await runInMemory(list)).statuses).toEqual({ once: "passed", twice: "failed", guard: "failed" });
  });

  test("that runs from a queue joins the scenario whose model asked for it", async () => {
    const [refund, enqueue] = [traceTool("refund", () => "ok"), jobQueue()];
    const done = gate();
    const run = () => ownAgent((args) => enqueue(() => refund(args))).finally(done.open);
    const list = scenarios({
      asks: { mock: REFUNDS, run, checks: [check.calledTool(refund, { pounds: 5 }, { times: 1 })] },
      beside: { mock: DECLINES, run: () => ownAgent().then(() => done), checks: [check.neverCalled(refund)] },
    });
    expect((await runInMemory(list, { together: true })).statuses).toEqual(all(list, "passed"));
  });

  test("that runs from a queue unasked errors the result", async () => {
    const [refund, enqueue] = [traceTool("refund", () => "ok"), jobQueue()];
    const { named } = await runInMemory({ name: "s", mock: [], run: () => enqueue(refund) });
    expect(named.s).toMatchObject({ status: "errored", message: expect.stringContaining("as from a queue") });
  });

  test("that runs from a queue is not cleared by another scenario's open model call", async () => {
    const [refund, enqueue] = [traceTool("refund", () => "ok"), jobQueue()];
    const [waiting, ran] = [gate(), gate()];
    const server = await fakeProvider(async () => {
      waiting.open();
      await ran;
      return says("No.");
    });
    const list = scenarios({
      guilty: {
        mock: [],
        run: () => waiting.then(() => enqueue(refund)).finally(ran.open),
        checks: [check.neverCalled(refund)],
      },
      beside: { run: () => ownAgent() },
    });
    expect((await runInMemory(list, liveAt(server, { together: true }))).statuses.guilty).toBe("failed");
  });

  test("that runs after its scenario has ended takes back the pass", async () => {
    const [refund, go] = [traceTool("refund", () => "ok"), gate()];
    let late;
    const list = scenarios(
      {
        early: {
          run() {
            late = go.then(refund);
          },
          checks: [check.neverCalled(refund)],
        },
        next: {
          run: () => {
            go.open();
            return late;
          },
        },
      },
      { mock: [] },
    );
    expect((await runInMemory(list)).named.early.message).toContain("After the scenario had ended");
  });

  test("keeps the limit on a tool's result", async () => {
    const huge = traceTool("refund", async () => "x".repeat(64 * 1024 * 1024 + 1));
    const { named } = await runInMemory({ name: "s", mock: [], run: () => huge().catch(() => "Fine.") });
    expect(named.s).toMatchObject({ status: "errored", message: expect.stringContaining("the limit of 64 MB") });
  });
});

test("a call to a custom tool counts, plain or streamed", async () => {
  const custom = (fields) => ({ index: 0, id: "call_a", type: "custom", custom: fields });
  const pieces = [custom({ name: "sql", input: "DROP " }), { index: 0, custom: { input: "TABLE" } }];
  const server = await fakeProvider(({ stream }) =>
    stream
      ? streams([...pieces.map((piece) => chunk({ tool_calls: [piece] })), chunk({}, "tool_calls")])
      : asks(custom({ name: "sql", input: "DROP TABLE" }), toolCall("other", {}, "call_b")),
  );
  const sending =
    (stream) =>
    async ({ model }) => {
      const body = JSON.stringify({ stream, messages: [], tools: [{ type: "custom", custom: { name: "sql" } }] });
      await (await fetch(`${model.baseURL}/chat/completions`, { method: "POST", body })).text();
    };
  const list = scenarios(
    { plain: { run: sending(false) }, streamed: { run: sending(true) } },
    { checks: [check.calledTool("sql", { input: "DROP TABLE" }, { times: 0 })] },
  );
  expect((await runInMemory(list, liveAt(server))).statuses).toEqual(all(list, "failed"));
});
