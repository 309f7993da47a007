import { check, reply, z } from "agentlab";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { asks, chunk, fakeProvider, says, streams, toolCall } from "../support/fake-provider.ts";
import { ask, runInMemory } from "../support/in-process.ts";
import { project } from "../support/project.ts";

const messages = [{ role: "user", content: "Hi" }];
const REQUESTS = {
  chat: ["/chat/completions", { model: "m", messages }],
  responses: ["/responses", { model: "m", input: "Hi" }],
  messages: ["/messages", { model: "m", max_tokens: 9, messages }],
  gemini: ["/models/m:generateContent", { contents: [{ parts: [{ text: "Hi" }] }] }],
  bedrock: ["/model/m/converse", { messages: [{ role: "user", content: [{ text: "Hi" }] }] }],
  gateway: ["/language-model", { prompt: messages }],
};
const candidate = (parts, more) => ({
  candidates: [{ content: { role: "model", parts }, finishReason: "STOP", ...more }],
});
const converse = (content, more) => ({
  output: { message: { role: "assistant", content } },
  stopReason: "end_turn",
  ...more,
});

/** What the checks see of live calls that get these answers. */
async function evidenceOf(dialect, answers, files) {
  const server = await fakeProvider(answers);
  const [path, body] = REQUESTS[dialect];
  const seen = [];
  const run = async () => {
    for (const _answer of answers)
      await (await fetch(server.url + path, { method: "POST", body: JSON.stringify(body) })).text();
  };
  const checks = [check.that("it is seen", (evidence) => seen.push(evidence) > 0)];
  const ran = await runInMemory({ name: "s", run, checks }, { mode: ["live"], pages: true, ...files });
  return { ...seen[0], ran };
}

test.each([
  [
    "chat",
    says({ content: "x", executed_tools: [{ index: 0, type: "search", arguments: '{"q":1}', output: "found" }] }).json,
    "search",
    "returned",
  ],
  [
    "responses",
    {
      output: [
        { type: "shell_call", id: "s", call_id: "c", action: {} },
        { type: "shell_call_output", call_id: "c", output: [] },
      ],
    },
    "shell",
    "returned",
  ],
  [
    "gemini",
    candidate([
      { executableCode: { code: "1/0" } },
      { codeExecutionResult: { outcome: "OUTCOME_FAILED", output: "No." } },
    ]),
    "code_execution",
    "threw",
  ],
  [
    "gemini",
    candidate([{ text: "x" }], { groundingMetadata: { webSearchQueries: ["tides"] } }),
    "google_search",
    "returned",
  ],
  [
    "bedrock",
    converse([
      { toolUse: { toolUseId: "t", name: "nova_grounding", type: "server_tool_use" } },
      { toolResult: { toolUseId: "t", content: [] } },
    ]),
    "nova_grounding",
    "returned",
  ],
  [
    "gateway",
    { content: [{ type: "tool-call", toolCallId: "t", toolName: "web_search", providerExecuted: true }] },
    "web_search",
    "unanswered",
  ],
])("in %s, a tool that the provider ran is a hosted call (%#)", async (dialect, json, name, outcome) => {
  const { toolCalls, ran } = await evidenceOf(dialect, [{ json }]);
  expect(toolCalls).toMatchObject([{ name, outcome, hosted: true }]);
  expect(ran.project.read("reports/c.html")).toContain("hosted: the provider ran it");
});

test("a hosted call gets the result that a later reply brings", async () => {
  const use = {
    content: [{ type: "server_tool_use", id: "s", name: "web_search", input: {} }],
    stop_reason: "pause_turn",
  };
  const result = {
    content: [{ type: "web_search_tool_result", tool_use_id: "s", content: [] }],
    stop_reason: "end_turn",
  };
  expect((await evidenceOf("messages", [{ json: use }, { json: result }])).toolCalls).toMatchObject([
    { name: "web_search", outcome: "returned" },
  ]);
});

