import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fakeProvider } from "../support/fake-provider.ts";
import { doing, withScenarios } from "../support/project.ts";

const user = { role: "user", content: "hi" };
const calling = (...ids) => ({
  role: "assistant",
  content: null,
  tool_calls: ids.map((id) => ({ id, type: "function", function: { name: "t", arguments: "{}" } })),
});
const answer = (id) => ({ role: "tool", tool_call_id: id, content: "ok" });
const tool = (name) => ({ type: "function", function: { name } });

/** Posts each body to the mock, and returns "ok" or its refusal. */
async function post(bodies, files = {}) {
  const scenario = `{ name: "s", mock: Array(${bodies.length}).fill(reply.text("ok")), async run() {
    const seen = [];
    for (const body of ${JSON.stringify(bodies)}) {
      const response = await fetch("https://model.test/v1/chat/completions", { method: "POST", body: JSON.stringify(body) });
      seen.push(response.ok ? "ok" : response.status + " " + (await response.json()).error.message);
    }
    return JSON.stringify(seen);
  } }`;
  return JSON.parse((await withScenarios(scenario).write(files).run()).results[0].answer);
}

describe("the mock refuses what a provider refuses", () => {
  test("with a 400 that names the message and the rule", async () => {
    const badArguments = { role: "assistant", tool_calls: [{ id: "a", function: { name: "t", arguments: "{" } }] };
    const cases = [
      [{ messages: [user, calling("a")] }, /messages\[1\].*unanswered_call/],
      [{ messages: [user, calling("a"), answer("a"), answer("a")] }, /messages\[3\].*stray_result/],
      [{ messages: [user, calling("a", "a"), answer("a")] }, /messages\[1\].*call_id/],
      [{ messages: [] }, /empty_list/],
      [{ messages: [user], tools: [] }, /empty_list/],
      [{ messages: [user], tools: [tool("a.b")] }, /tool_name/],
      [{ messages: [user], tools: [tool("a"), tool("a")] }, /duplicate_tool/],
      [{ messages: [user, { role: "assistant", content: null }] }, /messages\[1\].*missing_content/],
      [{ messages: [user, badArguments, answer("a")] }, /messages\[1\].*call_arguments/],
      [{ messages: [user], stream_options: {} }, /stream_options/],
      [{ messages: [user], tool_choice: "auto" }, /tool_choice/],
    ];
    const seen = await post(cases.map(([body]) => body));
    expect(seen).toEqual(cases.map(([, rule]) => expect.stringMatching(new RegExp(`^400 .*${rule.source}`))));
  });

  test("unless the config switches the rule off", async () => {
    expect(
      await post([{ messages: [user], tools: [] }], { "agentlab.config.json": '{ "rulesOff": ["empty_list"] }' }),
    ).toEqual(["ok"]);
  });

  test("for any history: all that pair up are accepted, and none with a result dropped or repeated", async () => {
    const turn = fc
      .uniqueArray(fc.constantFrom("a", "b", "c"), { minLength: 1 })
      .chain((ids) =>
        fc.shuffledSubarray(ids, { minLength: ids.length }).map((order) => [calling(...ids), ...order.map(answer)]),
      );
    const samples = fc.sample(fc.tuple(fc.array(turn, { minLength: 1, maxLength: 4 }), fc.nat()), {
      seed: 7,
      numRuns: 40,
    });
    const bodies = samples.flatMap(([turns, pick]) => {
      const messages = [user, ...turns.flat()];
      const results = messages.flatMap((message, at) => (message.role === "tool" ? [at] : []));
      const at = results[pick % results.length];
      return [
        messages,
        messages.toSpliced(at, 1),
        messages.toSpliced(at, 0, messages[at]),
        messages.toSpliced(at, 0, user),
      ].map((each) => ({ messages: each }));
    });
    expect((await post(bodies)).map((seen) => seen.slice(0, 3))).toEqual(
      samples.flatMap(() => ["ok", "400", "400", "400"]),
    );
  });

  test("and a refusal uses up no reply, so an agent may catch it and go on", async () => {
    const run = "async (lab) => log(await lab.loop({ messages: [] }).catch((error) => error.status)) && ask(lab)";
    const p = withScenarios(`{ name: "s", mock: [reply.text("fine")], run: ${run} }`);
    expect((await p.run()).results[0]).toMatchObject({ status: "passed", answer: "fine" });
    expect(p.logged()).toEqual(["400"]);
  });
});

