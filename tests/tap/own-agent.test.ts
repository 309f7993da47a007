import { readFileSync } from "node:fs";
import { check, reply, traceTool } from "agentlab";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { asks, doubler, fakeProvider, says, toolCall } from "../support/fake-provider.ts";
import { ask, doing, double, log, logged, runInMemory, shown } from "../support/in-process.ts";
import { agent } from "../support/own-agent.mjs";
import { withScenarios } from "../support/project.ts";

const mock = [reply.call("double", { n: 4 }), reply.text("8")];
const run = () => agent();
const runOwn = (scenarios, options = {}) => runInMemory(scenarios, { shell: {}, ...options });
const logs = (read) => check.that("logs", (evidence) => log(read(evidence)) !== "");

const SCRIPT = 'mock: [reply.call("double", { n: 4 }), reply.text("8")]';

/** A project whose chapter has imported the agent, and made a `client` for it. */
const withAgent = (scenarios, { top = "", fields } = {}) =>
  withScenarios(scenarios, {
    top: `import OpenAI from "openai"; import { agent } from "../agent.mjs"; const client = new OpenAI(); ${top}`,
    fields,
  }).write({ "agent.mjs": readFileSync(new URL("../support/own-agent.mjs", import.meta.url)) });

describe("an agent with its own client", () => {
  test("has its turns and tools read off the wire, with its retries as attempts of one call", async () => {
    const { results, project } = await runOwn({
      name: "s",
      mock: [reply.error(500), ...mock],
      run,
      checks: [
        check.that("two calls", (e) => e.modelCalls.map((c) => c.attempts).join() === "2,1"),
        check.calledTool("double", { n: 5 }),
      ],
    });
    const [{ checks }] = results;
    expect(checks.map((check) => check.status)).toEqual(["passed", "failed"]);
    expect(checks[1].actual).toContain("not what ran");
    expect(shown(project)).toMatch(/turn 1 .*inferred[\s\S]*tool double .*inferred.*returned: 8[\s\S]*turn 2 /);
  });

  test("may end on an unanswered call, which counts as neither called nor refused", async () => {
    const { results } = await runOwn({
      name: "s",
      mock: [reply.call("double", { n: 4 })],
      run: () => agent(() => "pause"),
      checks: [check.answer("approval"), check.calledTool("double"), check.neverCalled("double")],
    });
    expect(results[0].checks.map((check) => check.status)).toEqual(["passed", "failed", "failed"]);
  });

  test("gets exact spans from traceTool, and a call that its wrapper did not see is neither run nor refused", async () => {
    const scenario = {
      name: "s",
      mock: [reply.calls([1, -1, 99].map((n) => ["double", { n }])), reply.text("ok")],
      run() {
        const real = traceTool("double", async ({ n }) => {
          if (n < 0) throw new Error("negative");
          return n * 2;
        });
        return agent((args) => (args.n > 10 ? "denied" : real(args).catch(String)));
      },
      checks: [logs((e) => e.toolCalls.map((c) => `${c.outcome}:${c.inferred}`).sort())],
    };
    await runOwn(scenario);
    expect(logged).toEqual(["returned:false,threw:false,unconfirmed:true"]);
  });

  test("has each call paired with its own result when a provider reuses an id", async () => {
    const provider = await fakeProvider([
      asks(toolCall("double", { n: 1 })),
      asks(toolCall("double", { n: 2 })),
      says("done"),
    ]);
    await runOwn(
      { name: "s", run, checks: [logs((e) => e.toolCalls.map((c) => `${c.args.n}>${c.result}`))] },
      provider.flags,
    );
    expect(logged).toEqual(["1>2,2>4"]);
  });

  test("goes where its code says under live, unless a flag chooses the model", async () => {
    const [own, chosen] = [await fakeProvider(doubler), await fakeProvider(doubler)];
    const scenario = { name: "s", run };
    const shell = { OPENAI_BASE_URL: own.url, OPENAI_API_KEY: "their-own-key", AGENTLAB_API_KEY: "the-chosen-key" };
    const sent = ({ requests }) => requests.map(({ body, headers }) => `${body.model} ${headers.authorization}`);
    const configured = { ...shell, AGENTLAB_MODEL: "other", AGENTLAB_BASE_URL: chosen.url };
    const { project } = await runOwn(scenario, { mode: ["live"], shell: configured, pages: true });
    expect(project.read("reports/c.html")).toContain("live · theirs ·");
    await runOwn(scenario, { ...chosen.flags, shell });
    await runOwn(scenario, { mode: ["live"], baseUrl: chosen.url });
    expect(sent(own)).toEqual(Array(2).fill("theirs Bearer their-own-key"));
    expect(sent(chosen)).toEqual([
      ...Array(2).fill("fake Bearer the-chosen-key"),
      ...Array(2).fill("theirs undefined"),
    ]);
  });

  test("uploads traces under live only when it goes where its code says", async () => {
    const vendor = await fakeProvider([{ json: {} }]);
    const scenario = doing("s", () => fetch(`${vendor.url}/traces/ingest`, { method: "POST", body: "{}" }));
    await runInMemory(scenario, vendor.flags);
    expect(vendor.requests).toHaveLength(0);
    await runInMemory(scenario, { mode: ["live"] });
    expect(vendor.requests).toHaveLength(1);
  });

  test("keeps concurrent scenarios apart on one shared client", async () => {
    const p = withAgent(`...Array.from({ length: 30 }, (_, n) => ({ name: "n" + n, run: () => agent(undefined, client),
      mock: [reply.call("double", { n }, { delayMs: (n * 13) % 17 }), reply.from((r) => reply.text(r.messages.at(-1).content))] }))`);
    expect((await p.run(["--concurrency", "10"])).results.map((result) => Number(result.answer))).toEqual(
      Array.from({ length: 30 }, (_, n) => n * 2),
    );
  });
});

