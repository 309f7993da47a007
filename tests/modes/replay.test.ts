import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { asks, chunk, doubler, fakeProvider, says, streams, toolCall } from "../support/fake-provider.ts";
import { chapter, doing, doubling, withScenarios } from "../support/project.ts";

const REPLAY = ["--mode", "replay"];

async function recorded(scenarios, script = doubler, options = {}) {
  const provider = await fakeProvider(script);
  const p = withScenarios(scenarios, options);
  const live = await p.run([...provider.live, "--record"], options.env);
  expect(live.exitCode, live.stderr).toBe(0);
  provider.close();
  return p;
}

test("a recording replays by default with no key, its tools really run, and the page says whose it is", async () => {
  const p = await recorded(doubling());
  const { results } = await p.run();
  expect(results[1]).toMatchObject({
    mode: "replay",
    model: "fake",
    status: "passed",
    answer: "That is 8.",
    usage: { inputTokens: 40 },
  });
  expect(p.logged()).toEqual(["8", "8", "8"]);
  expect(p.read("reports/c.html")).toMatch(/replay[^<]*fake/);
  expect(p.read("recordings/c/doubles.json").match(/Double 4\./g)).toHaveLength(1);
});

test("equal requests replay in order, failed attempts included", async () => {
  const script = [
    says("one"),
    { status: 503, headers: { "retry-after-ms": "1" } },
    streams([chunk({ content: "x" })], { end: "reset" }),
    says("two"),
  ];
  const p = await recorded(doing("s", "return (await ask(lab)).text + (await ask(lab)).text;"), script);
  expect((await p.run(REPLAY)).results[0]).toMatchObject({ status: "passed", answer: "onetwo" });
});

describe("a miss", () => {
  test.each([
    ['{ prompt: "Double 5." }', /messages\[0\]\.content:\n.*"Double 4\."\n.*"Double 5\."/],
    ["{ tools: [double] }", /tools\[1\]:\n.*ping.*\n.*nothing/],
    ["{ params: { temperature: 0 } }", /temperature:\n.*nothing\n.*0/],
  ])("from %s shows the difference and the command, though the agent catches it", async (options, difference) => {
    const p = await recorded(doing("it's mine", "await ask(lab);"));
    p.write({ "chapters/c.ts": chapter(doing("it's mine", `await ask(lab, ${options}).catch(() => {});`)) });
    const [{ status, message }] = (await p.run(REPLAY)).results;
    expect(status).toBe("errored");
    expect(message).toMatch(difference);
    expect(message).toContain(`agentlab run c --scenario 'it'\\''s mine' --mode live --record`);
  });

  test("is also a call too many, and a call too few fails", async () => {
    const p = await recorded([doing("more", "await ask(lab);"), doing("fewer", "await ask(lab); await ask(lab);")]);
    p.write({
      "chapters/c.ts": chapter([
        doing("more", "await ask(lab); await ask(lab);"),
        doing("fewer", "await ask(lab);"),
        doubling("new"),
      ]),
    });
    const { named } = await p.run(REPLAY);
    expect(named.more).toMatchObject({ status: "errored", message: expect.stringContaining("fewer times") });
    expect(named.fewer).toMatchObject({
      status: "failed",
      message: expect.stringContaining("2 of 4 recorded calls were not made"),
    });
    expect(named.new).toMatchObject({
      status: "errored",
      message: expect.stringContaining("no recording at recordings/c/new.json"),
    });
  });
});

