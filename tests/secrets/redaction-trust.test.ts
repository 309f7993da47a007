import { check, defineTool, z } from "agentlab";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { secretsInBody, secretsInDotenv } from "../../src/secrets/find.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { cut } from "../../src/view/wording.ts";
import { complete, liveAt, post, scenarios, user } from "../scenario/own-agent.ts";
import { asks, chunk, fakeProvider, says, streams, toolCall } from "../support/fake-provider.ts";
import { runInMemory } from "../support/in-process.ts";
import { project } from "../support/project.ts";

const SEEDED = { seed: 7, numRuns: 200 };
const TOKEN = "q7Zp2Lx9Vb4Nc8Rt1Ym6";
const [CARD, OTHER_CARD] = [4242424242424242, 4000056655665556];
const CARDS = String.raw`\b4\d{15}\b`;
const hiding = (value) => new Redactor({ secrets: [{ name: "PASSWORD", value }] });

test("redacted JSON is valid JSON with no secret in it, and redacting again changes nothing", () => {
  const secret = fc.constantFrom(CARD, -CARD, `card ${CARD}`, `"${TOKEN}\\`, `\n${TOKEN}`);
  const { tree } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, secret, fc.jsonValue({ maxDepth: 0 }), tie("tree")),
    tree: fc.oneof(fc.array(tie("value"), { maxLength: 4 }), fc.dictionary(fc.string(), tie("value"), { maxKeys: 4 })),
  }));
  const redactor = new Redactor({ secrets: [{ name: "TOKEN", value: TOKEN }], patterns: [CARDS] });
  const property = fc.property(tree, fc.constantFrom(0, 2), (data, indent) => {
    const text = JSON.stringify(data, null, indent);
    for (const redacted of [redactor.text(text), JSON.stringify(redactor.value(JSON.parse(text)))]) {
      JSON.parse(redacted);
      expect(redacted).not.toMatch(new RegExp(`${CARD}|${TOKEN}`));
      expect(redactor.text(redacted)).toBe(redacted);
    }
  });
  fc.assert(property, {
    ...SEEDED,
    examples: [
      [[true, CARD], 0],
      [[[], CARD], 0],
    ],
  });
});

test("shortening leaves no start of a secret, wherever the cut falls", () => {
  const redactor = hiding(TOKEN);
  const counts = [fc.nat(60), fc.integer({ min: 1, max: 2000 }), fc.integer({ min: 1, max: 120 })];
  const property = fc.property(fc.constantFrom("x", " ", "漢", "😀"), ...counts, (filler, before, times, limit) => {
    const text = filler.repeat(before) + TOKEN.repeat(times);
    expect(redactor.text(redactor.excerpt(text, limit))).not.toContain(TOKEN.slice(0, 2));
  });
  fc.assert(property, { ...SEEDED, numRuns: 60 });
});

test("text with no spaces is shortened, and not dropped", () => {
  const text = "退款已经处理".repeat(5000);
  for (const short of [hiding(TOKEN).excerpt(text, 30), cut(text, 30)])
    expect(short).toMatch(/^退款已经处理退款.{10,60}$/);
});

test("a long number is hidden after JSON has rounded it, and a short one where it is a password", () => {
  const long = "4242424242424242424";
  expect(JSON.stringify(hiding(long).value(JSON.parse(`[${long}]`)))).not.toContain("4242");
  expect(hiding("4821").value({ pin: 4821, total: 4821 })).toEqual({
    pin: "[redacted PASSWORD, 4 digits]",
    total: 4821,
  });
});

test.each([
  ["PAYMENTS", TOKEN],
  ["PAYMENTS", `Bearer ${TOKEN}`],
  ["PAYMENTS", `{"user":"app","login":"${TOKEN}"}`],
  ["PAYMENTS", `first,${TOKEN}`],
  ["PAYMENTS", `Endpoint=db;Login=${TOKEN}`],
  ["PAYMENTS", `https://hooks.test/services/${TOKEN}`],
  ["PAYMENTS", `postgres://app:${TOKEN}@db/app`],
  ["PAGERDUTY_TOKEN", TOKEN],
])("a secret in .env is known by its look: %s=%s", (name, value) => {
  expect(new Redactor({ secrets: secretsInDotenv({ [name]: value }) }).text(`Denied: ${TOKEN}.`)).not.toContain(TOKEN);
});

test("the settings in .env stay readable", () => {
  const settings = {
    MODEL: "claude-sonnet-4-5-20250929",
    API: "https://api.example.com/v1/orders",
    GREETING: "Hello, and welcome to the shop",
    SUPPORT: "customer.support@example.com",
    MAX_TOKENS: "4096",
  };
  expect(secretsInDotenv(settings)).toEqual([]);
});

const PLAIN = "made-up-plain-value";
test.each([
  { tools: [{ type: "mcp", authorization: PLAIN }] },
  { tools: [{ type: "mcp", headers: { "X-PagerDuty-Token": PLAIN } }] },
  { tools: [{ type: "mcp", headers: { Cookie: `theme=dark; session=${PLAIN}` } }] },
  { tools: [{ type: "mcp", headers: { Authorization: `Basic ${btoa(`app:${PLAIN}`)}` } }] },
  { tools: [{ type: "mcp", server_url: `https://shop.test/mcp?api_key=${PLAIN}` }] },
  { tools: [{ type: "shell", environment: { network_policy: { domain_secrets: [{ name: "A", value: PLAIN }] } } }] },
  { mcp_servers: [{ authorization_token: PLAIN }] },
  { data_sources: [{ parameters: { authentication: { type: "api_key", key: PLAIN } } }] },
])("a credential in a request's body is known: %j", (body) => {
  expect(secretsInBody(body).map(({ value }) => value)).toContain(PLAIN);
});

