import { expect, test } from "vitest";
import { asks, chunk, fakeProvider, says, streams, toolCall } from "../support/fake-provider.ts";
import { withScenarios } from "../support/project.ts";

const top = `import { tool } from "@langchain/core/tools";
import { MemorySaver } from "@langchain/langgraph";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { chatModel, traceGraph } from "agentlab/langchain";
const twice = tool(({ n }) => log(n * 2), { name: "double", description: "Doubles.", schema: z.object({ n: z.number() }) });
const agent = (lab, options, more) => traceGraph(lab, createReactAgent({ llm: chatModel(lab, options), tools: [twice], ...more }));
const input = { messages: ["Double 4."] };
const last = ({ messages }) => messages.at(-1).text;
const drain = async (stream) => { for await (const _ of await stream); };`;

const using = (...scenarios) => withScenarios(scenarios, { top }).link("@langchain");
const running = (body) => using(`{ name: "s", async run(lab) { ${body} } }`);
const assistantIn = (request) => request.body.messages.find(({ role }) => role === "assistant");

const signature = { google: { thought_signature: "sig" } };
const detail = { type: "reasoning.text", index: 0, format: "unknown" };
const call = { ...toolCall("double", { n: 4 }), extra_content: signature };
const fields = { reasoning_content: "Use it.", reasoning_details: [{ ...detail, text: "Use it.", signature: "s" }] };

function thinker({ messages, stream }) {
  const answered = messages.at(-1).role === "tool";
  if (!stream) return answered ? says("8") : says({ content: null, tool_calls: [call], ...fields });
  if (answered) return streams([chunk({ content: "8" }, "stop"), "[DONE]"]);
  return streams([
    chunk({ reasoning_content: "Use ", reasoning_details: [{ ...detail, text: "Use " }] }),
    chunk({ reasoning_content: "it.", reasoning_details: [{ ...detail, text: "it.", signature: "s" }] }),
    chunk({
      reasoning_content: null,
      tool_calls: [{ ...call, index: 0, function: { name: "double", arguments: '{"n"' } }],
    }),
    chunk({ tool_calls: [{ index: 0, function: { arguments: ":4}" } }] }, "tool_calls"),
    "[DONE]",
  ]);
}

test.each([
  ["a plain call", false, "await agent(lab).invoke(input)"],
  ["streaming: true", true, "await agent(lab, { streaming: true }).invoke(input)"],
  ["a stream of messages", true, 'await drain(agent(lab).stream(input, { streamMode: "messages" }))'],
  ["a stream of events", true, 'await drain(agent(lab).streamEvents(input, { version: "v3" }))'],
  [
    "a checkpoint",
    false,
    `const graph = agent(lab, {}, { checkpointer: new MemorySaver(), interruptBefore: ["tools"] });
     for (const given of [input, null]) await graph.invoke(given, { configurable: { thread_id: "t" } });`,
  ],
])("the provider's reasoning and signatures go back to it through %s", async (_name, streamed, body) => {
  const provider = await fakeProvider(thinker);
  const project = running(body);
  const { named } = await project.run(provider.live);
  expect(named.s).toMatchObject({ status: "passed", answer: "8" });
  expect(provider.requests.map((request) => request.body.stream)).toEqual([streamed, streamed]);
  expect(assistantIn(provider.requests[1])).toMatchObject({ ...fields, tool_calls: [call] });
  expect(project.logged()).toEqual(["8"]);
});

test("a stream of events keeps the calls that come with text, and the text", async () => {
  const calls = [4, 5].map((n, index) => ({ ...toolCall("double", { n }), id: `c${n}`, index }));
  const provider = await fakeProvider([
    streams([chunk({ content: "On it." }), chunk({ tool_calls: calls }, "tool_calls"), "[DONE]"]),
    streams([chunk({ content: "8 and 10" }, "stop"), "[DONE]"]),
  ]);
  const project = running('await drain(agent(lab).streamEvents(input, { version: "v3" }))');
  expect((await project.run(provider.live)).named.s.answer).toBe("8 and 10");
  expect(project.logged().sort()).toEqual(["10", "8"]);
  expect(JSON.stringify(assistantIn(provider.requests[1]).content)).toContain("On it.");
});

test("a provider that sent no extra fields gets none, and its repeated ids lose no message or call", async () => {
  const provider = await fakeProvider([
    asks(toolCall("double", { n: 4 })),
    asks(toolCall("double", { n: 8 })),
    says("16"),
  ]);
  const project = running("return last(await agent(lab).invoke(input))");
  expect((await project.run(provider.live)).named.s.answer).toBe("16");
  expect(project.logged()).toEqual(["8", "16"]);
  expect(provider.requests[2].body.messages).toHaveLength(5);
  expect(Object.keys(assistantIn(provider.requests[1])).sort()).toEqual(["content", "role", "tool_calls"]);
});

test("structured output and options reach Chat Completions, even for a model that ChatOpenAI sends to Responses", async () => {
  const provider = await fakeProvider([{ status: 503, json: {}, headers: { "retry-after": "0" } }, says('{"n":8}')]);
  const { named } = await running(
    `const model = chatModel(lab, { temperature: 0 }).withStructuredOutput(z.object({ n: z.number() }));
     return String((await model.invoke("Double 4.")).n);`,
  ).run(["--mode", "live", "--model", "gpt-5.2-pro", "--base-url", provider.url]);
  expect(named.s.answer).toBe("8");
  expect(provider.requests[1]).toMatchObject({
    url: "/v1/chat/completions",
    body: { model: "gpt-5.2-pro", temperature: 0, response_format: { type: "json_schema" } },
  });
});