describe("what changes between runs", () => {
  const top = `let made;
    const open = defineTool({ name: "open", description: "", input: z.object({}), run: () => "ticket " + (made = VALUE) + " is open" });
    const close = defineTool({ name: "close", description: "", input: z.object({ id: z.string() }), run: ({ id }) => log(id === made) });`;
  const scenario = (fields, stream) =>
    doing("s", `await ask(lab, { prompt: "At " + DATE, tools: [open, close], stream: ${stream} });`, fields);

  /** Opens a ticket, and closes it by its id, which a stream spreads over many events. */
  function clerk({ messages, stream }) {
    if (messages.length > 3) return says("Closed.");
    if (messages.length === 1) return asks(toolCall("open", {}));
    const call = toolCall("close", { id: messages[2].content.split(" ")[1] }, "call_b");
    if (!stream) return asks(call);
    const pieces = call.function.arguments
      .match(/.{1,5}/g)
      .map((text) => chunk({ tool_calls: [{ index: 0, function: { arguments: text } }] }));
    return streams([
      chunk({ tool_calls: [{ index: 0, id: call.id, function: { name: "close" } }] }),
      ...pieces,
      chunk({}, "tool_calls"),
    ]);
  }

  test.each([false, true])("is masked, and a tool gets the id that it just made (stream: %s)", async (stream) => {
    const options = { top: `const DATE = new Date().toISOString();${top.replace("VALUE", "crypto.randomUUID()")}` };
    const p = await recorded(scenario("mask: [mask.uuid, mask.date]", stream), clerk, options);
    expect((await p.run(REPLAY)).statuses).toEqual({ s: "passed" });
    expect(p.logged()).toEqual(["true", "true"]);
    p.write({ "chapters/c.ts": chapter(scenario("mask: [mask.date]", stream), options) });
    expect((await p.run(REPLAY)).statuses).toEqual({ s: "errored" });
  });

  test.each([false, true])("may be a secret with another value in CI (stream: %s)", async (stream) => {
    const options = {
      top: `const DATE = "noon";${top.replace("VALUE", "process.env.DESK_TOKEN")}`,
      env: { DESK_TOKEN: "laptop-token-123456" },
    };
    const p = await recorded(scenario("", stream), clerk, options);
    for (const DESK_TOKEN of ["pipeline-token-abcdef", "short"])
      expect((await p.run(REPLAY, { DESK_TOKEN })).statuses).toEqual({ s: "passed" });
    expect(p.logged()).toEqual(["true", "true", "true"]);
    expect(p.stored()).not.toMatch(/laptop|pipeline/);
  });

  test("includes the path of lab.dir, with no mask", async () => {
    const p = await recorded(doing("s", 'await ask(lab, { prompt: "Write to " + lab.dir + "/a.txt now" });'));
    expect((await p.run(REPLAY)).statuses).toEqual({ s: "passed" });
  });
});

describe("recording", () => {
  test("leaves the old file when the live result does not pass", async () => {
    const p = await recorded(doubling());
    const before = p.read("recordings/c/doubles.json");
    expect((await p.run([...(await fakeProvider([says("No.")])).live, "--record"])).exitCode).toBe(1);
    expect(p.files("recordings").map((name) => p.read(name))).toEqual([before]);
  });

  test("gives any scenario name a safe file of its own", async () => {
    const names = [
      "a",
      "A",
      "a/b",
      "a-b",
      "../up",
      "con",
      "..",
      "日本語",
      "中文",
      "x".repeat(400),
      `${"x".repeat(400)}y`,
      'q?*:"<>| ',
    ];
    const p = await recorded(names.map((name) => doubling(name)));
    const files = fs.readdirSync(p.path("recordings/c"));
    expect(new Set(files.map((name) => name.toLowerCase())).size).toBe(names.length);
    for (const name of files) expect(name).toMatch(/^(?!con\.)[a-z0-9_][a-z0-9_.-]{0,110}\.json$/);
    expect((await p.run(REPLAY)).exitCode).toBe(0);
  });

  test("warns of a result with no model call, and leaves a foreign file alone", async () => {
    const { live } = await fakeProvider(doubler);
    const p = withScenarios([doing("quiet", ""), doubling("taken")]).write({ "recordings/c/taken.json": "mine" });
    const { stderr, exitCode } = await p.run([...live, "--record"]);
    expect(stderr).toMatch(/quiet\.json, with no model call.*bypassing fetch/);
    expect(stderr).toMatch(/taken\.json was not written by agentlab/);
    expect([exitCode, p.read("recordings/c/taken.json")]).toEqual([2, "mine"]);
  });

  test("survives a BOM and CRLF, and names a file that is damaged", async () => {
    const p = await recorded(doubling());
    const file = "recordings/c/doubles.json";
    const text = p.read(file);
    expect((await p.write({ [file]: `\uFEFF${text.replaceAll("\n", "\r\n")}` }).run(REPLAY)).exitCode).toBe(0);
    const { results } = await p.write({ [file]: text.slice(0, 300) }).run(REPLAY);
    expect(results[0].message).toMatch(/doubles\.json is damaged.*--record/);
  });
});

test("a masked value is replaced once, also when the new one equals another that was recorded", async () => {
  const scenario = doing("s", "return ask(lab, { prompt: process.env.DAYS, stream: true });", "mask: [mask.date]");
  const script = [streams([chunk({ content: "2030-01" }), chunk({ content: "-01" }, "stop")])];
  const p = await recorded(scenario, script, { env: { DAYS: "2030-01-01 2030-01-02" } });
  expect((await p.run(REPLAY, { DAYS: "2030-01-02 2030-01-03" })).results[0].answer).toBe("2030-01-02");
});

test("an exact match is preferred to a masked one", async () => {
  const body =
    'let all = ""; for (const prompt of process.env.DAYS.split(" ")) all += (await ask(lab, { prompt })).text; return all;';
  const p = await recorded(doing("s", body, "mask: [mask.date]"), [says("A"), says("B")], {
    env: { DAYS: "2030-01-01 2030-01-02" },
  });
  expect((await p.run(REPLAY, { DAYS: "2030-01-02 2030-01-01" })).results[0].answer).toBe("BA");
});
