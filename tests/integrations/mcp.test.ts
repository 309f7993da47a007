import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { doing, fixture, kept, mcpProject, shownUnder } from "./mcp-project.ts";

describe("frames", () => {
  test("calls that overlap each keep their own frames, whichever is answered first", async () => {
    const project = mcpProject(`{
      name: "s",
      mock: [reply.calls([["first", {}], ["second", {}]]), reply.text("Done.")],
      run: async (lab) => lab.loop({ prompt: "Go.", tools: await (await odd(lab)).tools(), parallelTools: true }),
      checks: [check.calledTool("first"), check.calledTool("second")],
    }`);
    expect((await project.run()).statuses).toEqual({ s: "passed" });
    const [first, second] = [await shownUnder(project, "tool first"), await shownUnder(project, "tool second")];
    expect(first).toMatch(/mcp sent .*"first".*\n.*first is nearly done.*\n.*mcp received .*first is done/);
    expect(first).not.toContain("second");
    expect(second).toMatch(/mcp sent .*"second".*\n.*mcp received .*second is done/);
    expect(second).not.toContain("first");
  });

  test("a server's logs, requests and stray output are kept, without its secrets", async () => {
    const project = mcpProject(
      doing(
        "s",
        `await call(lab, await odd(lab, [], { name: "odd", env: { SHOP_TOKEN: "made" + "-up-7f3a9c1e5b2d" } }), "chatty");`,
      ),
    );
    expect((await project.run()).statuses).toEqual({ s: "passed" });
    const underCall = await shownUnder(project, "tool chatty");
    expect(underCall).toContain("notifications/message");
    expect(underCall).toMatch(/mcp received .*are-you-there[\s\S]*mcp sent .*are-you-there/);
    const underServer = await shownUnder(project, "step mcp odd");
    expect(underServer).toMatch(/mcp sent .*"initialize"/);
    expect(underServer).toMatch(/mcp stdout .*a stray console.log/);
    expect(underServer).toMatch(/mcp stderr .*the token is /);
    expect(underServer).toMatch(/mcp ended .*"exitCode": ?0/);
    expect(project.stored()).not.toMatch(/made-up-7|f3a9c1e5b2d/);
  });
});

describe("lists", () => {
  test("have every page, and are empty where a server offers nothing", async () => {
    const names = [..."abcdefghij"];
    const project = mcpProject(
      doing(
        "s",
        `const env = { TOOL_NAMES: '${JSON.stringify(names)}' };
        for (const mcp of [await odd(lab, [], { env }), await odd(lab, ["bare"])])
          for (const list of [mcp.tools, mcp.resources, mcp.prompts]) keep((await list()).map(({ name }) => name));`,
      ),
    );
    await project.run();
    expect(kept(project)).toEqual([names, names, names, [], [], []]);
  });

  test("that never end are an error", async () => {
    const { named } = await mcpProject(doing("s", `await (await odd(lab, ["endless"])).tools();`)).run();
    expect(named.s.status).toBe("errored");
    expect(named.s.message).toContain("The MCP server odd sent more than 200 pages for tools/list");
  });
});

