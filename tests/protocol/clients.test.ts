import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import { Agent, tool as agentTool, OpenAIResponsesModel, Runner } from "@openai/agents";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { zodResponsesFunction, zodTextFormat } from "openai/helpers/zod";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { messages as messagesDialect } from "../../src/protocol/messages/index.ts";
import { responses as responsesDialect } from "../../src/protocol/responses/index.ts";
import { byBody, draft, writeEvent } from "./wire.ts";

const messages = byBody(messagesDialect);
const responses = byBody(responsesDialect);

const ASK = {
  reasoning: "I need the sum.",
  text: "Adding.",
  calls: [{ id: "c1", name: "add", arguments: '{"a":2,"b":3}' }],
};
const ANSWER = { text: "Two and three make 5." };
const input = z.object({ a: z.number(), b: z.number() });
const add = ({ a, b }) => String(a + b);

/** Client options whose `fetch` is the dialect's own writers and rules, and the requests as it read them. */
function serve(dialect, replies, changeEvents = (events) => events) {
  const reader = dialect.createReader();
  const requests = [];
  const fetch = async (_url, init) => {
    const body = JSON.parse(init.body);
    const [broken] = reader.violations(body);
    if (broken || dialect.recognises?.(body) === false) {
      return Response.json(dialect.writeError(400, broken?.message ?? "Not recognised"), { status: 400 });
    }
    const next = draft({ id: `r${requests.length}`, ...replies[requests.length] });
    requests.push(reader.read(body));
    reader.remember?.(body, dialect.writeReply(next));
    if (!body.stream) return Response.json(dialect.writeReply(next));
    const text = changeEvents(dialect.writeStream(next, body)).map(writeEvent).join("");
    return new Response(text, { headers: { "content-type": "text/event-stream" } });
  };
  return { requests, options: { fetch, apiKey: "none", baseURL: "http://127.0.0.1/v1", maxRetries: 0 } };
}

async function openaiLoop(options, send) {
  const client = new OpenAI(options);
  const request = { model: "m", tools: [zodResponsesFunction({ name: "add", parameters: input })] };
  const first = await send(client.responses, { ...request, input: "2 + 3?" });
  const { call_id, arguments: given } = first.output.at(-1);
  const result = { type: "function_call_output", call_id, output: add(JSON.parse(given)) };
  return (await send(client.responses, { ...request, previous_response_id: first.id, input: [result] })).output_text;
}

async function anthropicLoop(options, send) {
  const client = new Anthropic(options);
  const history = [{ role: "user", content: "2 + 3?" }];
  const request = { model: "m", max_tokens: 99, messages: history };
  const { content } = await send(client, request);
  const result = { type: "tool_result", tool_use_id: content.at(-1).id, content: add(content.at(-1).input) };
  history.push({ role: "assistant", content }, { role: "user", content: [result] });
  return (await send(client, request)).content[0].text;
}

const aiSdk = (options, model) => ({
  model: createOpenAI(options)(model),
  prompt: "2 + 3?",
  tools: { add: tool({ inputSchema: input, execute: add }) },
  stopWhen: stepCountIs(3),
});

async function agentsRun(options, stream) {
  const agent = new Agent({
    name: "Adder",
    model: new OpenAIResponsesModel(new OpenAI(options), "m"),
    tools: [agentTool({ name: "add", description: "Adds.", parameters: input, execute: add })],
  });
  const result = await new Runner({ tracingDisabled: true }).run(agent, "2 + 3?", { stream });
  await result.completed;
  return result.finalOutput;
}

async function toolRunner(options, stream) {
  const runner = new Anthropic(options).beta.messages.toolRunner({
    model: "m",
    max_tokens: 99,
    messages: [{ role: "user", content: "2 + 3?" }],
    tools: [betaZodTool({ name: "add", description: "Adds.", inputSchema: input, run: add })],
    stream,
  });
  return (await runner.runUntilDone()).content[0].text;
}

test.each([
  ["openai create", responses, (options) => openaiLoop(options, (api, body) => api.create(body))],
  ["openai parse", responses, (options) => openaiLoop(options, (api, body) => api.parse(body))],
  ["openai stream", responses, (options) => openaiLoop(options, (api, body) => api.stream(body).finalResponse())],
  ["generateText", responses, async (options) => (await generateText(aiSdk(options, "gpt-4.1"))).text],
  [
    "generateText on a reasoning model",
    responses,
    async (options) => (await generateText(aiSdk(options, "gpt-5"))).text,
  ],
  ["streamText", responses, (options) => streamText(aiSdk(options, "gpt-5")).text],
  ["@openai/agents", responses, (options) => agentsRun(options, false)],
  ["@openai/agents streamed", responses, (options) => agentsRun(options, true)],
  ["Anthropic create", messages, (options) => anthropicLoop(options, (client, body) => client.messages.create(body))],
  [
    "Anthropic stream",
    messages,
    (options) => anthropicLoop(options, (client, body) => client.messages.stream(body).finalMessage()),
  ],
  ["Anthropic's tool runner", messages, (options) => toolRunner(options, false)],
  ["Anthropic's tool runner streamed", messages, (options) => toolRunner(options, true)],
])("%s calls a tool and answers, and its history reads as one conversation", async (_name, dialect, run) => {
  const { options, requests } = serve(dialect, [ASK, ANSWER]);
  expect(await run(options)).toBe(ANSWER.text);
  expect(requests[1].messages).toEqual([
    { role: "user", content: "2 + 3?" },
    {
      role: "assistant",
      content: ASK.text,
      reasoning_content: ASK.reasoning,
      tool_calls: [{ id: "c1", type: "function", function: { name: "add", arguments: '{"a":2,"b":3}' } }],
    },
    { role: "tool", tool_call_id: "c1", content: "5" },
  ]);
});

test("openai parses structured output", async () => {
  const { options } = serve(responses, [{ text: '{"a":2,"b":3}' }]);
  const text = { format: zodTextFormat(input, "pair") };
  expect((await new OpenAI(options).responses.parse({ model: "m", input: "Hi", text })).output_parsed).toEqual({
    a: 2,
    b: 3,
  });
});

test("the AI SDK reads a cut-off reply's finish and usage", async () => {
  const result = streamText(aiSdk(serve(responses, [{ text: "Two and", finish: "length" }]).options, "m"));
  expect(await result.finishReason).toBe("length");
  expect(await result.usage).toMatchObject({ inputTokens: 30, outputTokens: 7 });
});

describe.each([
  [
    responses,
    (options, more) => new OpenAI(options).responses.stream({ model: "m", input: "Hi", ...more }).finalResponse(),
  ],
  [
    messages,
    (options, more) =>
      new Anthropic(options).messages
        .stream({ model: "m", max_tokens: 9, messages: [{ role: "user", content: "Hi" }], ...more })
        .finalMessage(),
  ],
])("$0.label", (dialect, stream) => {
  test("the client throws a stream's error event", async () => {
    const { options } = serve(dialect, [ANSWER], (events) => [events[0], dialect.writeStreamError("Overloaded")]);
    await expect(stream(options)).rejects.toThrow(/Overloaded/);
  });

  test("the client throws a refusal with its words", async () => {
    const refused = stream(serve(dialect, []).options, { tool_choice: { type: "tool", name: "add" } });
    await expect(refused).rejects.toThrow(/400.*tool_choice demands a call/);
  });
});