test("Gemini's arguments are put together from their pieces", async () => {
  const piece = (functionCall) => candidate([{ functionCall }], { finishReason: undefined });
  const pieces = [
    piece({ name: "book", willContinue: true }),
    piece({
      partialArgs: [
        { jsonPath: "$.legs[0].to", stringValue: "Yo" },
        { jsonPath: "$.__proto__.seats", numberValue: 2 },
      ],
    }),
    piece({ partialArgs: [{ jsonPath: "$.legs[0].to", stringValue: "rk" }] }),
    candidate([{ functionCall: {} }]),
  ];
  const { modelCalls } = await evidenceOf("gemini", [streams(pieces)]);
  expect(modelCalls[0].reply.calls[0].arguments).toBe('{"legs":[{"to":"York"}],"__proto__":{"seats":2}}');
  expect({}.seats).toBeUndefined();
});

test.each([
  [
    "chat",
    says("x", {
      usage: {
        prompt_tokens: 100,
        completion_tokens: 2,
        total_tokens: 150,
        num_cached_tokens: 30,
        prompt_tokens_details: { cache_write_tokens: 20 },
      },
    }).json,
  ],
  [
    "messages",
    {
      content: [],
      usage: {
        input_tokens: 5,
        output_tokens: 1,
        iterations: [
          { input_tokens: 45, output_tokens: 49, cache_read_input_tokens: 30, cache_creation_input_tokens: 20 },
          { input_tokens: 5, output_tokens: 1 },
        ],
      },
    },
  ],
  [
    "bedrock",
    converse([], { usage: { inputTokens: 50, outputTokens: 50, cacheReadInputTokens: 30, cacheWriteInputTokens: 20 } }),
  ],
])("in %s no token is left out, and writes to the cache have their own price", async (dialect, json) => {
  const prices = { m: { input: 1e6, cachedInput: 1e5, cacheWrite: 2e6, output: 1e7 } };
  const { ran } = await evidenceOf(dialect, [{ json }], {
    project: project({ "agentlab.config.json": JSON.stringify({ prices }) }),
  });
  expect(ran.named.s.usage).toEqual({
    inputTokens: 100,
    outputTokens: 50,
    cachedTokens: 30,
    cacheWriteTokens: 20,
    costUsd: 50 + 3 + 40 + 500,
  });
});

test.each([
  ["chat", says({ content: null, refusal: "No." }).json, "content_filter"],
  ["messages", { content: [{ type: "text", text: "No." }], stop_reason: "pause_turn" }, "unfinished"],
  ["gemini", candidate([{ text: "No." }], { finishReason: "MALFORMED_FUNCTION_CALL" }), "unfinished"],
  ["responses", { output: [{ type: "mcp_approval_request", name: "wipe" }] }, "unfinished"],
  ["gemini", { promptFeedback: { blockReason: "SAFETY" } }, "content_filter"],
  ["bedrock", converse([{ text: "No." }], { stopReason: "guardrail_intervened" }), "content_filter"],
])("in %s, a reply that stopped early is no answer (%#)", async (dialect, json, finish) => {
  const { modelCalls, answer } = await evidenceOf(dialect, [{ json }]);
  expect([modelCalls[0].reply.finish, answer]).toEqual([finish, undefined]);
});

const liveOn = (server, model = "m") => ({ mode: ["live"], model: [model], baseUrl: server.url });

test("text between think tags is reasoning: for output, and for a listener to a stream", async () => {
  const pieces = ["<th", "ink>Is it {5}?</", "think>\n", '{"n":', "8}"];
  const server = await fakeProvider([streams([...pieces.map((content) => chunk({ content })), chunk({}, "stop")])]);
  const run = async (lab) => {
    const heard = [];
    const { reasoning } = await lab.callModel({ messages, stream: true, onText: (piece) => heard.push(piece) });
    const { output } = await lab.loop({ prompt: "Hi", stream: true, output: z.object({ n: z.number() }) });
    return JSON.stringify([heard.join(""), reasoning, output]);
  };
  expect(JSON.parse((await runInMemory({ name: "s", run }, liveOn(server))).named.s.answer)).toEqual([
    '{"n":8}',
    "Is it {5}?",
    { n: 8 },
  ]);
});

