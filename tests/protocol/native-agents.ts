// One agent on each client of the dialects that keep the model outside the body. `double` is its only tool.
import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { BedrockRuntimeClient, ConverseCommand, ConverseStreamCommand } from "@aws-sdk/client-bedrock-runtime";
import { GoogleGenAI } from "@google/genai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
export const credentials = { accessKeyId: "AKIAMADEUP", secretAccessKey: "made-up-made-up" };

const onGenai = (options) => async (stream) => {
  const tools = [{ functionDeclarations: [{ name: "double", parameters: schema }] }];
  const chat = new GoogleGenAI(options).chats.create({ model: "gemini-3-flash", config: { tools } });
  for (let message = "Double 4 and 5."; ; ) {
    const parts = [];
    for await (const chunk of stream
      ? await chat.sendMessageStream({ message })
      : [await chat.sendMessage({ message })])
      parts.push(...chunk.candidates[0].content.parts);
    const calls = parts.flatMap((part) => part.functionCall ?? []);
    if (calls.length === 0) return parts.map((part) => (part.thought ? "" : part.text)).join("");
    message = calls.map(({ name, args }) => ({ functionResponse: { name, response: { output: args.n * 2 } } }));
  }
};

async function converseStream(client, input) {
  const blocks = [];
  for await (const { contentBlockStart: start, contentBlockDelta: more } of (
    await client.send(new ConverseStreamCommand(input))
  ).stream) {
    if (start) blocks[start.contentBlockIndex] = { use: start.start.toolUse, text: "" };
    if (!more || more.delta.reasoningContent) continue;
    blocks[more.contentBlockIndex] ??= { text: "" };
    blocks[more.contentBlockIndex].text += more.delta.text ?? more.delta.toolUse.input;
  }
  return blocks
    .filter(Boolean)
    .map(({ use, text }) => (use ? { toolUse: { ...use, input: JSON.parse(text) } } : { text }));
}

export const onBedrock = (options) => async (stream) => {
  const client = new BedrockRuntimeClient({ region: "us-east-1", credentials, ...options });
  const messages = [{ role: "user", content: [{ text: "Double 4 and 5." }] }];
  const input = {
    modelId: "us.amazon.nova-pro-v1:0",
    messages,
    toolConfig: { tools: [{ toolSpec: { name: "double", inputSchema: { json: schema } } }] },
  };
  for (;;) {
    const content = stream
      ? await converseStream(client, input)
      : (await client.send(new ConverseCommand(input))).output.message.content;
    const uses = content.flatMap((block) => block.toolUse ?? []);
    if (uses.length === 0) return content.map((block) => block.text ?? "").join("");
    const results = uses.map(({ toolUseId, input: { n } }) => ({
      toolResult: { toolUseId, content: [{ text: String(n * 2) }] },
    }));
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
};

export const onAiSdk =
  (model, execute = ({ n }) => n * 2) =>
  async (stream) => {
    const double = tool({ inputSchema: z.object({ n: z.number() }), execute });
    const options = {
      model: model(),
      prompt: "Double 4 and 5.",
      tools: { double },
      stopWhen: stepCountIs(5),
      maxRetries: 0,
    };
    return stream ? streamText(options).text : (await generateText(options)).text;
  };

export const AI_SDK_MODELS = {
  "ai, through the gateway": () => "anthropic/claude-sonnet-4.5",
  "@ai-sdk/google": () => createGoogleGenerativeAI()("gemini-3-flash"),
  "@ai-sdk/amazon-bedrock": () => createAmazonBedrock({ region: "us-east-1" })("us.amazon.nova-pro-v1:0"),
};

export const AGENTS = {
  "@google/genai": onGenai({}),
  "@google/genai on Vertex": onGenai({ vertexai: true, project: "shop", location: "europe-west4" }),
  "@aws-sdk/client-bedrock-runtime": onBedrock({}),
  ...Object.fromEntries(Object.entries(AI_SDK_MODELS).map(([name, model]) => [name, onAiSdk(model)])),
};
