import { Agent, run, tool } from "@openai/agents";
import { z } from "zod";

const model = "gpt-4.1-mini";

const balance = tool({
  name: "balance",
  description: "What an account owes, in pounds.",
  parameters: z.object({ account: z.string() }),
  execute: ({ account }) => (account === "B42" ? "18.50" : `There is no account ${account}.`),
});

const billing = new Agent({
  name: "billing",
  model,
  instructions: "You answer questions about bills. Look up every amount.",
  handoffDescription: "Answers questions about bills and payments.",
  tools: [balance],
});

const reception = Agent.create({
  name: "reception",
  model,
  instructions: "Hand questions about bills to billing, and answer the rest yourself. The office opens at 9.",
  handoffs: [billing],
});

export async function answer(question: string): Promise<{ text: string | undefined; by: string | undefined }> {
  const result = await run(reception, question);
  return { text: result.finalOutput, by: result.lastAgent?.name };
}