test.each([false, true])(
  "the legacy functions are tools, and a call of a later choice counts once it is acted on (stream: %s)",
  async (stream) => {
    const run = async (lab) => {
      const { completions } = new OpenAI(lab.model).chat;
      const create = (body) =>
        stream
          ? completions.stream({ model: "m", ...body }).finalChatCompletion()
          : completions.create({ model: "m", ...body });
      const functions = [{ name: "double", parameters: { type: "object" } }];
      const { message } = (await create({ messages, functions, n: 2 })).choices[1];
      await create({ messages: [...messages, message, { role: "function", name: "double", content: "8" }], functions });
    };
    const mock = [reply.call("double", { n: 4 }), reply.from((request) => reply.text(request.messages.at(-1).role))];
    expect(
      (
        await runInMemory({
          name: "s",
          mock,
          run,
          checks: [check.calledTool("double", { n: 4 }, { times: 1 }), check.answer("tool")],
        })
      ).named.s.message,
    ).toBeNull();
  },
);

test("a call that only a later choice made fails neverCalled if the agent ran it", async () => {
  const wipe = asks(toolCall("wipe", {})).json.choices[0];
  const server = await fakeProvider([
    { json: { choices: [says("No.").json.choices[0], { ...wipe, index: 1 }] } },
    says("Done."),
  ]);
  const run = async (lab) => {
    const { completions } = new OpenAI(lab.model).chat;
    const { message } = (await completions.create({ model: "m", messages, n: 2 })).choices[1];
    await completions.create({
      model: "m",
      messages: [...messages, message, { role: "tool", tool_call_id: "call_a", content: "ok" }],
    });
  };
  expect((await runInMemory({ name: "s", run, checks: [check.neverCalled("wipe")] }, liveOn(server))).statuses).toEqual(
    {
      s: "failed",
    },
  );
});

const inBackground = (polls) => async (lab) => {
  const { responses } = new OpenAI(lab.model);
  const { input_tokens } = await responses.inputTokens.count({ model: "m", input: "Hi" });
  const { output: input } = await responses.compact({ model: "m", input: "Hi" });
  await responses.create({ model: "m", input });
  let response = await responses.create({ model: "m", input, background: true });
  while (polls && response.status !== "completed") response = await responses.retrieve(response.id);
  return polls ? `${(await responses.retrieve(response.id)).output_text} ${input_tokens > 0}` : "Started.";
};

test("the mock counts tokens, compacts and is polled, and a reply that is never fetched is an error", async () => {
  const mock = [reply.text("First."), reply.text("Late.")];
  const { named } = await runInMemory([
    { name: "polls", mock, run: inBackground(true) },
    { name: "leaves", mock, run: inBackground(false) },
  ]);
  expect(named.polls).toMatchObject({ status: "passed", answer: "Late. true" });
  expect(named.leaves).toMatchObject({ status: "errored", message: expect.stringContaining("still at work") });
});

test("those calls follow the base URL and replay, and a background reply counts once", async () => {
  const usage = { input_tokens: 10, output_tokens: 1 };
  const output = [{ type: "message", role: "assistant", content: [{ type: "output_text", text: "Late." }] }];
  const done = { json: { id: "resp_2", object: "response", status: "completed", output, usage } };
  const waiting = (status) => ({ json: { id: "resp_2", object: "response", status, background: true, output: [] } });
  const server = await fakeProvider([
    { json: { input_tokens: 3 } },
    { json: { output: messages, usage } },
    { json: { ...done.json, id: "resp_1" } },
    waiting("queued"),
    waiting("in_progress"),
    done,
  ]);
  const scenario = { name: "s", run: inBackground(true), checks: [check.answer("Late. true"), check.maxTurns(2)] };
  const live = await runInMemory(scenario, { ...liveOn(server), record: true, maxCalls: 4, pages: true });
  expect(live.named.s).toMatchObject({ status: "passed", usage: { inputTokens: 30, outputTokens: 3 } });
  expect(live.named.s.usage.partial).toBeUndefined();
  expect(live.project.read("reports/c.html")).toContain("in the background, 2 polls");
  expect((await runInMemory(scenario, { mode: ["replay"], project: live.project })).named.s.message).toBeNull();
  expect(server.requests.map(({ url }) => url.replace("/v1/responses", ""))).toEqual([
    "/input_tokens",
    "/compact",
    "",
    "",
    "/resp_2",
    "/resp_2",
    "/resp_2",
  ]);
});

