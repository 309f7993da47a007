import { get } from "node:http";
import { expect, test } from "vitest";
import { fakeProvider } from "../support/fake-provider.ts";
import { doing, runInMemory, shown } from "../support/in-process.ts";
import { doing as doingSource, withScenarios } from "../support/project.ts";

/** The made-up name resolves to the test's own server, so nothing can leave the machine. */
function reach(get, port, path) {
  const lookup = (_name, { all }, done) =>
    all ? done(null, [{ address: "127.0.0.1", family: 4 }]) : done(null, "127.0.0.1", 4);
  return new Promise((resolve) => {
    get({ host: "till.test", port, path, lookup }, (response) => response.resume().on("end", resolve)).on(
      "error",
      resolve,
    );
  });
}

test("another host is blocked at the socket, even just after a scenario that may reach it", async () => {
  const server = await fakeProvider([{ json: {} }]);
  const allowed = doing("allowed", () => reach(get, server.port, "/a"), { allowHosts: ["till.test"] });
  const blocked = doing("blocked", () => reach(get, server.port, "/b"));
  const { statuses, named, project } = await runInMemory([allowed, blocked]);
  expect(statuses).toEqual({ allowed: "passed", blocked: "errored" });
  expect(named.blocked.message).toMatch(/till\.test was blocked.*allowHosts/);
  project.write({ "agentlab.config.json": '{ "allowHosts": ["*.test"] }' });
  expect((await runInMemory(blocked, { project })).exitCode).toBe(0);
  expect(server.requests.map((request) => request.url)).toEqual(["/a", "/b"]);
});

test("the block covers a scenario's own child processes and threads", async () => {
  const server = await fakeProvider([{ json: {} }]);
  const top =
    'import { execFileSync } from "node:child_process"; import { Worker } from "node:worker_threads"; import { once } from "node:events";';
  const p = withScenarios(
    [
      doingSource("child", 'execFileSync(process.execPath, ["out.mjs"]);'),
      doingSource("thread", 'await once(new Worker("./out.mjs"), "exit");'),
    ],
    { top },
  );
  p.write({
    "out.mjs": `import fs from "node:fs"; import { get } from "node:http";
      fs.appendFileSync("log.txt", (await (${reach})(get, ${server.port}, "/c"))?.message + "\\n");`,
  });
  expect((await p.run()).statuses).toEqual({ child: "errored", thread: "errored" });
  expect(p.logged()).toEqual(Array(2).fill(expect.stringContaining("till.test was blocked")));
  expect(server.requests).toEqual([]);
});

test("scenarios get dummy keys and no LangSmith tracing", async () => {
  const p = withScenarios(
    doingSource("s", "log([process.env.GROQ_API_KEY, process.env.ANTHROPIC_API_KEY, process.env.LANGSMITH_TRACING]);"),
  );
  await p
    .write({ ".env": "ANTHROPIC_API_KEY=real-anthropic" })
    .run([], { GROQ_API_KEY: "real-groq", LANGSMITH_TRACING: "true" });
  expect(p.logged()).toEqual(["sk-offline-GROQ_API_KEY,sk-offline-ANTHROPIC_API_KEY,false"]);
});

test("a stub answers a tool's HTTP, which shows as a span with no query or body", async () => {
  const { results, project } = await runInMemory(
    doing("s", async (lab) => {
      lab.stub("https://till.test/", async (request) => ({ got: (await request.text()).length }));
      return (await fetch("https://till.test/order?who=alice", { method: "POST", body: "card 4242" })).text();
    }),
    { pages: true },
  );
  expect(results[0].answer).toBe('{"got":9}');
  expect(shown(project)).toMatch(/POST till\.test\/order.*200/);
  expect(project.stored()).not.toMatch(/alice|card 4242/);
});