test("a tool's schema and a cache key are not credentials", () => {
  const parameters = { type: "object", properties: { password: { type: "string" } }, default: { token: PLAIN } };
  expect(secretsInBody({ tools: [{ function: { parameters } }], prompt_cache_key: PLAIN })).toEqual([]);
});

test("a password that is an ordinary word is hidden where it is a password, and not in prose", () => {
  const redactor = hiding("example");
  const places = [
    "postgres://app:example@db",
    "PGPASSWORD=example psql",
    '{"password": "example"}',
    JSON.stringify('{"password":"example"}'),
    "password:    example",
    "The password is `example`.",
    "**Password:** example",
    "login --password example",
    "<password>example</password>",
  ];
  expect(places.map((text) => redactor.text(text)).filter((text) => text.includes("example"))).toEqual([]);
  const prose = "For example, see example.com for a password example.";
  expect(redactor.text(prose)).toBe(prose);
  expect(hiding("xkqzvbwmtr").text("Could not log in with xkqzvbwmtr")).not.toContain("xkqz");
});

describe("a recording with a redacted number", () => {
  const pay = defineTool({
    name: "pay",
    description: "Pays.",
    input: z.object({ card: z.number() }),
    run: (args) => args,
  });
  const paying = (card, stream) => ({
    name: "s",
    run: (lab) => lab.loop({ prompt: `Pay with ${card}.`, tools: [pay], stream }),
    checks: [check.calledTool(pay, { card }), check.answer(`Paid with ${card}.`)],
  });
  const configured = () => project({ "agentlab.config.json": JSON.stringify({ redact: [CARDS] }) });
  const piece = (text, more) =>
    chunk({ tool_calls: [{ index: 0, ...more, function: { name: "pay", arguments: text } }] });
  function payer({ messages, stream }) {
    const answer = `Paid with ${CARD}.`;
    if (messages.length > 1) return stream ? streams([chunk({ content: answer }, "stop")]) : says(answer);
    if (!stream) return asks(toolCall("pay", { card: CARD }));
    return streams([piece('{"card":42424242', { id: "call_a" }), piece("42424242}"), chunk({}, "tool_calls")]);
  }

  test.each([false, true])("replays, for only what would be redacted again (streamed: %s)", async (stream) => {
    const dir = configured();
    const live = await runInMemory(
      paying(CARD, stream),
      liveAt(await fakeProvider(payer), { record: true, project: dir }),
    );
    expect(live.statuses.s).toBe("passed");
    const replay = async (card) =>
      (await runInMemory(paying(card, stream), { project: dir, mode: ["replay"] })).named.s;
    expect(await replay(CARD)).toMatchObject({ status: "passed" });
    expect(await replay(OTHER_CARD)).toMatchObject({ status: "passed" });
    expect((await replay(1234)).message).toContain("is not in the recording");
    expect(dir.stored()).not.toMatch(/42424242|56655665/);
  });

  test("replays when only the model knew the number, in a dialect whose arguments are not text", async () => {
    const server = await fakeProvider(({ messages }) => {
      const call = { type: "tool_use", id: "toolu_1", name: "pay", input: { card: CARD } };
      return {
        json: { content: [messages.length > 1 ? { type: "text", text: "Paid." } : call], stop_reason: "end_turn" },
      };
    });
    async function run({ model }) {
      const tools = [{ name: "pay", input_schema: pay.declaration.function.parameters }];
      const send = (messages) => post(`${model.baseURL}/messages`, { model: "m", max_tokens: 9, tools, messages });
      const { content } = await send(user("Pay."));
      const result = { type: "tool_result", tool_use_id: content[0].id, content: JSON.stringify(content[0].input) };
      await send([...user("Pay."), { role: "assistant", content }, ...user([result])]);
    }
    const [dir, scenario] = [configured(), { name: "s", run, checks: [check.calledTool("pay")] }];
    await runInMemory(scenario, liveAt(server, { record: true, project: dir }));
    expect((await runInMemory(scenario, { project: dir, mode: ["replay"] })).named.s).toMatchObject({
      status: "passed",
    });
    expect(dir.stored()).not.toContain("42424242");
  });
});

test("a hosted MCP server's token is not stored, and replays with another token", async () => {
  const asking = (authorization) => ({ name: "s", run: () => complete({ tools: [{ type: "mcp", authorization }] }) });
  const server = await fakeProvider([says(`The server refused ${PLAIN}.`)]);
  const { project: dir } = await runInMemory(asking(PLAIN), liveAt(server, { record: true }));
  expect((await runInMemory(asking(TOKEN), { project: dir, mode: ["replay"] })).statuses.s).toBe("passed");
  expect(dir.stored()).not.toMatch(new RegExp(`${PLAIN}|${TOKEN}`));
});

test("no credential follows a redirect to another origin", async () => {
  const other = await fakeProvider([says("Hi.")]);
  const first = await fakeProvider((_, { url }) => ({
    status: 307,
    headers: { location: new URL(url, other.url).href },
  }));
  const sending = (query, headers, fields) => ({
    run: () => post(`${first.url}/chat/completions${query}`, { messages: user("Hi"), ...fields }, { headers }),
  });
  const list = scenarios({
    headers: sending("", { "api-key": TOKEN, "x-gateway": TOKEN, cookie: `a=${TOKEN}` }),
    query: sending(`?key=${TOKEN}`),
    body: sending("", {}, { tools: [{ type: "mcp", authorization: TOKEN }] }),
  });
  const { statuses } = await runInMemory(list, { mode: ["live"] });
  expect(statuses).toEqual({ headers: "passed", query: "passed", body: "errored" });
  expect(other.requests).toHaveLength(2);
  expect(JSON.stringify(other.requests)).not.toContain(TOKEN);
});
