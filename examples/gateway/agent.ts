import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const OPENING_HOURS: Record<string, string> = { saturday: "10:00 to 16:00", sunday: "closed" };

const hoursOn = tool({
  description: "The museum's opening hours on a day of the week.",
  inputSchema: z.object({ day: z.string() }),
  execute: ({ day }) => OPENING_HOURS[day.toLowerCase()] ?? "09:00 to 17:00",
});

export async function answer(prompt: string): Promise<string> {
  // A model that is given as a string goes to the Vercel AI Gateway.
  const { text } = await generateText({
    model: "anthropic/claude-sonnet-4.5",
    prompt,
    tools: { hours_on: hoursOn },
    stopWhen: stepCountIs(6),
  });
  return text;
}
