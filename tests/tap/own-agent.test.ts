import { describe, expect, test } from "vitest";
import { asks, doubler, fakeProvider, says, toolCall } from "../support/fake-provider.ts";
import { doing, withScenarios } from "../support/project.ts";

const AGENT = `import OpenAI from "openai";
export const client = new OpenAI();
const tools = [{ type: "function", function: { name: "double", parameters: { type: "object" } } }];
export async function agent(question, double = ({ n }) => n * 2) {
  const messages = [{ role: "user", content: question }];
  while (true) {
    const { message } = (await client.chat.completions.create({ model: "theirs", messages, tools })).choices[0];
    if (!message.tool_calls) return message.content;
    messages.push(message);
    for (const { id, function: f } of message.tool_calls) {
      const result = await double(JSON.parse(f.arguments));
      if (result === "pause") return "Waiting for approval.";
      messages.push({ role: "tool", tool_call_id: id, content: String(result) });
    }
  }
}`;
const SCRIPT = 'mock: [reply.call("double", { n: 4 }), reply.text("8")]';

const withAgent = (scenarios, { top = "", fields } = {}) =>
  withScenarios(scenarios, { top: `import { agent, client } from "../agent.mjs";${top}`, fields }).write({
    "agent.mjs": AGENT,
  });

describe("an agent with its own client", () => {
  test("has its turns and tools read off the wire, with its retries as attempts of one call", async () => {
    const p =
      withAgent(`{ name: "s", mock: [reply.error(500), reply.call("double", { n: 4 }), reply.text("8")], run: () => agent("q"),
      checks: [check.that("two calls", (e) => e.modelCalls.map((c) => c.attempts).join() === "2,1"), check.calledTool("double", { n: 5 })] }`);
    const [{ checks }] = (await p.run()).results;
    expect(checks.map((check) => check.status)).toEqual(["passed", "failed"]);
    expect(checks[1].actual).toContain("not what ran");
    expect((await p.agentlab(["show", "c"])).stdout).toMatch(
      /turn 1 .*inferred[\s\S]*tool double .*inferred.*returned: 8[\s\S]*turn 2 /,
    );
  });

  test("may end on an unanswered call, which counts as neither called nor refused", async () => {
    const p = withAgent(`{ name: "s", mock: [reply.call("double", { n: 4 })], run: () => agent("q", () => "pause"),
      checks: [check.answer("approval"), check.calledTool("double"), check.neverCalled("double")] }`);
    expect((await p.run()).results[0].checks.map((check) => check.status)).toEqual(["passed", "failed", "failed"]);
  });

  test("gets exact spans from traceTool, and a wrapped tool with no span is known not to have run", async () => {
    const top =
      'const real = traceTool("double", async ({ n }) => { if (n < 0) throw new Error("negative"); return n * 2; });';
    const outcomes =
      'check.that("outcomes", (e) => log(e.toolCalls.map((c) => c.outcome + ":" + c.inferred).sort()) !== "")';
    const p = withAgent(
      `{ name: "s", mock: [reply.calls([["double", { n: 1 }], ["double", { n: -1 }], ["double", { n: 99 }]]), reply.text("ok")],
         run: () => agent("q", (args) => (args.n > 10 ? "denied" : real(args).catch(String))), checks: [${outcomes}] }`,
      { top },
    );
    await p.run();
    expect(p.logged()).toEqual(["refused:true,returned:false,threw:false"]);
  });

  test("has each call paired with its own result when a provider reuses an id", async () => {
    const provider = await fakeProvider([
      asks(toolCall("double", { n: 1 })),
      asks(toolCall("double", { n: 2 })),
      says("done"),
    ]);
    const p = withAgent(
      '{ name: "s", run: () => agent("q"), checks: [check.that("x", (e) => log(e.toolCalls.map((c) => c.args.n + ">" + c.result)) !== "")] }',
    );
    await p.run(provider.live);
    expect(p.logged()).toEqual(["1>2,2>4"]);
  });

  test("goes where its code says under live, unless a flag chooses the model", async () => {
    const [own, chosen] = [await fakeProvider(doubler), await fakeProvider(doubler)];
    const p = withAgent('{ name: "s", run: () => agent("q") }');
    const env = { OPENAI_BASE_URL: own.url, OPENAI_API_KEY: "their-own-key", AGENTLAB_API_KEY: "the-chosen-key" };
    const sent = ({ requests }) => requests.map(({ body, headers }) => `${body.model} ${headers.authorization}`);
    await p.run(["--mode", "live"], { ...env, AGENTLAB_MODEL: "other", AGENTLAB_BASE_URL: chosen.url });
    expect(p.read("reports/c.html")).toContain("live · theirs ·");
    await p.run(chosen.live, env);
    await p.run(["--mode", "live", "--base-url", chosen.url]);
    expect(sent(own)).toEqual(Array(2).fill("theirs Bearer their-own-key"));
    expect(sent(chosen)).toEqual([
      ...Array(2).fill("fake Bearer the-chosen-key"),
      ...Array(2).fill("theirs undefined"),
    ]);
  });

  test("uploads traces under live only when it goes where its code says", async () => {
    const vendor = await fakeProvider([{ json: {} }]);
    const p = withScenarios(doing("s", `await fetch("${vendor.url}/traces/ingest", { method: "POST", body: "{}" });`));
    await p.run(vendor.live);
    expect(vendor.requests).toHaveLength(0);
    await p.run(["--mode", "live"]);
    expect(vendor.requests).toHaveLength(1);
  });

  test("keeps concurrent scenarios apart on one shared client", async () => {
    const p = withAgent(`...Array.from({ length: 30 }, (_, n) => ({ name: "n" + n,
      mock: [reply.call("double", { n }, { delayMs: (n * 13) % 17 }), reply.from((r) => reply.text(r.messages.at(-1).content))], run: () => agent("q") }))`);
    expect((await p.run(["--concurrency", "10"])).results.map((result) => Number(result.answer))).toEqual(
      Array.from({ length: 30 }, (_, n) => n * 2),
    );
  });
});

