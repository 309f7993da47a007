import { exec, execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import { SHARE_ENV, Worker } from "node:worker_threads";
import { reply } from "agentlab";
import { expect, onTestFinished, test, vi } from "vitest";
import { all, scenarios } from "../scenario/own-agent.ts";
import { fakeProvider, says } from "../support/fake-provider.ts";
import { runInMemory } from "../support/in-process.ts";

const REAL = "made-up-real-0123456789";
const CREDENTIALS = {
  MOONSHOT_API_KEY: REAL,
  ANTHROPIC_AUTH_TOKEN: REAL,
  AWS_SECRET_ACCESS_KEY: REAL,
  AWS_BEARER_TOKEN_BEDROCK: REAL,
  AWS_PROFILE: REAL,
  AZURE_CLIENT_SECRET: REAL,
  GOOGLE_APPLICATION_CREDENTIALS: `/${REAL}.json`,
  GEMINI_KEY_PROD: REAL,
  FALLBACK_MODEL: `xai-${REAL}`,
};
const SETTINGS = { TOKEN_BUDGET: "10000000", TOKEN_URL: "http://localhost/oauth/token", DB_PASSWORD: "development" };

function setEnvironment(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

/** The variables with a real value that each scenario's child printed. */
async function leaked(starters) {
  const seen = {};
  const list = Object.entries(starters).map(([name, start]) => ({
    name,
    mock: [],
    async run(lab) {
      const ran = await start(lab);
      const lines = String(ran.stdout ?? ran).split("\n");
      expect(lines).toEqual(expect.arrayContaining(Object.entries(SETTINGS).map((pair) => pair.join("="))));
      seen[name] = lines.filter((line) => line.includes(REAL)).map((line) => line.split("=")[0]);
    },
  }));
  expect((await runInMemory(list)).results.filter(({ status }) => status !== "passed")).toEqual([]);
  return seen;
}

const node = (code) => [process.execPath, ["-e", code]];
const LAUNCHER = node('require("node:child_process").execSync("env", { stdio: "inherit" })');

test("offline, a child gets no real credential, however it is started", async () => {
  setEnvironment({ ...CREDENTIALS, ...SETTINGS });
  const seen = await leaked({
    spawn: (lab) => lab.spawn("env"),
    copy: (lab) => lab.spawn("env", [], { env: { ...process.env, MORE: "1" } }),
    exec: () => promisify(exec)("env"),
    blocking: () => execFileSync("env"),
    "most of a copy": () => {
      const { HOME: _home, ...env } = process.env;
      return spawnSync("env", { env });
    },
    childEnv: async (lab) => spawnSync("env", { env: { ...process.env, ...(await lab.childEnv()) } }),
  });
  expect(Object.values(seen).flat()).toEqual([]);
});

test("a credential that the scenario passes reaches the child, also through a launcher", async () => {
  setEnvironment({ ...CREDENTIALS, ...SETTINGS });
  const env = { MOONSHOT_API_KEY: REAL };
  const seen = await leaked({
    spawn: (lab) => lab.spawn("env", [], { env }),
    own: () => spawnSync("env", { env: { PATH: process.env.PATH, ...SETTINGS, ...env } }),
    launcher: (lab) => lab.spawn(...LAUNCHER, { env }),
  });
  expect(Object.values(seen)).toEqual([["MOONSHOT_API_KEY"], ["MOONSHOT_API_KEY"], ["MOONSHOT_API_KEY"]]);
});

test("a program behind a Node launcher, such as npm, keeps the key that joins its calls to the result", async () => {
  const client = `const { OPENAI_BASE_URL: url, OPENAI_API_KEY: key } = process.env;
    const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "Hi" }] });
    fetch(url + "/chat/completions", { method: "POST", headers: { authorization: "Bearer " + key }, body });`;
  const launcher = `require("node:child_process").spawnSync(process.execPath, ["-e", ${JSON.stringify(client)}])`;
  const { named } = await runInMemory({
    name: "s",
    mock: [reply.text("Hi.")],
    run: (lab) => lab.spawn(...node(launcher)),
  });
  expect(named.s).toMatchObject({ status: "passed" });
});

test("a Node child or thread is blocked whatever env it is given, and that errors the result", async () => {
  const server = await fakeProvider([says("Hi.")]);
  const code = `const address = "127.0.0.1";
    const lookup = (_, { all }, done) => (all ? done(null, [{ address, family: 4 }]) : done(null, address, 4));
    require("node:http").get({ host: "pay.made-up.test", port: ${server.port}, lookup, agent: false }, (r) => r.resume()).on("error", () => {});`;
  const thread = (options) => () => once(new Worker(code, { eval: true, ...options }), "exit");
  const list = scenarios(
    {
      "no env": { run: () => spawnSync(...node(code), { env: {} }) },
      "own options": { run: (lab) => lab.spawn(...node(code), { env: { NODE_OPTIONS: "--no-warnings" } }) },
      thread: { run: thread({ env: {} }) },
      "thread with options": { run: thread({ execArgv: [] }) },
      "thread that shares": { run: thread({ env: SHARE_ENV }) },
    },
    { mock: [] },
  );
  const { results, statuses } = await runInMemory(list);
  expect(statuses).toEqual(all(list, "errored"));
  for (const { message } of results) expect(message).toContain("pay.made-up.test was blocked");
  expect(server.requests).toEqual([]);
  expect(process.env.NODE_OPTIONS).toBeUndefined();
});
