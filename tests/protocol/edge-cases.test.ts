import { check, reply } from "agentlab";
import { expect, test } from "vitest";
import { chat } from "../../src/protocol/chat/index.ts";
import { endpointOf, received } from "../../src/protocol/dialects.ts";
import { gemini } from "../../src/protocol/gemini/index.ts";
import { runInMemory } from "../support/in-process.ts";
import { readEvents, readPlain } from "./wire.ts";

const GEMINI = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent";
const BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com/model/m/converse";
const OPENAI = "https://api.openai.com/v1/chat/completions";

const asked = { role: "user", parts: [{ text: "Hi" }] };
const calling = { role: "model", parts: [{ functionCall: { name: "f", args: {} } }] };
const answering = (response = {}) => ({ role: "user", parts: [{ functionResponse: { name: "f", response } }] });
const shouted = (content) => ({ ...content, role: content.role.toUpperCase() });
const messages = [{ role: "user", content: "Hi" }];
const converse = (tool) => ({ messages: [{ role: "user", content: [{ text: "Hi" }] }], toolConfig: { tools: [tool] } });
const declaring = (parameters) => ({
  model: "gpt-4.1",
  messages,
  tools: [{ type: "function", function: { name: "f", parameters } }],
});

function opened(address, body) {
  const url = new URL(address);
  const { dialect } = endpointOf("POST", url.pathname);
  return { reader: dialect.createReader(), request: received(dialect, { url, headers: {}, body }) };
}

test.each([
  ["unanswered_call", GEMINI, { contents: [asked, calling, asked, answering()] }],
  [undefined, GEMINI, { contents: [asked, calling, calling, answering(), answering(), asked] }],
  [undefined, GEMINI, { contents: [asked, calling, answering()].map(shouted) }],
  ["tool_schema", BEDROCK, converse({ name: "f", input_schema: { type: "object" } })],
  ["tool_schema", BEDROCK, converse({ toolSpec: { name: "f", inputSchema: { type: "object" } } })],
  [undefined, BEDROCK, converse({ toolSpec: { name: "f", inputSchema: { json: { type: "object" } } } })],
  [undefined, BEDROCK, converse({ systemTool: { name: "nova_grounding" } })],
  ["missing_model", OPENAI, { messages }],
  [undefined, "https://a.openai.azure.com/openai/deployments/d/chat/completions", { messages }],
  ["tool_schema", OPENAI, declaring({ type: "object", not: { required: ["a"] } })],
  [undefined, OPENAI, declaring({ type: "object", properties: { enum: { enum: ["a"] } } })],
])("request %# breaks the rule %s", (rule, address, body) => {
  const { reader, request } = opened(address, body);
  expect(reader.violations(request)[0]?.rule).toBe(rule);
});

test.each([
  [{ name: "f", content: "hello" }, "hello"],
  [{ name: "notes.txt", content: "hello" }, '{"name":"notes.txt","content":"hello"}'],
])("Gemini's result %j reads as %s", (response, content) => {
  const { reader, request } = opened(GEMINI, { contents: [asked, calling, answering(response)] });
  expect(reader.read(request).messages.at(-1)).toMatchObject({ role: "tool", content });
});

test("a search that an early chunk of Gemini's reports is a call, whatever the later ones have", () => {
  const chunks = [
    { content: { parts: [{ text: "Sunny" }] }, groundingMetadata: { webSearchQueries: ["weather"] } },
    { content: { parts: [{ text: "." }] }, groundingMetadata: {}, finishReason: "STOP" },
  ];
  const events = chunks.map((candidate) => ({ data: { candidates: [candidate] } }));
  expect(readEvents(gemini, events).reply).toMatchObject({ text: "Sunny.", hosted: [{ name: "google_search" }] });
});

const stopped = (finish_reason) => ({ choices: [{ index: 0, message: { content: "It is" }, finish_reason }] });

test.each([
  ["content_filter: RECITATION", "content_filter"],
  ["guardrail_intervened", "content_filter"],
  ["function_call_filter: MALFORMED_FUNCTION_CALL", "unfinished"],
  ["model_context_window_exceeded", "length"],
  ["eos", "stop"],
])("the finish reason %j is %s", (reason, finish) => {
  expect(readPlain(chat, stopped(reason)).reply.finish).toBe(finish);
});

test("a reply that Gemini filtered is no finished answer in Chat Completions either", async () => {
  const { statuses } = await runInMemory({
    name: "s",
    mock: [reply.raw(stopped("content_filter: RECITATION"))],
    run: (lab) => lab.loop({ prompt: "Hi" }),
    checks: [check.answer("It is")],
  });
  expect(statuses.s).not.toBe("passed");
});
