// The source of the agent that agentlab and vitest both run, and of the replies that each gives it.

import { SYSTEM_PROMPT } from "./realistic.ts";

export interface AgentSize {
  prompt: string;
  /** The tools that the agent declares besides the one that the model calls. */
  otherTools: number;
  /** How often the model calls that tool before it answers. */
  calls: number;
  /** Text that is added to each of the tool's results. */
  padding: string;
}

export const SMALL: AgentSize = { prompt: "Answer briefly.", otherTools: 0, calls: 1, padding: "" };
export const LARGE: AgentSize = { prompt: SYSTEM_PROMPT, otherTools: 14, calls: 7, padding: " In stock.".repeat(100) };

export const agentOf = ({ prompt, otherTools, padding }: AgentSize): string => `import OpenAI from "openai";
const parameters = { type: "object", properties: { item: { type: "string" } }, required: ["item"] };
const declare = (name, description) => ({ type: "function", function: { name, description, parameters } });
const others = Array.from({ length: ${otherTools} }, (_, n) => declare("other_" + n, ("Reads list " + n + " for an item. ").repeat(10)));
const tools = [declare("price_of", "A price."), ...others];
const client = new OpenAI({ apiKey: "none" });
export async function converse(n) {
  const messages = [{ role: "system", content: ${JSON.stringify(prompt)} }, { role: "user", content: "How much is item " + n + "?" }];
  while (true) {
    const { message } = (await client.chat.completions.create({ model: "mock", messages, tools })).choices[0];
    messages.push(message);
    if (!message.tool_calls) return messages;
    for (const { id, function: f } of message.tool_calls) {
      messages.push({ role: "tool", tool_call_id: id, content: "1.20 for " + JSON.parse(f.arguments).item + ${JSON.stringify(padding)} });
    }
  }
}`;

/** A list of source code, with one expression for each call. */
const eachCall = (calls: number, expressionAt: (at: number) => string): string =>
  Array.from({ length: calls }, (_, at) => expressionAt(at)).join(", ");

export const scenariosOf = (
  count: number,
  { calls }: AgentSize,
): string => `Array.from({ length: ${count} }, (_, n: number) => ({
  name: "case " + n,
  mock: [${eachCall(calls, (at) => `reply.call("price_of", { item: "item " + (n + ${at}) })`)}, reply.text("It is 1.20.")],
  run: async () => (await converse(n)).at(-1).content,
  checks: [check.calledTool("price_of"), check.answer(/1\\.20/)],
}))`;

/** What takes the place of agentlab's mock for the other contenders. */
export const scriptOf = ({ calls }: AgentSize): string => `const script = [];
globalThis.fetch = async () => Response.json({ id: "r", choices: [{ index: 0, message: script.shift(), finish_reason: "stop" }] });
function ask(id, item) {
  const call = { id, type: "function", function: { name: "price_of", arguments: JSON.stringify({ item }) } };
  return { role: "assistant", content: null, tool_calls: [call] };
}
export function scriptCase(n) {
  script.push(${eachCall(calls, (at) => `ask("c${at}", "item " + (n + ${at}))`)}, { role: "assistant", content: "It is 1.20." });
}`;