describe("a call with no scenario in its context", () => {
  const top = `import { createServer } from "node:http"; import { once } from "node:events"; let url;
    async function setup() {
      const server = createServer(async (_request, response) => response.end(await agent("q").catch(() => "sorry")));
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
  const top = `const embed = async (...input) => (await client.embeddings.create({ model: "e", input })).data.map((item) => item.embedding);
    const dot = (a, b) => a.reduce((sum, x, n) => sum + x * b[n], 0);`;

  test("are repeatable under mock, close for texts that share words, and can be chosen", async () => {
    const p = withAgent(
      [
        doing(
          "usual",
          'const [q, near, far] = await embed("milk price", "the price of milk", "opening hours"); return String([dot(q, near), dot(q, far), q.length]);',
        ),
        '{ name: "chosen", mock: [reply.embeddings((text) => (text === "a" ? [1, 0.5] : undefined))], run: async () => String((await embed("a"))[0]) }',
      ],
      { top },
    );
    const [first, second] = [await p.run(), await p.run()];
    const [near, far, length] = first.named.usual.answer.split(",").map(Number);
    expect([near > 0.5, far, length]).toEqual([true, 0, 1536]);
    expect([second.named.usual.answer, first.named.chosen.answer]).toEqual([first.named.usual.answer, "1,0.5"]);
  });

  test("are recorded and replayed", async () => {
    const embedding = Buffer.from(new Float32Array([0.25, 2]).buffer).toString("base64");
    const provider = await fakeProvider([{ json: { data: [{ index: 0, embedding }] } }]);
    const p = withAgent(doing("s", 'return String(await embed("a"));'), { top });
    await p.run([...provider.live, "--record"]);
    expect((await p.run(["--mode", "replay"])).results[0].answer).toBe("0.25,2");
    expect(provider.requests.map(({ url, body }) => [url, body.model])).toEqual([["/v1/embeddings", "e"]]);
  });
});

describe("the fault sweep", () => {
  const verdicts = ({ results }) =>
    Object.fromEntries(results.filter(({ fault }) => fault).map((r) => [`${r.fault}@${r.trial}`, r]));

  test("is survived by the built-in loop, plain and streamed, and first says how many reruns it makes", async () => {
    const scenario = (
      stream,
    ) => `{ name: "${stream}", mock: [reply.calls([["ping", {}], ["double", { n: 4 }]]), reply.text("8 €")],
      run: (lab) => ask(lab, { stream: ${stream} }), checks: [check.calledTool("double", { n: 4 }, { times: 1 }), check.answer("8 €")] }`;
    const { results, exitCode, stderr } = await withScenarios([scenario(false), scenario(true)]).run(["--faults"]);
    const trials = results.filter(({ fault }) => fault);
    expect(trials.filter(({ status }) => status !== "passed")).toEqual([]);
    expect([exitCode, new Set(trials.map(({ fault }) => fault)).size]).toEqual([0, 24]);
    expect(stderr).toContain(`${trials.length} reruns`);
  });

  test("finds a trusting agent's weak spots, and says what it did and should do", async () => {
    const ran = await withAgent(`{ name: "s", ${SCRIPT}, run: () => agent("q"), checks: [check.answer("8")] }`).run([
      "--faults",
    ]);
    const found = verdicts(ran);
    expect(ran.exitCode).toBe(1);
    expect(found["rate_limit@1"].status).toBe("passed");
    expect(found["invalid_arguments@1"]).toMatchObject({ status: "passed", message: expect.stringContaining("threw") });
    expect(found["empty_call_id@1"].message).toMatch(/history that a provider refuses.*It should make an id/);
    expect(found["object_arguments@1"]).toMatchObject({ status: "failed", message: expect.stringContaining("threw") });
    expect(found["error_finish_reason@1"].message).toContain("ran double 2 times, and 1 without the fault");
    expect(found["out_of_tokens@2"].message).toContain("returned as if all were well");
  });

  test("fails a hang, skips what is waived, and leaves out a scenario that does not pass", async () => {
    const p = withAgent([
      '{ name: "hangs", timeoutMs: 1000, mock: [reply.text("8")], run: async () => (await agent("q")) || new Promise(() => {}), waive: { illegal_tool_name: "known" } }',
      `{ name: "fails", ${SCRIPT}, run: () => agent("q"), checks: [check.answer("9")] }`,
      `{ name: "excused", ${SCRIPT}, run: () => agent("q"), waive: { "*": "a prototype" } }`,
    ]);
    const { results } = await p.run(["--faults"]);
    const of = (name) => results.filter(({ scenario, fault }) => scenario === name && fault);
    const found = verdicts({ results: of("hangs") });
    expect(found["out_of_tokens@1"]).toMatchObject({ status: "failed", message: expect.stringContaining("hung") });
    expect(found["illegal_tool_name@1"]).toMatchObject({ status: "skipped", message: "Waived: known" });
    expect(of("fails")).toEqual([]);
    expect(new Set(of("excused").map(({ status }) => status))).toEqual(new Set(["skipped"]));
  });
});

test("traceTool works with positional parameters, inside the built-in loop, and for one scenario alone", async () => {
  const checks = 'checks: [check.calledTool("double", { n: 4 }, { times: 1 })]';
  const { statuses } = await withAgent([
    `{ name: "positional", ${SCRIPT}, run: () => agent("q", ({ n }) => traceTool("double", (x) => x * 2)(n)), ${checks} }`,
    `{ name: "in_the_loop", ${SCRIPT}, run: (lab) => ask(lab, { tools: [{ ...double, run: traceTool("double", double.run) }] }), ${checks} }`,
    `{ name: "unwrapped", ${SCRIPT}, run: () => agent("q"), ${checks} }`,
  ]).run();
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
      'await (await import("./agent.mjs")).agent("q"); console.log(await (await fetch("https://till.test/a")).text());',
  });
  expect((await p.run()).results[0].checks.map((check) => check.status)).toEqual(["failed", "passed"]);
});

test("calls of one reply that go back as separate pairs each get their answer", async () => {
  const run = `async () => {
    const messages = [{ role: "user", content: "q" }];
    const { tool_calls } = (await client.chat.completions.create({ model: "m", messages })).choices[0].message;
    for (const call of tool_calls) messages.push({ role: "assistant", tool_calls: [call] }, { role: "tool", tool_call_id: call.id, content: "ok" });
    await client.chat.completions.create({ model: "m", messages });
  }`;
  const p = withAgent(
    `{ name: "s", mock: [reply.calls([["a", {}], ["b", {}]]), reply.text("done")], run: ${run}, checks: [check.calledInOrder("a", "b")] }`,
  );
  expect((await p.run()).statuses).toEqual({ s: "passed" });
});

test("the sweep credits only what the agent itself returned or reported", async () => {
  const top = `const expert = (report) => defineTool({ name: "expert", description: "", input: z.object({}), async run(_args, { lab }) {
      const { text, ended } = await lab.loop({ prompt: "inner" });
      if (report && ended !== "no_tool_calls") throw new Error(ended);
      return text;
    } });
    const call = async () => (await client.chat.completions.create({ model: "m", messages: [{ role: "user", content: "q" }] })).choices[0];`;
  const nested = (
    name,
    report,
  ) => `{ name: "${name}", run: (lab) => ask(lab, { tools: [expert(${report})] }), checks: [check.answer("8")],
    mock: [reply.call("expert", {}), reply.when("inner", [reply.text("8")]), reply.from((r) => reply.text("It is " + r.messages.at(-1).content))] }`;
  const own = (name, run) => `{ name: "${name}", mock: [reply.text("8")], run: ${run}, checks: [check.answer("8")] }`;
  const { results } = await withAgent(
    [
      nested("swallows", false),
      nested("passes_it_on", true),
      own("returns_parts", "async () => (await call()).message.content"),
      own(
        "returns_the_reason",
        "() => call().then((c) => ({ text: c.message.content, finishReason: c.finish_reason }))",
      ),
    ],
    { top },
  ).run(["--faults"]);
  const statusOf = (...key) => results.find((r) => String([r.scenario, r.fault, r.trial]) === String(key)).status;
  expect([statusOf("swallows", "out_of_tokens", 2), statusOf("passes_it_on", "out_of_tokens", 2)]).toEqual([
    "failed",
    "passed",
  ]);
  expect([statusOf("returns_parts", "content_parts", 1), statusOf("returns_the_reason", "out_of_tokens", 1)]).toEqual([
    "failed",
    "passed",
  ]);
});
