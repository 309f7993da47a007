import OpenAI from "openai";
import { statusOf } from "./orders.ts";

const client = new OpenAI();
const MAX_STEPS = 4;

const tools: OpenAI.ChatCompletionTool[] = [
  {
    type: "function",
    function: {
      name: "order_status",
      description: "Where an order is now.",
      parameters: { type: "object", properties: { orderId: { type: "string" } }, required: ["orderId"] },
    },
  },
];

export async function answer(question: string): Promise<string> {
  const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "user", content: question }];
  for (let step = 0; step < MAX_STEPS; step++) {
    const { choices } = await client.chat.completions.create({ model: "gpt-4.1-mini", messages, tools });
    const message = choices[0]?.message;
    if (!message) throw new Error("The model sent no message.");
    if (!message.tool_calls?.length) return message.content ?? "";
    messages.push(message);
    for (const call of message.tool_calls) {
      if (call.type !== "function") continue;
      const content = await statusOf(JSON.parse(call.function.arguments).orderId).catch(String);
      messages.push({ role: "tool", tool_call_id: call.id, content });
    }
  }
  throw new Error(`No answer after ${MAX_STEPS} steps.`);
}
