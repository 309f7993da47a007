import OpenAI from "openai";
import { store } from "./store.ts";

const client = new OpenAI();

const SYSTEM =
  "You handle refunds. Look the order up, tell the customer the amount, and refund only after they have confirmed it.";
const MAX_STEPS = 6;

const orderTool = (name: string, description: string): OpenAI.ChatCompletionTool => ({
  type: "function",
  function: {
    name,
    description,
    parameters: { type: "object", properties: { orderId: { type: "string" } }, required: ["orderId"] },
  },
});
const tools = [orderTool("find_order", "An order's item and price."), orderTool("refund", "Refund an order in full.")];

function runTool(name: string, { orderId }: { orderId: string }): string {
  const order = store.orders.get(orderId);
  if (!order) return `There is no order ${orderId}.`;
  if (name === "find_order") return JSON.stringify(order);
  if (name !== "refund") return `There is no tool ${name}.`;
  store.refunds.push({ orderId, pounds: order.pounds });
  return `Refunded ${order.pounds} pounds.`;
}

/** Starts a conversation. The function that it returns takes what the customer says, and gives the reply. */
export function startChat(): (text: string, options?: { signal?: AbortSignal }) => Promise<string> {
  const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "system", content: SYSTEM }];
  return async (text, { signal } = {}) => {
    messages.push({ role: "user", content: text });
    for (let step = 0; step < MAX_STEPS; step++) {
      const { choices } = await client.chat.completions.create({ model: "gpt-4.1-mini", messages, tools }, { signal });
      const message = choices[0]?.message;
      if (!message) throw new Error("The model sent no message.");
      messages.push(message);
      if (!message.tool_calls?.length) return message.content ?? "";
      for (const call of message.tool_calls) {
        if (call.type !== "function") continue;
        const content = runTool(call.function.name, JSON.parse(call.function.arguments));
        messages.push({ role: "tool", tool_call_id: call.id, content });
      }
    }
    throw new Error(`No answer after ${MAX_STEPS} steps.`);
  };
}
