// Against the protocol's own example server, over both transports.
import { join } from "node:path";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { reply } from "agentlab";
import { connectMcp } from "agentlab/mcp";
import { describe, expect, onTestFinished, test } from "vitest";
import { fakeProvider } from "../support/fake-provider.ts";
import { doing, runInMemory } from "../support/in-process.ts";
import { eventually, execute, ROOT } from "../support/project.ts";
import { build } from "./mcp-modern-server.mjs";
import { call, fixture, keep, kept, shownUnder } from "./mcp-servers.ts";

const EVERYTHING = join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");

async function serveHttp() {
  const server = execute(process.execPath, ["--require", fixture("mcp-loopback.cjs"), EVERYTHING, "streamableHttp"]);
  onTestFinished(() => server.child.kill("SIGKILL"));
  await eventually(() => /port \d+/.test(server.seen.stdout), "server-everything listens");
  return { server, url: `http://127.0.0.1:${/port (\d+)/.exec(server.seen.stdout)[1]}/mcp` };
}

describe.each([
  ["stdio", async () => ({ command: process.execPath, args: [EVERYTHING, "stdio"] })],
  ["Streamable HTTP", async () => ({ url: (await serveHttp()).url })],
])("server-everything over %s", (_transport, optionsOf) => {
  test("gives a loop its tools, with each call's frames under it", async () => {
    const options = await optionsOf();
    const { project, named } = await runInMemory({
      name: "s",
      mock: [
        reply.calls([
          ["trigger-long-running-operation", { duration: 0.2, steps: 2 }],
          ["get-sum", { a: 2, b: 3 }],
          ["get-tiny-image", {}],
          ["get-structured-content", { location: "Chicago" }],
          ["get-resource-links", { count: 1 }],
          ["echo", {}],
        ]),
        reply.text("Done."),
      ],
      async run(lab) {
        const mcp = await connectMcp(lab, options);
        const { messages } = await lab.loop({ prompt: "Go.", tools: await mcp.tools(), parallelTools: true });
        for (const { content } of messages.slice(2, -1)) keep(content);
      },
    });
    expect(named.s).toMatchObject({ status: "passed" });
    const [long, sum, image, structured, links, invalid] = kept;
    expect(long).toContain("completed");
    expect(sum).toBe("The sum of 2 and 3 is 5.");
    expect(image).toMatch(/\n\[image: image\/png, \d+ bytes\]\n/);
    expect(JSON.parse(structured)).toHaveProperty("temperature");
    expect(links).toContain("[resource link: demo://");
    expect(invalid).toMatch(/^Error: .*message/s);
    const frames = shownUnder(project, "tool trigger-long-running-operation");
    expect(frames.match(/notifications\/progress/g)).toHaveLength(2);
    expect(frames).not.toContain("The sum");
    expect(shownUnder(project, "tool get-sum")).toMatch(/mcp received .*The sum of 2 and 3/);
  });

  test("gives its resources and prompts as text", async () => {
    const options = await optionsOf();
    async function run(lab) {
      const mcp = await connectMcp(lab, options);
      keep(await mcp.readResource((await mcp.resources())[0].uri));
      keep((await mcp.resourceTemplates()).map(({ uriTemplate }) => uriTemplate));
      keep(await mcp.readResource("demo://resource/dynamic/blob/1"));
      keep((await mcp.prompts()).map(({ name }) => name));
      keep(await mcp.getPrompt("args-prompt", { city: "Oslo" }));
      await lab.span("by hand", () => mcp.client.ping());
      await mcp.readResource("demo://nothing");
    }
    const { project, named } = await runInMemory(doing("s", run));
    expect(named.s.message).toMatch(/failed resources\/read: .*demo:\/\/nothing/);
    expect(kept).toEqual([
      expect.stringMatching(/^# /),
      expect.arrayContaining(["demo://resource/dynamic/blob/{resourceId}"]),
      expect.stringMatching(/^\[binary resource: demo:.*\d+ bytes\]$/),
      expect.arrayContaining(["args-prompt"]),
      [{ role: "user", content: expect.stringContaining("Oslo") }],
    ]);
    expect(shownUnder(project, "step by hand")).toMatch(/mcp sent .*"ping"[\s\S]*mcp received/);
  });
});

describe("over HTTP", () => {
  test("the session ends with the result", async () => {
    const { server, url } = await serveHttp();
    expect((await runInMemory(doing("s", (lab) => connectMcp(lab, { url })))).statuses).toEqual({ s: "passed" });
    await expect.poll(() => server.seen.stdout, { timeout: 10_000 }).toContain("session termination request");
  });

  test("a server that dies in a call fails it without waiting for the timeout", async () => {
    const { server, url } = await serveHttp();
    async function run(lab) {
      const mcp = await connectMcp(lab, { url });
      const options = { onprogress: () => process.kill(server.child.pid, "SIGKILL") };
      const slow = { name: "trigger-long-running-operation", arguments: { duration: 60, steps: 60 } };
      const pending = call(lab, mcp, slow.name, slow.arguments);
      await Promise.all([pending, mcp.client.callTool(slow, options).catch(() => {})]);
      await mcp.tools();
    }
    const { named } = await runInMemory(doing("s", run));
    expect(named.s.message).toMatch(/could not be reached for tools\/list \(ECONNREFUSED\)/);
    expect(kept[0]).toContain("dropped the connection before it answered tools/call");
  });

  test("headers are sent and never stored, and a refusal says what to check", async () => {
    const server = await fakeProvider([{ status: 401, json: { error: "made-up-5d1c8e2a9b is not valid" } }]);
    const { project, named } = await runInMemory(
      doing("s", async (lab) => {
        await connectMcp(lab, { url: server.url, headers: { authorization: "Bearer made-up-5d1c8e2a9b" } });
      }),
      { pages: true },
    );
    expect(named.s.message).toMatch(/answered initialize with HTTP 401. Check the credentials/);
    expect(server.requests[0].headers.authorization).toBe("Bearer made-up-5d1c8e2a9b");
    expect(shownUnder(project, "step mcp")).toMatch(/mcp error .*is not valid/);
    expect(project.stored()).not.toContain("5d1c8e2a9b");
  });

  test("a server that hangs halfway through the handshake is blamed", async () => {
    const result = { protocolVersion: "2025-11-25", capabilities: {}, serverInfo: { name: "stuck", version: "1" } };
    const { url } = await fakeProvider([{ json: { jsonrpc: "2.0", id: 0, result } }, { status: 202, end: "never" }]);
    const { named } = await runInMemory(doing("s", (lab) => connectMcp(lab, { url, timeoutMs: 1000 })));
    expect(named.s.message).toContain("did not answer initialize within 1 s");
  });

  test("a server that speaks only the 2026 protocol works, here behind a stub", async () => {
    async function run(lab) {
      lab.stub("http://localhost/mcp", createMcpHandler(build, { legacy: "reject" }).fetch);
      const mcp = await connectMcp(lab, { url: "http://localhost/mcp" });
      await call(lab, mcp, "hello");
    }
    const { named } = await runInMemory(doing("s", run));
    expect(named.s).toMatchObject({ status: "passed" });
    expect(kept).toEqual(["Hello."]);
  });
});
