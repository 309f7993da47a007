import { tool } from "@langchain/core/tools";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { z } from "zod";

const nextTrain = tool(({ to }) => (to === "York" ? "14:05 from platform 3" : `No train goes to ${to}.`), {
  name: "next_train",
  description: "The time and platform of the next train to a town.",
  schema: z.object({ to: z.string() }),
});

const model = new ChatOpenAI({ model: "gpt-4.1-mini" }).bindTools([nextTrain]);

const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
  .addNode("tools", new ToolNode([nextTrain]))
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition)
  .addEdge("tools", "model")
  .compile();

export async function answer(question: string): Promise<string> {
  const { messages } = await graph.invoke({ messages: [{ role: "user", content: question }] });
  return messages.at(-1)?.text ?? "";
}
