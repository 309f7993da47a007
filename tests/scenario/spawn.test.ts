import { describe, expect, test } from "vitest";
import { doubler, fakeProvider, says } from "../support/fake-provider.ts";
import { doing, eventually, expectToEnd, withScenarios } from "../support/project.ts";

const TOP = `import { existsSync, readFileSync } from "node:fs";
import { isAlive as isRunning } from "${new URL("../support/is-alive.mjs", import.meta.url)}";
const node = (lab, file, options) => lab.spawn(process.execPath, [file], options);
const joined = (lab, options) => lab.spawn(process.execPath, nodeArgs("child.ts"), options);
const started = async () => { while (!existsSync("pid") || !readFileSync("pid", "utf8")) await sleep(10); };`;

const withChild = (files, ...scenarios) => withScenarios(scenarios, { top: TOP }).write(files);
const shown = async (p) => (await p.agentlab(["show", "c"])).stdout;

/** A client that knows only the usual variables. It uses no fetch, so nothing in its process can redirect it. */
const PLAIN_CLIENT = `import { request } from "node:http";
import { text } from "node:stream/consumers";
const key = process.env.USE_KEY ?? process.env.OPENAI_API_KEY;
const headers = key ? { authorization: "Bearer " + key } : {};
request(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", headers }, async (response) => {
  const body = JSON.parse(await text(response));
  process.stdout.write(response.statusCode + " " + (body.error?.message ?? body.choices[0].message.content));
}).end(JSON.stringify({ model: "theirs", messages: [{ role: "user", content: "Hello?" }] }));`;

const IDLER =
  'import { writeFileSync } from "node:fs"; writeFileSync("pid", String(process.pid)); setInterval(() => {}, 1000);';

const joining = (body) => ({
  "child.ts": `import { defineTool, joinLab, z } from "agentlab";
const double = defineTool({ name: "double", description: "Doubles.", input: z.object({ n: z.number() }), run: ({ n }) => n * 2 });
await joinLab(async (lab) => { ${body} });`,
});

describe("a child's model calls", () => {
  test("join the result under mock, live and replay", async () => {
    const p = withChild(
      { "client.mjs": PLAIN_CLIENT },
      `{ name: "s", mock: [reply.text("Scripted.")], run: async (lab) => (await node(lab, "client.mjs")).stdout,
        checks: [check.that("one call", ({ modelCalls }) => modelCalls.length === 1)] }`,
    );
    expect((await p.run()).results).toMatchObject([{ status: "passed", answer: "200 Scripted." }]);
    expect(await shown(p)).toMatch(/\n {2}process node client\.mjs .*\n {4}turn 1 .*\n {6}model mock /);

    const provider = await fakeProvider([says("Served.")]);
    const served = [{ status: "passed", answer: "200 Served.", usage: { inputTokens: 20, outputTokens: 5 } }];
    const live = await p.run([...provider.live, "--record"], { AGENTLAB_API_KEY: "made-up-key-for-the-test" });
    expect(live.results).toMatchObject(served);
    expect(provider.requests).toMatchObject([{ headers: { authorization: "Bearer made-up-key-for-the-test" } }]);
    provider.close();
    expect((await p.run(["--mode", "replay"])).results).toMatchObject(served);
  });

  test("are refused without its key, or with another child's, and reach no provider", async () => {
    const provider = await fakeProvider([says("Served.")]);
    const body = `const other = (await lab.childEnv()).OPENAI_API_KEY;
      for (const USE_KEY of ["", "wrong", other]) log((await node(lab, "client.mjs", { env: { USE_KEY } })).stdout);`;
    const p = withChild({ "client.mjs": PLAIN_CLIENT }, doing("s", body));
    await p.run(provider.live);
    expect(p.logged()).toEqual(Array(3).fill(expect.stringMatching(/^401 .*OPENAI_API_KEY/)));
    expect(provider.requests).toEqual([]);
  });

  test("cannot hide a script that ran out", async () => {
    const { results } = await withChild(
      { "client.mjs": PLAIN_CLIENT },
      doing("s", 'await node(lab, "client.mjs");'),
    ).run();
    expect(results).toMatchObject([{ status: "errored", message: expect.stringContaining("ran out") }]);
  });
});

