import { describe, expect, test } from "vitest";
import { isAlive } from "../support/is-alive.mjs";
import { doing, eventually, expectToEnd, withScenarios } from "../support/project.ts";
import { fixture, shownUnder } from "./mcp-servers.ts";

const top = `import { connectMcp } from "agentlab/mcp";
const ODD = ${JSON.stringify(fixture("mcp-odd-server.mjs"))};
const odd = (lab, quirks, options) => connectMcp(lab, { command: process.execPath, args: [ODD, ...quirks], ...options });
const call = async (lab, mcp, name) => lab.callTool({ id: name, name, arguments: "{}" }, await mcp.tools());`;

const mcpProject = (scenarios) => withScenarios(scenarios, { top });
const pidsOf = (project) => project.read("pids.txt").trim().split("\n").map(Number);

describe("a server that ignores SIGTERM", () => {
  const waits = doing(
    "waits",
    `log("waiting"); const { existsSync } = await import("node:fs");
    await new Promise((resolve) => setInterval(() => existsSync("go") && resolve(), 20));`,
  );

  test.each([
    ["passes", `await odd(lab, ["stubborn"]);`, "passed"],
    ["throws", `await odd(lab, ["stubborn"]); throw new Error("no");`, "errored"],
    ["times out", `await call(lab, await odd(lab, ["stubborn"]), "hangs");`, "errored", "timeoutMs: 3000"],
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
    expect(shownUnder(project, "step mcp odd")).toMatch(/mcp ended .*SIGKILL/);
  });
});
