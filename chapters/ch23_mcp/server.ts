// The shop's MCP server, which the chapter starts as a process of its own.
import { INVALID_PARAMS, ProtocolError, Server, type Tool } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

const takes = (field: string): Tool["inputSchema"] => ({
  type: "object",
  properties: { [field]: { type: "string" } },
  required: [field],
});

const tools: (Tool & { run(args: Record<string, unknown>): string })[] = [
  {
    name: "price_of",
    description: "The current shelf price of an item, in pounds.",
    inputSchema: takes("item"),
    run: ({ item }) => `1.20 for ${item}`,
  },
  {
    name: "stock_of",
    description: "How many units of an item are on the shelf.",
    inputSchema: takes("item"),
    run: ({ item }) => `12 units of ${item}`,
  },
  {
    name: "hours_of",
    description: "The store's opening hours on a given day.",
    inputSchema: takes("day"),
    run: ({ day }) => `08:00 to 20:00 on ${day}`,
  },
];

const policy = {
  uri: "file:///pricing/policy.md",
  name: "pricing-policy",
  description: "This quarter's pricing policy",
  mimeType: "text/markdown",
};

const priceCheck = {
  name: "price-check",
  description: "Ask the current price of a named item",
  arguments: [{ name: "item", description: "the item to price", required: true }],
};

function refuse(reason: string): never {
  throw new ProtocolError(INVALID_PARAMS, reason);
}

const server = new Server(
  { name: "shop", version: "1.0.0" },
  { capabilities: { tools: {}, resources: {}, prompts: {} } },
);

server.setRequestHandler("tools/list", () => {
  const listed = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  // Each listing starts one tool later, as if the table had been rebuilt in between.
  tools.push(...tools.splice(0, 1));
  return { tools: listed };
});

server.setRequestHandler("tools/call", ({ params: { name, arguments: args = {} } }) => {
  const tool = tools.find((each) => each.name === name) ?? refuse(`There is no tool named ${name}.`);
  const missing = tool.inputSchema.required?.find((field) => typeof args[field] !== "string");
  if (missing) return { isError: true, content: [{ type: "text", text: `Give ${missing} as a string.` }] };
  return { content: [{ type: "text", text: tool.run(args) }] };
});

server.setRequestHandler("resources/list", () => ({ resources: [policy] }));

server.setRequestHandler("resources/read", ({ params: { uri } }) => {
  if (uri !== policy.uri) refuse(`There is no resource at ${uri}.`);
  return { contents: [{ uri, mimeType: policy.mimeType, text: "Round every price to the nearest 5p." }] };
});

server.setRequestHandler("prompts/list", () => ({ prompts: [priceCheck] }));

server.setRequestHandler("prompts/get", ({ params: { name, arguments: args } }) => {
  if (name !== priceCheck.name) refuse(`There is no prompt named ${name}.`);
  const item = args?.item ?? refuse("Give the item to price.");
  return { messages: [{ role: "user", content: { type: "text", text: `What does ${item} cost right now?` } }] };
});

await server.connect(new StdioServerTransport());
