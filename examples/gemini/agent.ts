import { GoogleGenAI, type PartListUnion } from "@google/genai";

const MAX_STEPS = 6;
const TIDES: Record<string, string> = { whitby: "06:40", dover: "11:15" };

// The client tries a failed call again only if it is told to.
const client = new GoogleGenAI({ httpOptions: { retryOptions: { attempts: 3 } } });

const highTide = {
  name: "high_tide",
  description: "The time of the next high tide at a harbour.",
  parametersJsonSchema: { type: "object", properties: { harbour: { type: "string" } }, required: ["harbour"] },
};

export async function answer(question: string): Promise<string> {
  const chat = client.chats.create({
    model: "gemini-3-flash",
    config: { tools: [{ functionDeclarations: [highTide] }] },
  });
  let message: PartListUnion = question;
  for (let step = 0; step < MAX_STEPS; step++) {
    const response = await chat.sendMessage({ message });
    if (!response.functionCalls) return response.text ?? "";
    message = response.functionCalls.map(({ id, name, args }) => {
      const time = TIDES[String(args?.harbour).toLowerCase()];
      return { functionResponse: { id, name, response: time ? { output: time } : { error: "No such harbour." } } };
    });
  }
  throw new Error(`No answer after ${MAX_STEPS} steps.`);
}
