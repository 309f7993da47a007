import { BedrockRuntimeClient, ConverseCommand, type Message, type Tool } from "@aws-sdk/client-bedrock-runtime";

const MAX_STEPS = 6;
const PLATFORMS: Record<string, number> = { york: 4, leeds: 9 };

const client = new BedrockRuntimeClient({ region: "us-east-1" });

const platformFor: Tool = {
  toolSpec: {
    name: "platform_for",
    description: "The platform of the next train to a town.",
    inputSchema: { json: { type: "object", properties: { town: { type: "string" } }, required: ["town"] } },
  },
};

export async function answer(question: string): Promise<string> {
  const messages: Message[] = [{ role: "user", content: [{ text: question }] }];
  for (let step = 0; step < MAX_STEPS; step++) {
    const command = new ConverseCommand({
      modelId: "us.amazon.nova-pro-v1:0",
      messages,
      toolConfig: { tools: [platformFor] },
    });
    const content = (await client.send(command)).output?.message?.content ?? [];
    const uses = content.flatMap((block) => block.toolUse ?? []);
    if (uses.length === 0) return content.map((block) => block.text ?? "").join("");
    const results = uses.map(({ toolUseId, input }) => {
      const platform = PLATFORMS[String(Object(input).town).toLowerCase()] ?? null;
      return { toolResult: { toolUseId, content: [{ json: { platform } }] } };
    });
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
  throw new Error(`No answer after ${MAX_STEPS} steps.`);
}
