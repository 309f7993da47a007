import { expect, test } from "vitest";
import { UsageError } from "../../src/base/errors.ts";
import { resolveSettings } from "../../src/cli/settings/resolve.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { doubler, fakeProvider } from "../support/fake-provider.ts";
import { ask, doubling as doublingHere, runInMemory } from "../support/in-process.ts";
import { doing, doubling, project, withScenarios } from "../support/project.ts";

test("a flag beats the environment, which beats .env, which beats the config", async () => {
  const { url } = await fakeProvider(doubler);
  const p = project({
    "agentlab.config.json": JSON.stringify({ model: "config", baseUrl: url }),
  });
  const model = async (flags, env) =>
    (await runInMemory(doublingHere(), { mode: ["live"], ...flags, env, project: p })).results[0].model;
  expect(await model({})).toBe("config");
  p.write({ ".env": "AGENTLAB_MODEL=dotenv" });
  expect(await model({}, { AGENTLAB_MODEL: "" })).toBe("dotenv");
  expect(await model({}, { AGENTLAB_MODEL: "shell" })).toBe("shell");
  expect(await model({ model: ["flag"] }, { AGENTLAB_MODEL: "shell" })).toBe("flag");
});

test("files with a BOM, CRLF, quotes and comments read as clean ones do, and scenarios see .env", async () => {
  const provider = await fakeProvider(doubler);
  const p = withScenarios(doing("s", "await ask(lab); return process.env.SHOP;")).write({
    ".env": `\uFEFFSHOP='corner shop'\r\n# a note\r\nexport AGENTLAB_API_KEY = "key-from-dotenv" # mine\r\n`,
    "agentlab.config.json": `\uFEFF{\r\n"model": "m",\r\n"baseUrl": "${provider.url}/"\r\n}\r\n`,
  });
  expect((await p.run(["--mode", "live"])).results[0].answer).toBe("corner shop");
  expect(provider.requests[0]).toMatchObject({
    url: "/v1/chat/completions",
    headers: { authorization: "Bearer key-from-dotenv" },
  });
});

test.each([
  ["agentlab.config.json", '{\n"model": "a",\n}', /agentlab\.config\.json is not valid JSON at line 3/],
  ["agentlab.config.json", '{ "modle": "a" }', /unknown key "modle". Choose from: model/],
  ["agentlab.config.json", '{ "timeout": "30" }', /timeout: .*number/],
  ["agentlab.config.json", '{ "allowHosts": ["https://a.test"] }', /allowHosts\[0\]: .*no scheme/],
  ["agentlab.config.json", '{ "redact": ["("] }', /redact\[0\]: .*regular expression/],
  ["agentlab.config.json", "[]", /expected object/],
  [".env", Buffer.from("\uFEFFA=b", "utf16le"), /\.env is not UTF-8/],
])("a broken %s is named with its problem (%#)", (file, content, problem) => {
  const resolve = () => resolveSettings(project({ [file]: content }).dir, {}, {}, new Redactor());
  expect(resolve).toThrow(problem);
  expect(resolve).toThrow(UsageError);
});

test("a broken config is an error of the run, and exit 2", async () => {
  const { exitCode, errors } = await withScenarios(doubling()).write({ "agentlab.config.json": "[]" }).run();
  expect([exitCode, errors[0].message]).toEqual([2, expect.stringMatching(/expected object/)]);
});

test("a model that a flag names and that has no key is exit 2, with a line that names the variable", async () => {
  const { results, stderr, exitCode } = await withScenarios(doubling()).run(["--model", "mistral:small"]);
  expect([exitCode, results]).toEqual([2, []]);
  expect(stderr).toContain("mistral:small needs MISTRAL_API_KEY");
});

test("a configured model that has no key is left out, with a line that names the variable", async () => {
  const { results, stderr, exitCode } = await withScenarios(doubling()).run([], { AGENTLAB_MODEL: "mistral:small" });
  expect([exitCode, ...results.map((result) => result.mode)]).toEqual([0, "mock"]);
  expect(stderr).toContain("mistral:small needs MISTRAL_API_KEY");
});

test("a key with a line break is refused by its variable's name, unprinted", async () => {
  const { exitCode, output } = await withScenarios(doubling()).run(["--model", "groq:x"], {
    GROQ_API_KEY: "first-half\nsecond-half",
  });
  expect(exitCode).toBe(2);
  expect(output).toContain("GROQ_API_KEY has a line break");
  expect(output).not.toContain("-half");
});

test("a base URL gets none of a provider's credentials, and a name with no provider goes whole", async () => {
  const provider = await fakeProvider(doubler);
  const names = ["OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"];
  const env = {
    ...Object.fromEntries(names.map((name) => [name, "private-value"])),
    OPENAI_CUSTOM_HEADERS: "x-team: private-value",
  };
  await withScenarios(doubling()).run(
    ["--mode", "live", "--model", "openai:big", "--model", "qwen3:8b", "--base-url", provider.url],
    env,
  );
  expect(new Set(provider.requests.map(({ body }) => body.model))).toEqual(new Set(["big", "qwen3:8b"]));
  expect(JSON.stringify(provider.requests)).not.toMatch(/private-value|authorization/);
});

test.each([
  ["openai:m", { max_completion_tokens: 50, stream_options: { include_usage: true } }],
  ["mistral:m", { max_tokens: 50 }],
])("a request is fitted to %s", async (model, fields) => {
  const provider = await fakeProvider(doubler);
  const run = (lab) => ask(lab, { stream: true, params: { max_tokens: 50 } });
  await runInMemory({ name: "s", run }, { ...provider.flags, model: [model] });
  const { messages: _messages, tools: _tools, ...rest } = provider.requests[0].body;
  expect(rest).toEqual({ model: "m", stream: true, ...fields });
});

test("under live with no model, lab's own calls say how to choose one", async () => {
  const { results } = await runInMemory(doublingHere(), { mode: ["live"] });
  expect(results[0]).toMatchObject({ status: "errored", message: expect.stringContaining("--model PROVIDER:NAME") });
});
