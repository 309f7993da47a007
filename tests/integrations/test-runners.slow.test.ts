import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { doubler, fakeProvider } from "../support/fake-provider.ts";
import { execute, project, ROOT } from "../support/project.ts";
import { IMPORTS, suite, vitest } from "./test-runners.ts";

const verdicts = ({ stdout }) => {
  const tests = JSON.parse(stdout.slice(stdout.indexOf("{"), stdout.lastIndexOf("}") + 1)).testResults;
  return Object.fromEntries(tests.flatMap((file) => file.assertionResults).map((each) => [each.title, each]));
};

test("the vitest example passes, and gets its page", async () => {
  const folder = join(ROOT, "examples/vitest");
  const names = fs.readdirSync(folder).filter((name) => name.endsWith(".ts"));
  const p = project(Object.fromEntries(names.map((name) => [name, fs.readFileSync(join(folder, name))])));
  const ran = await vitest(p.write({ "package.json": '{ "type": "module" }' }).link("agentlab", "vitest", "openai"));
  expect(ran.exitCode, ran.output).toBe(0);
  expect(p.read("reports/tracking.html")).toContain("at the depot in Leeds");
});

test("in vitest each scenario gives its test its own verdict, and other tests are left alone", async () => {
  const server = await fakeProvider([{ json: { mine: true } }]);
  const p = suite(`
    describe.concurrent("at once", () => {
      for (const n of [1, 2, 3]) test("n" + n, () => runScenario(doubling("n" + n, n)));
    });
    test("reset modules", async () => { vi.resetModules(); await (await import("agentlab/test")).runScenario(doubling("reset")); });
    let tries = 0;
    test("retried", { retry: 1 }, () => runScenario({ name: "retried", mock: [], run: () => tries++ > 0 }));
    test("fields", () => expect(runScenario({ ...doubling("fields"), checks: [check.answer("9")] })).rejects.toMatchObject({
      name: "AssertionError", expected: 'an answer that contains "9"', actual: '"It is 8."' }));
    test("plain", async () => expect(await (await fetch("${server.url}/chat/completions", { method: "POST", body: '{"model":"m","messages":[]}' })).json()).toEqual({ mine: true }));
    test("skipped", () => runScenario({ ...doubling("skipped"), modes: ["live"] }));
    test("wrong", () => runScenario({ ...doubling("wrong"), checks: [check.calledTool("double", { n: 777 })] }));
    test("leaky", () => runScenario({ name: "leaky", mock: [], run() { throw new Error(process.env.SHOP_TOKEN); } }));
    test("no mode", () => runScenario({ name: "no mode", run: () => answer(4) }));
    test("twin", () => runScenario(doubling("n1")));
    test("misspelt", () => runScenario({ ...doubling("misspelt"), check: [] }));
    test("not awaited", () => { runScenario(doubling("not awaited")); });
    test("slow", { timeout: 200 }, () => runScenario({ name: "slow", mock: [], run: () => new Promise(() => {}) }));
    test("online", () => runScenario({ name: "online", mock: [], run: () => fetch("http://shop.invalid").catch(() => "fine") }));
    test("dropped", () => runScenario({ name: "dropped", mock: [], run() { Promise.reject(new Error("nobody waits")); } }));`);
  p.write({
    "other.test.js":
      'import { expect, test } from "vitest"; test("no keys", () => expect(process.env.OPENAI_API_KEY).toBeUndefined());',
  });
  const ran = await vitest(p, ["--reporter=json"], { SHOP_TOKEN: "made-up-token-0123456789" });
  const tests = verdicts(ran);
  const titled = (status) => Object.keys(tests).filter((title) => tests[title].status === status);
  expect(titled("passed").sort()).toEqual(["fields", "n1", "n2", "n3", "no keys", "plain", "reset modules", "retried"]);
  expect(titled("skipped")).toEqual(["skipped"]);
  expect(Object.fromEntries(titled("failed").map((title) => [title, tests[title].failureMessages.join()]))).toEqual({
    wrong: expect.stringMatching(/sums › wrong failed under mock.*777.*double\(\{ "n": 4 \}\)/s),
    leaky: expect.stringContaining("[redacted SHOP_TOKEN]"),
    "no mode": expect.stringContaining("It ran in no mode"),
    twin: expect.stringContaining('are named "n1"'),
    misspelt: expect.stringContaining('unknown key "check"'),
    "not awaited": expect.stringContaining("The test ended before its scenario did"),
    slow: expect.anything(),
    online: expect.stringContaining("shop.invalid was blocked"),
    dropped: expect.stringContaining("nobody waits"),
  });
  expect(server.requests).toHaveLength(1);
  expect(p.read("reports/sums.html")).toContain("The test runner stopped it");
  expect(p.stored() + ran.output).not.toContain("made-up-token");
});

test("in node:test live is asked for, what it records replays, and an edit shows", async () => {
  const server = await fakeProvider(doubler);
  const p = suite("").write({
    "sums.test.js": `import { test } from "node:test"; ${IMPORTS}
      test("s", (t) => runScenario({ name: "s", run: () => answer(Number(process.env.N ?? 4)), checks: [check.answer("8")] }, t));`,
    ".env": `AGENTLAB_MODE=live\nOPENAI_API_KEY="made-up-key-0123456789"\r\nOPENAI_BASE_URL=${server.url}\n`,
  });
  const nodeTest = (env) =>
    execute(process.execPath, ["--import", "agentlab/test", "sums.test.js"], { cwd: p.dir, env });
  expect((await nodeTest()).output).toContain("It ran in no mode");
  expect((await nodeTest({ AGENTLAB_RECORD: "1" })).output).toContain("Set AGENTLAB_MODE=live as well");
  expect(server.requests).toEqual([]);
  const recorded = await nodeTest({ AGENTLAB_MODE: "live", AGENTLAB_RECORD: "1" });
  expect(recorded.exitCode, recorded.output).toBe(0);
  expect(server.requests[0].headers.authorization).toBe("Bearer made-up-key-0123456789");
  expect((await nodeTest()).exitCode).toBe(0);
  const edited = await nodeTest({ N: "5" });
  expect(edited.exitCode).toBe(1);
  expect(edited.output).toContain("AGENTLAB_UPDATE=1");
  expect(server.requests).toHaveLength(2);
  expect((await nodeTest({ N: "5", AGENTLAB_UPDATE: "1" })).exitCode).toBe(0);
  expect((await nodeTest({ N: "5" })).exitCode).toBe(0);
  expect(server.requests).toHaveLength(4);
  expect((await p.agentlab(["report"])).exitCode).toBe(0);
  expect(p.read("reports/sums.html")).toContain("That is 8.");
  expect(p.stored()).not.toContain("made-up-key");
});

test("scenarios and lab.loop run in a simulated browser, which has its own AbortSignal", async () => {
  const p = suite(`
    test("own agent", () => runScenario(doubling("own agent")));
    test("loop", () => runScenario({ name: "loop", mock: [reply.text("Hi.")], run: (lab) => lab.loop({ prompt: window.origin ?? "p", signal: lab.signal }), checks: [check.answer("Hi.")] }));`);
  const ran = await vitest(p, ["--environment=happy-dom"]);
  expect(ran.output).toMatch(/Tests +2 passed \(2\)/);
});
