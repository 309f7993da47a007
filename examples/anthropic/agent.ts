import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic();

const MAX_STEPS = 6;
const COPIES = new Map([
  ["Middlemarch", 2],
  ["Persuasion", 0],
]);

const tools: Anthropic.Tool[] = [
  {
    name: "copies_on_shelf",
    description: "How many copies of a book are on the shelf.",
    input_schema: { type: "object", properties: { title: { type: "string" } }, required: ["title"] },
  },
];

function runTool({ id, name, input }: Anthropic.ToolUseBlock): Anthropic.ToolResultBlockParam {
  const result = { type: "tool_result", tool_use_id: id } as const;
  if (name !== "copies_on_shelf") return { ...result, is_error: true, content: `There is no tool ${name}.` };
  const copies = COPIES.get(Object(input).title);
  if (copies === undefined) return { ...result, is_error: true, content: "The catalogue has no such title." };
  return { ...result, content: String(copies) };
}

export async function answer(question: string): Promise<string> {
  const messages: Anthropic.MessageParam[] = [{ role: "user", content: question }];
  for (let step = 0; step < MAX_STEPS; step++) {
    const { content } = await client.messages
      .stream({ model: "claude-haiku-4-5", max_tokens: 500, system: "You are a librarian.", tools, messages })
      .finalMessage();
    const calls = content.filter((block) => block.type === "tool_use");
    if (calls.length === 0) return content.map((block) => (block.type === "text" ? block.text : "")).join("");
    messages.push({ role: "assistant", content }, { role: "user", content: calls.map(runTool) });
  }
  throw new Error(`No answer after ${MAX_STEPS} steps.`);
}