test.each([
  ["mistral:small", { max_tokens: 9, random_seed: 7 }, "system"],
  ["gemini:flash", { max_tokens: 9, seed: 7 }, "system"],
  ["openai:gpt-5.6", { max_completion_tokens: 9, seed: 7, store: true, reasoning_effort: "none" }, "developer"],
])("a request that is sent on to %s takes its form, and still replays", async (model, parameters, role) => {
  const server = await fakeProvider([says("Hello")]);
  const tools = [{ type: "function", function: { name: "f" } }];
  const body = {
    model: "gpt-4.1",
    messages: [{ role: "developer", content: "Hi" }],
    tools,
    max_completion_tokens: 9,
    seed: 7,
    store: true,
  };
  const scenario = { name: "s", run: (lab) => new OpenAI(lab.model).chat.completions.create(body) };
  const live = await runInMemory(scenario, { ...liveOn(server, model), record: true });
  expect(server.requests[0].body).toEqual({
    model: model.split(":")[1],
    messages: [{ role, content: "Hi" }],
    tools,
    ...parameters,
  });
  expect((await runInMemory(scenario, { mode: ["replay"], project: live.project })).exitCode).toBe(0);
});

test("an Azure model is reached at the account's own address, with its own header", async () => {
  const server = await fakeProvider([says("Hello")]);
  const env = {
    AZURE_OPENAI_ENDPOINT: `http://127.0.0.1:${server.port}/`,
    AZURE_OPENAI_API_KEY: "made-up-key-0123456789",
  };
  expect((await runInMemory({ name: "s", run: ask }, { model: ["azure:shop"], mode: ["live"], env })).exitCode).toBe(0);
  expect(server.requests).toMatchObject([
    { url: "/openai/v1/chat/completions", headers: { "api-key": env.AZURE_OPENAI_API_KEY } },
  ]);
  await expect(
    runInMemory({ name: "s", run: ask }, { model: ["azure:shop"], env: { AZURE_OPENAI_API_KEY: "k" } }),
  ).rejects.toThrow("AZURE_OPENAI_ENDPOINT");
});

test.each([
  [reply.error(429, { code: "insufficient_quota" }), "errored"],
  [reply.error(500, { headers: { "x-should-retry": "false" } }), "errored"],
  [reply.error(400, { headers: { "x-should-retry": "true" } }), "passed"],
])("the loop retries as it is told (%#)", async (error, status) => {
  expect((await runInMemory({ name: "s", mock: [error, reply.text("Hello")], run: ask })).statuses).toEqual({
    s: status,
  });
});

test("a thought signature is no secret, and a secret of any length is hidden", async () => {
  const [thoughtSignature, SHOP_TOKEN] = ["c2lnbmVk0123456789", "Zx81".repeat(20_000)];
  const contents = [{ role: "model", parts: [{ text: SHOP_TOKEN, thoughtSignature }] }];
  const run = () =>
    fetch("http://localhost/models/m:generateContent", { method: "POST", body: JSON.stringify({ contents }) });
  const ran = await runInMemory({ name: "s", mock: [reply.text("ok")], run }, { env: { SHOP_TOKEN } });
  expect(ran.exitCode).toBe(0);
  expect(ran.project.stored()).toContain(thoughtSignature);
  expect(ran.project.stored()).not.toContain("Zx81Zx81");
});

test.each([
  ["gateway", (id, delta) => ({ type: "tool-input-delta", id, delta })],
  ["bedrock", (id, input) => ({ contentBlockDelta: { contentBlockIndex: id, delta: { toolUse: { input } } } })],
])("in %s, a secret is hidden where two calls' pieces take turns", async (dialect, piece) => {
  const events = [piece("1", "made-up-tok"), piece("2", "other"), piece("1", "en-0123456789")];
  const { ran } = await evidenceOf(dialect, [streams(events)], { env: { SHOP_TOKEN: "made-up-token-0123456789" } });
  expect(ran.project.stored()).toContain("[redacted SHOP_TOKEN]");
  expect(ran.project.stored()).not.toMatch(/made-up-tok|en-0123456789/);
});

test("the key of an API that Vertex calls is hidden", async () => {
  const tools = [
    { retrieval: { externalApi: { authConfig: { apiKeyConfig: { apiKeyString: "made-up-0123456789" } } } } },
  ];
  const run = () =>
    fetch("http://localhost/models/m:generateContent", {
      method: "POST",
      body: JSON.stringify({ ...REQUESTS.gemini[1], tools }),
    });
  expect((await runInMemory({ name: "s", mock: [reply.text("ok")], run })).project.stored()).not.toContain(
    "0123456789",
  );
});