describe("tools", () => {
  test("isError and a protocol error are failed calls that the model reads", async () => {
    const project = mcpProject(`{
      name: "s",
      mock: [reply.calls([["fails", {}], ["refuses", {}]]), reply.text("Sorry.")],
      run: async (lab) => lab.loop({ prompt: "Go.", tools: await (await odd(lab)).tools() }),
      checks: [
        check.calledTool("fails"),
        check.that("seen", ({ modelCalls }) => !!keep(modelCalls[1].messages.slice(2).map(({ content }) => content))),
      ],
    }`);
    expect((await project.run()).statuses).toEqual({ s: "failed" });
    expect(kept(project)).toEqual([
      ["Error: Out of stock.", "Error: The MCP server odd failed tools/call: Not today. (code -32603)"],
    ]);
  });

  test("content that is not text is labelled, and structured content is given once", async () => {
    const project = mcpProject(
      doing(
        "s",
        `const mcp = await odd(lab);
        await call(lab, mcp, "media");
        for (const text of ["", "Found some.", '{ "count": 3 }']) await call(lab, mcp, "structured", { text });`,
      ),
    );
    await project.run();
    expect(kept(project)).toEqual([
      "Here:\n[audio: audio/wav, 3 bytes]\n[binary resource: file:///a.bin, 6 bytes]\ninside",
      '{"count":3}',
      'Found some.\n{"count":3}',
      '{ "count": 3 }',
    ]);
  });

  test("any names become distinct legal ones, whatever their order, and each reaches its own tool", async () => {
    const alike = fc.string({
      unit: fc.constantFrom("a", "_", ".", "/", " ", "é", "😀", "x".repeat(40)),
      maxLength: 3,
    });
    const names = [
      ...new Set(["a_b", "a.b", "files.read", "__proto__", ...fc.sample(alike, { seed: 23, numRuns: 150 })]),
    ];
    const project = mcpProject(
      doing(
        "s",
        `const env = { TOOL_NAMES: ${JSON.stringify(JSON.stringify([...names, "a_b"]))} };
        for (const quirks of [[], ["reversed"]]) {
          const tools = await (await odd(lab, quirks, { env })).tools();
          const reached = ({ name }) => lab.callTool({ id: name, name, arguments: "{}" }, tools);
          keep(await Promise.all(tools.map(async (tool) => [(await reached(tool)).content, tool.name])));
        }`,
      ),
    );
    await project.run();
    const [forward, backward] = kept(project);
    const legal = new Map(forward);
    expect(forward.map(([reached]) => reached)).toEqual(names);
    expect(new Set(legal.values()).size).toBe(names.length);
    for (const name of legal.values()) expect(name).toMatch(/^[a-zA-Z0-9_-]{1,64}$/);
    expect([legal.get("a_b"), legal.get("files.read")]).toEqual(["a_b", "files_read"]);
    expect(new Map(backward)).toEqual(legal);
  });

  test("a prefix lets two servers share a loop, and a guard can be added", async () => {
    const project = mcpProject(`{
      name: "s",
      mock: [reply.calls([["a_env", { name: "WHO" }], ["b_env", { name: "WHO" }], ["b_dies", {}]]), reply.text("Done.")],
      async run(lab) {
        const from = async (WHO) => (await odd(lab, [], { env: { WHO } })).tools({ prefix: WHO + "_" });
        const all = [...(await from("a")), ...(await from("b"))];
        const tools = all.map((tool) => (tool.name === "b_dies" ? { ...tool, guard: () => "No." } : tool));
        keep((await lab.loop({ prompt: "Go.", tools })).messages.slice(2, 5).map(({ content }) => content));
      },
    }`);
    expect((await project.run()).statuses).toEqual({ s: "passed" });
    expect(kept(project)).toEqual([["a", "b", "Error: No."]]);
  });
});

describe("connecting", () => {
  test("a server inherits none of the shell's secrets", async () => {
    const project = mcpProject(doing("s", `await call(lab, await odd(lab), "env", { name: "BANK_PASSWORD" });`));
    await project.run([], { BANK_PASSWORD: "made-up-for-this-test" });
    expect(kept(project)).toEqual(["unset"]);
  });

  test("a server's own model calls are answered by the script", async () => {
    const project = mcpProject(
      `{ name: "s", mock: [reply.text("Scripted.")], run: async (lab) => call(lab, await odd(lab), "asks") }`,
    );
    expect((await project.run()).statuses).toEqual({ s: "passed" });
    expect(kept(project)).toEqual(["Scripted."]);
  });

  test("a server that speaks only the 2026 protocol works", async () => {
    const args = JSON.stringify([fixture("mcp-modern-server.mjs"), "stdio"]);
    const project = mcpProject(
      doing("s", `await call(lab, await connectMcp(lab, { command: process.execPath, args: ${args} }), "hello");`),
    );
    expect((await project.run()).named.s).toMatchObject({ status: "passed" });
    expect(kept(project)).toEqual(["Hello."]);
  });

  test("bad options are refused by name", async () => {
    const { named } = await mcpProject([
      doing("unknown", `await connectMcp(lab, { command: "x", arguments: [] });`),
      doing("scheme", `await connectMcp(lab, { url: "localhost:3001" });`),
      doing("empty", "await connectMcp(lab);"),
      doing("no lab", `await connectMcp({ command: "x" });`),
    ]).run();
    expect(named.unknown.message).toContain('Unrecognized key: "arguments"');
    expect(named.scheme.message).toContain("url: expected an http or https URL");
    expect(named.empty.message).toContain("Give { command, args, env, cwd } or { url, headers }");
    expect(named["no lab"].message).toContain("connectMcp(lab, options)");
  });
});
