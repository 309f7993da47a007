import { expect, test } from "vitest";
import { chunk, doubler, fakeProvider, says, streams } from "../support/fake-provider.ts";
import { ask, doing as doingHere, doubling, runInMemory } from "../support/in-process.ts";
import { doing, project, withScenarios } from "../support/project.ts";

test("credentials in headers, in URLs and in configured patterns are learnt and hidden", async () => {
  const provider = await fakeProvider((body, { headers, url }) =>
    body.messages ? says(`${atob(headers.authorization.slice(6))} ${url}`) : { json: headers },
  );
  const body = `const echoed = await (await fetch("${provider.url}/crm", { headers: { "x-api-key": "crm-" + "credential" } })).text();
    return echoed + (await ask(lab)).text + " card 4111-1111 " + process.env.DATABASE_URL;`;
  const p = withScenarios(doing("s", body)).write({
    "agentlab.config.json": JSON.stringify({ redact: ["\\d{4}-\\d{4}"] }),
  });
  const url = `${provider.url.replace("//", "//me:hunter%402@")}?api-version=1&key=query-credential`;
  const ran = await p.run(["--mode", "live", "--model", "m", "--base-url", url, "--record"], {
    DATABASE_URL: "postgres://app:db-credential@db/app",
  });
  expect(ran.exitCode).toBe(0);
  expect(provider.requests[1].url).toBe("/v1/chat/completions?api-version=1&key=query-credential");
  expect(ran.output + p.stored()).not.toMatch(/-credential|hunter|4111-/);
});

test("a dummy key and short values leave ordinary words alone", async () => {
  const { flags } = await fakeProvider((body) =>
    body.messages.length > 1 ? says("ollama says 8 is true") : doubler(body),
  );
  const { results } = await runInMemory(doubling(), {
    ...flags,
    shell: { AGENTLAB_API_KEY: "ollama", USE_TOKEN: "true" },
  });
  expect(results[0].answer).toBe("ollama says 8 is true");
});

test("a chapter's own .env loader and a key that the shell overrides are covered too", async () => {
  const p = withScenarios(doing("s", 'return process.env.LATE_TOKEN + " shadowed-by-the-shell";'), {
    top: 'process.env.LATE_TOKEN = "set-" + "at-import-time";',
  });
  const ran = await p
    .write({ ".env": "GROQ_API_KEY=shadowed-by-the-shell" })
    .run([], { GROQ_API_KEY: "from-the-shell" });
  expect(ran.results[0].answer).toMatch(/^\[redacted LATE_TOKEN\] \[redacted GROQ_API_KEY.*\]$/);
});

test("the parts and encodings of a secret are hidden too", async () => {
  const env = {
    CHAT_WEBHOOK_URL: "https://hooks.test/services/T01/hidden1path",
    DATABASE_URL: "mongodb://app:hidden2%40pass!@one:27017,two:27017/app",
    SERVICE_PASSWORD: "hidden3@pass!word",
    PRIVATE_KEY:
      "-----BEGIN KEY-----\nhidden4AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n-----END KEY-----",
    AUTHORIZATION: "Bearer hidden5token",
  };
  const body = `const { env } = process; lab.stub("https://hooks.test", () => 1); await fetch(env.CHAT_WEBHOOK_URL);
    env.LATE_API_KEY = "hidden6-" + "loaded-late";
    console.log(env.DATABASE_URL, encodeURIComponent(env.SERVICE_PASSWORD), { key: env.PRIVATE_KEY }, env.AUTHORIZATION.slice(7), env.LATE_API_KEY);`;
  const { url } = await fakeProvider((_body, { headers }) => ({ json: headers }));
  const fields = `setup: async () => console.log(await (await fetch("${url}", { headers: { authorization: "Bearer hidden7" + "insetup" } })).text()),`;
  const p = withScenarios(doing("s", body), { fields });
  const { output, exitCode } = await p.run([], env);
  expect([exitCode, (output + p.stored()).match(/hidden\d/g)]).toEqual([0, null]);
});

test("ordinary parameters, headers and user names are not taken for secrets", async () => {
  const url = "https://shop.test/?keyword=headphones&key=weather&pageToken=page-2-of-many";
  async function run(lab) {
    lab.stub("https://shop.test", () => 1);
    await fetch(url, { headers: { "x-author": "Dickens" } });
    return "headphones weather page-2-of-many Dickens default";
  }
  const { results } = await runInMemory(doingHere("s", run), { shell: { REDIS_URL: "redis://default@localhost" } });
  expect(results[0].answer).not.toContain("redacted");
});

test("a broad pattern leaves the labels of a stream's events alone", async () => {
  const events = [..."some words to say"].map((letter) => ({
    id: "id1",
    model: "fake",
    ...chunk({ role: "assistant", content: letter }),
  }));
  const { flags } = await fakeProvider([streams([...events, chunk({}, "stop")])]);
  const p = project({
    "agentlab.config.json": '{ "redact": ["\\\\w{32,}"] }',
  });
  expect(
    (
      await runInMemory(
        doingHere("s", (lab) => ask(lab, { stream: true })),
        { ...flags, record: true, project: p },
      )
    ).exitCode,
  ).toBe(0);
  expect(p.read("recordings/c/s.json")).not.toContain("redacted");
});
