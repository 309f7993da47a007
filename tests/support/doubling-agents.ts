// One small agent on each client, plain and streamed. Each run makes its own client, which so finds the tap.
import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import { Agent, tool as agentTool, OpenAIProvider, Runner } from "@openai/agents";
import { check, reply } from "agentlab";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { z } from "zod";
import { runInMemory } from "./in-process.ts";

const model = "own-model";
const input = z.object({ n: z.number() });
const declared = { name: "double", description: "Doubles." };
const parameters = z.toJSONSchema(input);
const double = ({ n }) => String(n * 2);

async function chat(prompt, stream) {
  const { completions } = new OpenAI().chat;
  const messages = [{ role: "user", content: prompt }];
  const request = { model, messages, tools: [{ type: "function", function: { ...declared, parameters } }] };
  const streamed = () => completions.stream({ ...request, stream_options: { include_usage: true } });
  const send = async () =>
    (await (stream ? streamed().finalChatCompletion() : completions.create(request))).choices[0].message;
  const message = await send();
  const [{ id, function: call }] = message.tool_calls;
  messages.push(message, { role: "tool", tool_call_id: id, content: double(JSON.parse(call.arguments)) });
  return (await send()).content;
}

async function responses(prompt, stream) {
  const client = new OpenAI();
  const send = (fields) => {
    const request = { model, tools: [{ type: "function", ...declared, parameters }], ...fields };
    return stream ? client.responses.stream(request).finalResponse() : client.responses.create(request);
  };
  const first = await send({ input: prompt });
  const [{ call_id, arguments: given }] = first.output;
  const result = { type: "function_call_output", call_id, output: double(JSON.parse(given)) };
  return (await send({ previous_response_id: first.id, input: [result] })).output_text;
}

async function aiSdk(prompt, stream) {
  const tools = { double: tool({ inputSchema: input, execute: double }) };
  return (
    await (stream ? streamText : generateText)({
      model: createOpenAI()(model),
      prompt,
      tools,
      stopWhen: stepCountIs(3),
    })
  ).text;
}

async function agents(prompt, stream) {
  const tools = [agentTool({ ...declared, parameters: input, execute: double })];
  const runner = new Runner({ modelProvider: new OpenAIProvider(), tracingDisabled: true });
  const result = await runner.run(new Agent({ name: "doubler", model, tools }), prompt, { stream });
  await result.completed;
  return result.finalOutput;
}

async function messages(prompt, stream) {
  const anthropic = new Anthropic();
  const history = [{ role: "user", content: prompt }];
  const request = { model, max_tokens: 99, messages: history, tools: [{ ...declared, input_schema: parameters }] };
  const send = () => (stream ? anthropic.messages.stream(request).finalMessage() : anthropic.messages.create(request));
  const { content } = await send();
  const result = { type: "tool_result", tool_use_id: content[0].id, content: double(content[0].input) };
  history.push({ role: "assistant", content }, { role: "user", content: [result] });
  return (await send()).content[0].text;
}

async function toolRunner(prompt, stream) {
  const tools = [betaZodTool({ ...declared, inputSchema: input, run: double })];
  const request = { model, max_tokens: 99, messages: [{ role: "user", content: prompt }], tools, stream };
  return (await new Anthropic().beta.messages.toolRunner(request).runUntilDone()).content[0].text;
}

const agentsAsked = (prompt) =>
  Object.entries({ chat, responses, aiSdk, agents, messages, toolRunner }).flatMap(([name, agent]) => [
    { name: `${name} plain`, run: () => agent(prompt, false) },
    { name: `${name} streamed`, run: () => agent(prompt, true) },
  ]);

export const AGENT_COUNT = 12;
export const SCRIPT = [
  reply.call("double", { n: 4 }),
  reply.from(({ messages }) => reply.text(`That is ${messages.at(-1).content}.`)),
];
const CHECKS = [
  check.calledTool("double", { n: 4 }, { times: 1 }),
  check.answer("That is 8."),
  check.that(
    "sees the whole history",
    ({ modelCalls }) =>
      modelCalls
        .at(-1)
        .messages.map(({ role }) => role)
        .join() === "user,assistant,tool",
  ),
];

/** Runs one scenario for each agent whose name matches. */
export function runAgents(shell, { script = SCRIPT, only = /./, prompt = "Double 4.", ...options } = {}) {
  const agents = agentsAsked(prompt).filter(({ name }) => only.test(name));
  return runInMemory(
    agents.map((agent) => ({ ...agent, mock: script, checks: CHECKS })),
    { shell, ...options },
  );
}
