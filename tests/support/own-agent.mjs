// An agent that knows nothing of agentlab. Tests import it, or copy it into a project.
import OpenAI from "openai";

const tools = [{ type: "function", function: { name: "double", parameters: { type: "object" } } }];

export async function agent(double = ({ n }) => n * 2, client = new OpenAI()) {
  const messages = [{ role: "user", content: "q" }];
  while (true) {
    const { message } = (await client.chat.completions.create({ model: "theirs", messages, tools })).choices[0];
    if (!message.tool_calls) return message.content;
    messages.push(message);
    for (const { id, function: f } of message.tool_calls) {
      const result = await double(JSON.parse(f.arguments));
      if (result === "pause") return "Waiting for approval.";
      messages.push({ role: "tool", tool_call_id: id, content: String(result) });
    }
  }
}
