// A server that refuses `initialize`, as one that speaks only the 2026 protocol does.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

export function build() {
  const server = new McpServer({ name: "modern", version: "1" });
  server.registerTool("hello", { description: "Greets." }, () => ({ content: [{ type: "text", text: "Hello." }] }));
  return server;
}

if (process.argv.includes("stdio")) serveStdio(build, { legacy: "reject" });