describe("a script", () => {
  test("that runs out errors the result, whatever catches it, and aborts the signal", async () => {
    const p = withScenarios(doing("s", 'await ask(lab).catch(() => log(lab.signal.aborted)); return "fine";'));
    expect((await p.run()).results[0]).toMatchObject({
      status: "errored",
      message: expect.stringMatching(/ran out at model call 1.*Double 4/),
    });
    expect(p.logged()).toEqual(["true"]);
  });

  test("that is left over fails, and suspects a client that bypasses fetch only if none was used", async () => {
    const { named } = await withScenarios([
      '{ name: "some", mock: [reply.text("a"), reply.text("spare")], run: (lab) => ask(lab) }',
      '{ name: "none", mock: [reply.text("a")], run() {} }',
      '{ name: "unscripted", run() {} }',
    ]).run();
    expect(named.some).toMatchObject({ status: "failed", message: expect.stringMatching(/"spare"\.$/) });
    expect(named.none.message).toContain("bypassing fetch");
    expect(named.unscripted.status).toBe("skipped");
  });

  test("can script errors, raw bodies, delays and cut streams, which the loop retries", async () => {
    const raw = 'reply.raw({ choices: [{ message: { content: "raw" }, finish_reason: "stop" }] }, { delayMs: 5 })';
    const { named } = await withScenarios([
      `{ name: "recovers", mock: [reply.error(429), reply.raw("<html>"), ${raw}], run: (lab) => ask(lab) }`,
      '{ name: "cut", mock: [reply.text("a long reply that stops", { cut: true }), reply.text("whole")], run: (lab) => ask(lab, { stream: true }) }',
      '{ name: "gives_up", mock: [reply.error(401, { message: "bad key" })], run: (lab) => ask(lab) }',
      '{ name: "broken", mock: [reply.from(() => "text")], run: (lab) => ask(lab) }',
    ]).run();
    expect([named.recovers.answer, named.cut.answer, named.gives_up.message]).toEqual([
      "raw",
      "whole",
      "HTTP 401: bad key",
    ]);
    expect(named.broken.message).toContain("reply.from must return a reply");
  });

  test("gives matching requests a list of their own, in whatever order they come", async () => {
    const mock =
      '[reply.when("left", [reply.text("L")]), reply.when((r) => r.seed === 1, [reply.text("S")]), reply.text("rest")]';
    const run =
      'async (lab) => (await Promise.all([{ prompt: "x" }, { prompt: "x", params: { seed: 1 } }, { system: "go left", prompt: "x" }].map((o) => lab.loop(o)))).map((r) => r.text).join()';
    expect((await withScenarios(`{ name: "s", mock: ${mock}, run: ${run} }`).run()).results[0].answer).toBe("rest,S,L");
  });
});

describe("offline", () => {
  // The made-up name resolves to the test's own server, so nothing can leave the machine.
  const reach = (port) => `import { get } from "node:http";
    const lookup = (_name, options, done) => (options.all ? done(null, [{ address: "127.0.0.1", family: 4 }]) : done(null, "127.0.0.1", 4));
    const reach = (path) => new Promise((resolve) => get({ host: "till.test", port: ${port}, path, lookup }, (r) => r.resume().on("end", resolve)).on("error", resolve));`;

  test("another host is blocked at the socket, even just after a scenario that may reach it", async () => {
    const server = await fakeProvider([{ json: {} }]);
    const p = withScenarios(
      [doing("allowed", 'await reach("/a");', 'allowHosts: ["till.test"]'), doing("blocked", 'await reach("/b");')],
      { top: reach(server.port) },
    );
    const { statuses, named } = await p.run();
    expect(statuses).toEqual({ allowed: "passed", blocked: "errored" });
    expect(named.blocked.message).toMatch(/till\.test was blocked.*allowHosts/);
    p.write({ "agentlab.config.json": '{ "allowHosts": ["*.test"] }' });
    expect((await p.run(["--scenario", "blocked"])).exitCode).toBe(0);
    expect(server.requests.map((request) => request.url)).toEqual(["/a", "/b"]);
  });

  test("the block covers a scenario's own child processes and threads", async () => {
    const server = await fakeProvider([{ json: {} }]);
    const top =
      'import { execFileSync } from "node:child_process"; import { Worker } from "node:worker_threads"; import { once } from "node:events";';
    const p = withScenarios(
      [
        doing("child", 'execFileSync(process.execPath, ["out.mjs"]);'),
        doing("thread", 'await once(new Worker("./out.mjs"), "exit");'),
      ],
      { top },
    );
    p.write({
      "out.mjs": `${reach(server.port)}\nimport fs from "node:fs";\nfs.appendFileSync("log.txt", (await reach("/c"))?.message + "\\n");`,
    });
    await p.run();
    expect(p.logged()).toEqual(Array(2).fill(expect.stringContaining("till.test was blocked")));
    expect(server.requests).toEqual([]);
  });

  test("scenarios get dummy keys and no LangSmith tracing", async () => {
    const p = withScenarios(
      doing("s", "log([process.env.GROQ_API_KEY, process.env.ANTHROPIC_API_KEY, process.env.LANGSMITH_TRACING]);"),
    );
    await p
      .write({ ".env": "ANTHROPIC_API_KEY=real-anthropic" })
      .run([], { GROQ_API_KEY: "real-groq", LANGSMITH_TRACING: "true" });
    expect(p.logged()).toEqual(["sk-offline-GROQ_API_KEY,sk-offline-ANTHROPIC_API_KEY,false"]);
  });

  test("a stub answers a tool's HTTP, which shows as a span with no query or body", async () => {
    const body = `lab.stub("https://till.test/", async (request) => ({ got: (await request.text()).length }));
      return (await fetch("https://till.test/order?who=alice", { method: "POST", body: "card 4242" })).text();`;
    const p = withScenarios(doing("s", body));
    expect((await p.run()).results[0].answer).toBe('{"got":9}');
    expect((await p.agentlab(["show", "c"])).stdout).toMatch(/POST till\.test\/order.*200/);
    expect(p.stored()).not.toMatch(/alice|card 4242/);
  });
});