describe("a child that joins the lab", () => {
  test("has its spans, notes and checks under a process span with its pid and exit code", async () => {
    const p = withChild(
      joining(`await lab.span("work", () => lab.loop({ prompt: "Double 4.", tools: [double] }));
        lab.note("mine", { pid: process.pid, mode: lab.mode }); lab.check("made in the child", false, 7); process.exitCode = 3;`),
      '{ name: "s", run: joined, checks: [check.calledTool("double", { n: 4 }), check.noted("mine", { mode: "live" })] }',
    );
    const { results } = await p.run((await fakeProvider(doubler)).live);
    expect(results).toMatchObject([{ status: "failed", usage: { inputTokens: 40 } }]);
    expect(results[0].checks.map(({ status }) => status)).toEqual(["failed", "passed", "passed"]);
    expect(results[0].checks[0].label).toBe("made in the child");
    const tree = await shown(p);
    const [, pid] = /\n {4}mine {"pid": (\d+)/.exec(tree);
    expect(tree).toMatch(new RegExp(`\\n {2}process node child.ts (?=.*pid ${pid}\\b).*exit code 3`));
    expect(tree).toMatch(/\n {4}\S.*work.*\n {6}turn 1 .*\n {8}model live .*\n {8}tool double .*returned: 8/);
  });

  test("keeps what it had reported when it is killed, and its open span is marked", async () => {
    const p = withChild(
      joining(
        'await lab.span("doomed", () => { lab.note("last_words", { n: 1 }); process.kill(process.pid, "SIGKILL"); });',
      ),
      doing("s", "return (await joined(lab)).signal;"),
    );
    expect((await p.run()).results).toMatchObject([{ answer: "SIGKILL" }]);
    expect(await shown(p)).toMatch(/killed by SIGKILL.*\n.*doomed.*interrupted.*\n +last_words {"n": 1}/);
  });

  test("fails the result when its loop is cut off", async () => {
    const { results } = await withChild(
      joining('await lab.loop({ prompt: "Go." });'),
      '{ name: "s", mock: [reply.text("Hal", { finish: "length" })], run: joined }',
    ).run();
    expect(results).toMatchObject([{ status: "failed", message: expect.stringContaining("ended: length") }]);
  });

  test("runs every cleanup, last first, even after one throws", async () => {
    const { results } = await withChild(
      joining(`lab.defer(() => process.stdout.write("first "));
        lab.defer(() => { throw new Error("No luck."); }); lab.defer(() => process.stdout.write("last "));`),
      doing("s", 'const { stdout, stderr } = await joined(lab); return stdout + stderr.includes("No luck.");'),
    ).run();
    expect(results).toMatchObject([{ answer: "last first true" }]);
  });
});

test("a Node child is offline under mock, but for allowHosts, even if it catches the error", async () => {
  const server = await fakeProvider([{ json: {} }]);
  const caller = `import { get } from "node:http";
const lookup = (_name, options, done) => (options.all ? done(null, [{ address: "127.0.0.1", family: 4 }]) : done(null, "127.0.0.1", 4));
get({ host: "till.test", port: ${server.port}, path: process.env.PAGE, lookup }, (response) => response.resume()).on("error", () => {});`;
  const { named } = await withChild(
    { "caller.mjs": caller },
    doing("blocked", 'await node(lab, "caller.mjs", { env: { PAGE: "/blocked", NODE_OPTIONS: "--no-warnings" } });'),
    doing("allowed", 'await node(lab, "caller.mjs", { env: { PAGE: "/allowed" } });', 'allowHosts: ["till.test"]'),
  ).run();
  expect(named.blocked).toMatchObject({ status: "errored", message: expect.stringContaining("till.test was blocked") });
  expect(named.allowed.status).toBe("passed");
  expect(server.requests.map(({ url }) => url)).toEqual(["/allowed"]);
});

test("input, cwd and env reach the child, and its output and exit code come back", async () => {
  const echo = `import { text } from "node:stream/consumers";
const { ADDED, KEPT, REMOVED } = process.env;
console.log(JSON.stringify({ input: await text(process.stdin), cwd: process.cwd(), ADDED, KEPT, REMOVED }));
console.error("A warning."); process.exitCode = 4;`;
  const options = '{ input: "Café\\n", cwd: "sub", env: { ADDED: "a b", REMOVED: undefined } }';
  const p = withChild(
    { "sub/echo.mjs": echo },
    doing("given", `return JSON.stringify(await node(lab, "echo.mjs", ${options}));`),
    doing("defaults", 'return (await node(lab, "sub/echo.mjs")).stdout;'),
  );
  const { named } = await p.run([], { KEPT: "k", REMOVED: "r" });
  const { stdout, ...rest } = JSON.parse(named.given.answer);
  expect(JSON.parse(stdout)).toEqual({ input: "Café\n", cwd: p.path("sub"), ADDED: "a b", KEPT: "k" });
  expect(rest).toEqual({ stderr: "A warning.\n", exitCode: 4, signal: null });
  expect(JSON.parse(named.defaults.answer)).toEqual({ input: "", cwd: p.dir, KEPT: "k", REMOVED: "r" });
});

test("a signal kills the child, also one that has already aborted, and the scenario goes on", async () => {
  const { named } = await withChild(
    { "idler.mjs": IDLER },
    doing(
      "later",
      `const stop = new AbortController(); const child = node(lab, "idler.mjs", { signal: stop.signal });
      await started(); stop.abort(); return (await child).signal;`,
    ),
    doing("already", 'return (await node(lab, "idler.mjs", { signal: AbortSignal.abort() })).signal;'),
  ).run();
  for (const result of Object.values(named)) expect(result).toMatchObject({ status: "passed", answer: "SIGKILL" });
});

test("a command or a folder that is missing errors the result, by name", async () => {
  const { named } = await withChild(
    {},
    doing("command", 'await lab.spawn("no-such-program");'),
    doing("folder", 'await node(lab, "x.mjs", { cwd: "no-such-folder" });'),
  ).run();
  expect(named.command).toMatchObject({ status: "errored", message: expect.stringMatching(/no-such-program.*PATH/) });
  expect(named.folder).toMatchObject({ status: "errored", message: expect.stringContaining("no-such-folder") });
});
