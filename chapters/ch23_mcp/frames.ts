// The checks read the JSON-RPC frames in the trace, so they judge what the server really said.
import { type Evidence, z } from "agentlab";

const frame = z.object({ id: z.number().optional(), method: z.string().optional(), result: z.unknown().optional() });

const framesOf = ({ notes }: Evidence, name: string): z.infer<typeof frame>[] =>
  notes.filter((note) => note.name === name).map((note) => frame.parse(note.data));

/** The server's results for the requests with this method, in order. */
function resultsOf(evidence: Evidence, method: string): unknown[] {
  const ids = framesOf(evidence, "mcp sent").flatMap((sent) => (sent.method === method ? [sent.id] : []));
  return framesOf(evidence, "mcp received").flatMap(({ id, result }) => (result && ids.includes(id) ? [result] : []));
}

const text = z.object({ text: z.string() });
const toolList = z.object({
  tools: z.array(z.object({ name: z.string(), description: z.string(), inputSchema: z.unknown() })),
});
const toolResult = z.object({ content: z.array(text) });
const resource = z.object({ contents: z.array(text) });
const prompt = z.object({ messages: z.array(z.object({ role: z.string(), content: text })) });

/** Each listing, in the shape in which tools are declared to a model. */
export const listings = (evidence: Evidence): { name: string; description: string; parameters: unknown }[][] =>
  resultsOf(evidence, "tools/list").map((result) =>
    toolList.parse(result).tools.map(({ inputSchema, ...tool }) => ({ ...tool, parameters: inputSchema })),
  );

export const toolTexts = (evidence: Evidence): string[] =>
  resultsOf(evidence, "tools/call").flatMap((result) => toolResult.parse(result).content.map((block) => block.text));

export const resourceTexts = (evidence: Evidence): string[] =>
  resultsOf(evidence, "resources/read").flatMap((result) => resource.parse(result).contents.map((part) => part.text));

export const promptMessages = (evidence: Evidence): { role: string; content: string }[] =>
  resultsOf(evidence, "prompts/get").flatMap((result) =>
    prompt.parse(result).messages.map(({ role, content }) => ({ role, content: content.text })),
  );
