import { describe, expect, test } from "vitest";
import { isAlive } from "../support/is-alive.mjs";
import { eventually, expectToEnd } from "../support/project.ts";
import { doing, kept, mcpProject, pidsOf, shownUnder } from "./mcp-project.ts";

describe("a server that goes wrong", () => {
  test("at its start gives an error that says how", async () => {
    const { named, exitCode } = await mcpProject([
      doing("missing", `await connectMcp(lab, { command: "./no-such-server" });`),
      doing("crashes", `await odd(lab, ["crashes"], { name: "shop" });`),
      doing("silent", `await odd(lab, ["silent"], { name: "shop", timeoutMs: 200 });`),
    ]).run();
    expect(exitCode).toBe(3);
    expect(named.missing.message).toMatch(/no-such-server could not be started: .*ENOENT.*on PATH/);
    expect(named.crashes.message).toMatch(
      /shop exited with code 7 before it answered initialize.*DATABASE_URL is not set/s,
    );
    expect(named.silent.message).toMatch(/shop did not answer initialize within 0.2 s.*raise timeoutMs/);
  });

  test("by dying fails that call and all later ones", async () => {
    const project = mcpProject(
      doing("s", `const mcp = await odd(lab); await call(lab, mcp, "dies"); await mcp.prompts();`),
    );
    const { named } = await project.run();
    expect(kept(project)[0]).toContain("Error: The MCP server odd exited with code 3 before it answered tools/call");
    expect(named.s.message).toContain("odd exited with code 3 before it answered prompts/list");
  });

  test("by hanging has that call cancelled, and can still be used", async () => {
    const body = `const mcp = await odd(lab, [], { timeoutMs: 3000 }); await call(lab, mcp, "hangs"); await call(lab, mcp, "second");`;
    const project = mcpProject(doing("s", body));
    await project.run();
    expect(kept(project)).toEqual([expect.stringContaining("did not answer tools/call within 3 s"), "second is done"]);
    expect(await shownUnder(project, "tool hangs")).toMatch(/mcp sent .*notifications\/cancelled/);
  });
});

describe("a server that ignores SIGTERM", () => {
  const waits = doing(
    "waits",
    `log("waiting"); const { existsSync } = await import("node:fs");
    await new Promise((resolve) => setInterval(() => existsSync("go") && resolve(), 20));`,
  );

  test.each([
    ["passes", `await odd(lab, ["stubborn"]);`, "passed"],
    ["throws", `await odd(lab, ["stubborn"]); throw new Error("no");`, "errored"],
    ["times out", `await call(lab, await odd(lab, ["stubborn"]), "hangs");`, "errored", "timeoutMs: 3000,"],
    [
      "starts it through a shell",
      `await connectMcp(lab, { command: "sh", args: ["-c", '"$0" "$1" stubborn; true', process.execPath, ODD] });`,
      "passed",
    ],
  ])("ends with a result that %s, before the run does", async (_how, body, status, fields = "") => {
    const project = mcpProject([doing("s", body, fields), waits]);
    const running = project.run(["--concurrency", "1"]);
    await eventually(() => project.logged().includes("waiting"), "the next scenario starts");
    await expectToEnd(pidsOf(project)[0]);
    project.write({ go: "" });
    expect((await running).statuses).toEqual({ s: status, waits: "passed" });
  });

  test("ends when agentlab is killed", async () => {
    const project = mcpProject(doing("s", `await odd(lab, ["stubborn"]); log("up"); await sleep(60_000);`));
    const running = project.agentlab(["run"]);
    await eventually(() => project.logged().includes("up"), "the server starts");
    const [pid] = pidsOf(project);
    expect(isAlive(pid)).toBe(true);
    running.child.kill("SIGKILL");
    await running;
    await expectToEnd(pid);
  });

  test("ends at close, after which its methods say so", async () => {
    const project = mcpProject(
      doing("s", `const mcp = await odd(lab, ["stubborn"], { name: "odd" }); await mcp.close(); await mcp.tools();`),
    );
    expect((await project.run()).named.s.message).toContain("odd was closed before it answered tools/list");
    expect(await shownUnder(project, "step mcp odd")).toMatch(/mcp ended .*SIGKILL/);
  });
});
