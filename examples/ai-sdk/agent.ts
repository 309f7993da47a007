import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const CELSIUS = new Map([
  ["Oslo", 4],
  ["Lisbon", 19],
]);

const settings = {
  model: openai("gpt-4.1-mini"),
  system: "Answer questions about the weather in one sentence. Look up every temperature.",
  tools: {
    temperature: tool({
      description: "The temperature in a city now, in degrees Celsius.",
      inputSchema: z.object({ city: z.string() }),
      execute: ({ city }) => CELSIUS.get(city) ?? `There is no station in ${city}.`,
    }),
  },
  stopWhen: stepCountIs(5),
};

export async function answer(prompt: string): Promise<string> {
  return (await generateText({ ...settings, prompt })).text;
}

export function streamAnswer(prompt: string): AsyncIterable<string> {
  return streamText({ ...settings, prompt }).textStream;
}