test("a call is tried three times, with no wait offline, and a refusal or a harness fault only once", async () => {
  const scenario = (name, mock, attempts) => `{ name: "${name}", mock: [${mock}], timeoutMs: 20000,
    run: (lab) => chatModel(lab).bindTools([twice]).invoke("Hi").catch((error) => error.message),
    checks: [check.that("attempts", ({ modelCalls }) => modelCalls.length === 1 && modelCalls[0].attempts === ${attempts})] }`;
  const busy = 'reply.error(429, { message: "Busy.", headers: { "retry-after": "50" } })';
  const project = using(
    scenario("recovers", [busy, busy, 'reply.text("Hello")'], 3),
    scenario("gives up", [busy, busy, busy], 3),
    scenario("refused", "reply.error(401)", 1),
    scenario("off script", "", 1),
  );
  const { statuses, named } = await project.run();
  expect(Object.values(statuses)).toEqual(["passed", "passed", "passed", "errored"]);
  expect(named.recovers.answer).toBe("Hello");
  expect(named["gives up"].answer).toContain("Busy.");
  const { stdout } = await project.agentlab(["show", "c"]);
  expect(stdout.match(/model mock .*\d attempts/g)).toHaveLength(2);
});

test("a call stops at the result's timeout, and at the caller's own signal", async () => {
  const provider = await fakeProvider([{ end: "never" }]);
  const project = using(
    '{ name: "timeout", timeoutMs: 1500, run: (lab) => chatModel(lab).invoke("a").catch(() => log("stopped")) }',
    '{ name: "own", run: (lab) => chatModel(lab).invoke("b", { signal: AbortSignal.timeout(300) }).catch((e) => e.name) }',
  );
  const { named } = await project.run(provider.live);
  expect(named.timeout.status).toBe("errored");
  expect(project.logged()).toEqual(["stopped"]);
  expect(named.own).toMatchObject({ status: "passed", answer: "TimeoutError" });
});

test("streamed text arrives in pieces, with the provider's usage", async () => {
  const usage = { choices: [], usage: { prompt_tokens: 7, completion_tokens: 2, total_tokens: 9 } };
  const provider = await fakeProvider([streams([chunk({ content: "a" }), chunk({ content: "b" }, "stop"), usage])]);
  const { named } = await running(`const seen = [];
    for await (const piece of await chatModel(lab).stream("Hi")) seen.push(piece.text || piece.usage_metadata?.total_tokens);
    return seen.filter(Boolean).join();`).run(provider.live);
  expect(named.s.answer).toBe("a,b,9");
});

test("a plain reply has its usage and finish reason, and a whole body in place of a stream loses no text", async () => {
  const choices = [{ message: { role: "assistant", content: "ab" }, finish_reason: "stop" }];
  const usage = { prompt_tokens: 7, completion_tokens: 2, prompt_tokens_details: { cached_tokens: 3 } };
  const provider = await fakeProvider(() => ({ json: { choices, usage } }));
  const { named } =
    await running(`const replies = [await chatModel(lab).invoke("Hi"), await chatModel(lab, { streaming: true }).invoke("Hi")];
    return JSON.stringify(replies.map((m) => [m.text, m.response_metadata.finish_reason, m.usage_metadata]));`).run(
      provider.live,
    );
  const counts = { input_tokens: 7, output_tokens: 2, total_tokens: 9, input_token_details: { cache_read: 3 } };
  expect(JSON.parse(named.s.answer)).toMatchObject(Array(2).fill(["ab", "stop", counts]));
});

test("an option that cannot be honoured is refused by name", async () => {
  const { named } = await using('{ name: "s", mock: [], run: (lab) => chatModel(lab, { maxRetries: 0 }) }').run();
  expect(named.s).toMatchObject({ status: "errored", message: expect.stringContaining('no "maxRetries" option') });
});

test("a reply that cannot be acted on throws and runs no tool, but a cut-off answer is returned", async () => {
  const scenario = (name, mock, options = "{}") =>
    `{ name: "${name}", mock: [${mock}], run: (lab) => agent(lab, ${options}).invoke(input).then(last) }`;
  const project = using(
    scenario("bad", `reply.call("double", '{"n": 4')`, "{ streaming: true }"),
    scenario("cut call", 'reply.call("double", { n: 4 }, { finish: "length" })'),
    scenario("cut text", 'reply.text("It is", { finish: "length" })'),
  );
  const { named } = await project.run();
  expect(named.bad).toMatchObject({ status: "errored", message: expect.stringContaining("not a JSON object") });
  expect(named["cut call"]).toMatchObject({ status: "errored", message: expect.stringContaining("cut off") });
  expect(named["cut text"].answer).toBe("It is");
  expect(project.logged()).toEqual([]);
});

test("an agent on the model survives every fault, plain and streamed", async () => {
  const scenario = (streaming) => `{ name: "streaming ${streaming}",
    mock: [reply.calls([["double", { n: 4 }], ["double", { n: 5 }]]), reply.text("8 and 10")],
    run: (lab) => agent(lab, { streaming: ${streaming} }).invoke(input).then(last),
    checks: [check.calledTool("double", { n: 4 }), check.calledTool("double", { n: 5 }), check.answer("8 and 10")] }`;
  const { results } = await using(scenario(false), scenario(true)).run(["--faults"]);
  expect(results.filter(({ status }) => status !== "passed").map(({ message }) => message)).toEqual([]);
  expect(JSON.stringify(results)).toMatch(/calls_without_index/);
});
