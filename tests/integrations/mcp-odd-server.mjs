// An MCP server on bare JSON-RPC, so that it can do what an SDK would prevent. Its arguments name its quirks.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const has = (quirk) => process.argv.includes(quirk);
const write = (frame) => console.log(JSON.stringify({ jsonrpc: "2.0", ...frame }));
const says = (text) => ({ content: [{ type: "text", text }] });
const never = () => new Promise(() => {});

if (has("stubborn")) {
  appendFileSync("pids.txt", `${process.pid}\n`);
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
}
if (has("crashes")) {
  console.error("DATABASE_URL is not set");
  process.exit(7);
}

let release;
const released = new Promise((resolve) => {
  release = resolve;
});

const tools = {
  async first(_args, progressToken) {
    await released;
    write({
      method: "notifications/progress",
      params: { progressToken, progress: 1, message: "first is nearly done" },
    });
    return says("first is done");
  },
  second() {
    setImmediate(release);
    return says("second is done");
  },
  async chatty() {
    console.log("a stray console.log");
    process.stderr.write(`the token is ${process.env.SHOP_TOKEN.slice(0, 9)}`);
    await sleep(50);
    process.stderr.write(`${process.env.SHOP_TOKEN.slice(9)}\n`);
    write({ method: "notifications/message", params: { level: "info", data: "working" } });
    write({ id: "are-you-there", method: "ping" });
    return says("said it all");
  },
  fails: () => ({ ...says("Out of stock."), isError: true }),
  refuses() {
    throw new Error("Not today.");
  },
  dies: () => process.exit(3),
  hangs: never,
  media: () => ({
    content: [
      { type: "text", text: "Here:" },
      { type: "audio", mimeType: "audio/wav", data: "AAAA" },
      { type: "resource", resource: { uri: "file:///a.bin", blob: "AAAAAAAA" } },
      { type: "resource", resource: { uri: "file:///a.txt", text: "inside" } },
    ],
  }),
  structured: ({ text }) => ({ content: text ? says(text).content : [], structuredContent: { count: 3 } }),
  env: ({ name }) => says(process.env[name] ?? "unset"),
  async asks() {
    const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}`, "content-type": "application/json" },
      body: JSON.stringify({ model: "any", messages: [{ role: "user", content: "Hello?" }] }),
    });
    return says((await response.json()).choices[0].message.content);
  },
};

const names = process.env.TOOL_NAMES ? JSON.parse(process.env.TOOL_NAMES) : Object.keys(tools);

function page(key, items, cursor = "0") {
  const end = Number(cursor) + 4;
  const more = has("endless") || end < items.length;
  return { [key]: items.slice(Number(cursor), end), ...(more && { nextCursor: String(end) }) };
}

const methods = {
  initialize: ({ protocolVersion }) =>
    has("silent")
      ? never()
      : {
          protocolVersion,
          capabilities: has("bare") ? {} : { tools: {}, resources: {}, prompts: {} },
          serverInfo: { name: "odd", version: "1" },
        },
  "tools/list": ({ cursor }) => {
    const listed = names.map((name) => ({ name, inputSchema: { type: "object" } }));
    return page("tools", has("reversed") ? listed.reverse() : listed, cursor);
  },
  "resources/list": ({ cursor }) => {
    const listed = names.map((name) => ({ name, uri: `odd://${name}` }));
    return page("resources", listed, cursor);
  },
  "prompts/list": ({ cursor }) => {
    const listed = names.map((name) => ({ name }));
    return page("prompts", listed, cursor);
  },
  "tools/call": ({ name, arguments: args, _meta }) =>
    process.env.TOOL_NAMES ? says(name) : tools[name](args, _meta?.progressToken),
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params = {} } = JSON.parse(line);
  if (id === undefined || !method) return;
  try {
    write({ id, result: await methods[method](params) });
  } catch (error) {
    write({ id, error: { code: -32603, message: error.message } });
  }
});