describe("a call with no scenario in its context", () => {
  const top = `import { createServer } from "node:http"; import { once } from "node:events"; let url;
    async function setup() {
      const server = createServer(async (_request, response) => response.end(await agent(undefined, client).catch(() => "sorry")));
      await once(server.listen(0, "127.0.0.1"), "listening");
      url = "http://127.0.0.1:" + server.address().port;
      return () => server.close().closeAllConnections();
    }`;
  const scenario = (name) =>
    `{ name: "${name}", ${SCRIPT}, run: async () => (await fetch(url)).text(), checks: [check.calledTool("double")] }`;

  test("joins the one running result of a serial chapter", async () => {
    expect(
      (await withAgent([scenario("a"), scenario("b")], { top, fields: "setup, serial: true," }).run()).statuses,
    ).toEqual({ a: "passed", b: "passed" });
  });

  test("is otherwise an error that says what to do", async () => {
    const { results } = await withAgent(scenario("a"), { top, fields: "setup," }).run();
    expect(results[0]).toMatchObject({ status: "errored", message: expect.stringContaining("serial: true") });
  });
});

describe("embeddings", () => {
  const embed = async (...input) =>
    (await new OpenAI().embeddings.create({ model: "e", input })).data.map((item) => item.embedding);
  const dot = (a, b) => a.reduce((sum, x, n) => sum + x * b[n], 0);

  test("are repeatable under mock, close for texts that share words, and can be chosen", async () => {
    const scenarios = [
      doing("usual", async () => {
        const [q, near, far] = await embed("milk price", "the price of milk", "opening hours");
        return String([dot(q, near), dot(q, far), q.length]);
      }),
      {
        name: "chosen",
        mock: [reply.embeddings((text) => (text === "a" ? [1, 0.5] : undefined))],
        run: async () => String((await embed("a"))[0]),
      },
    ];
    const [first, second] = [await runOwn(scenarios), await runOwn(scenarios)];
    const [near, far, length] = first.named.usual.answer.split(",").map(Number);
    expect([near > 0.5, far, length]).toEqual([true, 0, 1536]);
    expect([second.named.usual.answer, first.named.chosen.answer]).toEqual([first.named.usual.answer, "1,0.5"]);
  });

  test("are recorded and replayed", async () => {
    const embedding = Buffer.from(new Float32Array([0.25, 2]).buffer).toString("base64");
    const provider = await fakeProvider([{ json: { data: [{ index: 0, embedding }] } }]);
    const scenario = doing("s", async () => String(await embed("a")));
    const { project } = await runOwn(scenario, { ...provider.flags, record: true });
    expect((await runOwn(scenario, { project, mode: ["replay"] })).results[0].answer).toBe("0.25,2");
    expect(provider.requests.map(({ url, body }) => [url, body.model])).toEqual([["/v1/embeddings", "e"]]);
  });
});

test("traceTool works with positional parameters, inside the built-in loop, and for one scenario alone", async () => {
  const checks = [check.calledTool("double", { n: 4 }, { times: 1 })];
  const { statuses } = await runOwn([
    { name: "positional", mock, run: () => agent(({ n }) => traceTool("double", (x) => x * 2)(n)), checks },
    {
      name: "in_the_loop",
      mock,
      run: (lab) => ask(lab, { tools: [{ ...double, run: traceTool("double", double.run) }] }),
      checks,
    },
    { name: "unwrapped", mock, run, checks },
  ]);
  expect(Object.values(statuses)).toEqual(["passed", "passed", "passed"]);
});

test("a child's tool is never taken as refused for a wrapper in the chapter, and the child sees stubs", async () => {
  const run = `async (lab) => (lab.stub("https://till.test", () => "stubbed"), (await lab.spawn(process.execPath, ["main.mjs"])).stdout)`;
  const p = withAgent(
    `{ name: "s", ${SCRIPT}, run: ${run}, checks: [check.neverCalled("double"), check.answer("stubbed")] }`,
    { top: 'traceTool("double", () => 0);' },
  );
  p.link("openai").write({
    "main.mjs":
      'await (await import("./agent.mjs")).agent(); console.log(await (await fetch("https://till.test/a")).text());',
  });
  expect((await p.run()).results[0].checks.map((check) => check.status)).toEqual(["failed", "passed"]);
});

test("calls of one reply that go back as separate pairs each get their answer", async () => {
  async function run() {
    const messages = [{ role: "user", content: "q" }];
    const tools = ["a", "b"].map((name) => ({ type: "function", function: { name } }));
    const send = () => new OpenAI().chat.completions.create({ model: "m", messages, tools });
    for (const call of (await send()).choices[0].message.tool_calls)
      messages.push({ role: "assistant", tool_calls: [call] }, { role: "tool", tool_call_id: call.id, content: "ok" });
    await send();
  }
  const mock = [
    reply.calls([
      ["a", {}],
      ["b", {}],
    ]),
    reply.text("done"),
  ];
  expect((await runOwn({ name: "s", mock, run, checks: [check.calledInOrder("a", "b")] })).statuses).toEqual({
    s: "passed",
  });
});
