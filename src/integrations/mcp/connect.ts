import type {
  CacheableRequestOptions,
  Client,
  Tool as ListedTool,
  Prompt,
  Resource,
  ResourceTemplateType,
} from "@modelcontextprotocol/client";
import { defineTool, type Lab, type Message, type Tool } from "../../library.ts";
import { blockText, resourceText, resultText } from "./content.ts";
import { type McpOptions, parseOptions } from "./options.ts";
import { Session } from "./session.ts";
import { legalNames } from "./tool-names.ts";

/** A connected MCP server. No method caches its answer, and each list includes all pages. */
export interface McpConnection {
  /** The server's tools, in the server's order, ready for `lab.loop`. A `prefix` avoids name clashes between servers. */
  tools(options?: { prefix?: string }): Promise<Tool[]>;
  resources(): Promise<Resource[]>;
  resourceTemplates(): Promise<ResourceTemplateType[]>;
  /** A resource's text, ready to go into a message. */
  readResource(uri: string): Promise<string>;
  prompts(): Promise<Prompt[]>;
  /** A prompt's messages, ready for `lab.loop`. MCP has only the roles `user` and `assistant`. */
  getPrompt(name: string, args?: Record<string, string>): Promise<Message[]>;
  /** The SDK's client, for the rest of the protocol. Its frames are traced too. */
  readonly client: Client;
  /** Closes the connection before the result ends, and stops the server if `connectMcp` started it. */
  close(): Promise<void>;
}

function toolOf(session: Session, listed: ListedTool, name: string): Tool {
  return defineTool({
    name,
    description: listed.description ?? listed.title ?? "",
    // Some providers refuse an object schema with no properties.
    input: { ...listed.inputSchema, properties: listed.inputSchema.properties ?? {} },
    async run(args) {
      const result = await session.request("tools/call", (options) =>
        session.client.callTool(
          { name: listed.name, arguments: args },
          // A server reports progress only to a request that has a listener.
          { ...options, toolDefinition: listed, onprogress: () => undefined, resetTimeoutOnProgress: true },
        ),
      );
      if (result.isError) throw new Error(resultText(result) || `The tool ${name} failed, and gave no reason.`);
      return resultText(result);
    },
  });
}

/** Connects to an MCP server for the length of this result, with every JSON-RPC frame in the trace. */
export async function connectMcp(lab: Lab, options: McpOptions): Promise<McpConnection> {
  if (typeof lab?.startSpan !== "function")
    throw new Error("connectMcp needs the scenario's lab first: call connectMcp(lab, options) in run or beforeEach.");
  const session = new Session(lab, parseOptions(options));
  await session.open();
  const { client } = session;
  const ask = <T>(method: string, send: (options: CacheableRequestOptions) => Promise<T>): Promise<T> =>
    lab.span(`mcp ${method}`, () => session.request(method, (limits) => send({ ...limits, cacheMode: "refresh" })));
  return {
    async tools({ prefix = "" } = {}) {
      const { tools } = await ask("tools/list", (limits) => client.listTools(undefined, limits));
      // Providers refuse a name that is declared twice, and pages can overlap.
      const byName = new Map(tools.map((tool) => [prefix + tool.name, tool]));
      const names = legalNames([...byName.keys()]);
      return [...byName].map(([name, tool]) => toolOf(session, tool, names.get(name) ?? name));
    },
    async resources() {
      return (await ask("resources/list", (limits) => client.listResources(undefined, limits))).resources;
    },
    async resourceTemplates() {
      const listed = await ask("resources/templates/list", (limits) => client.listResourceTemplates(undefined, limits));
      return listed.resourceTemplates;
    },
    async readResource(uri) {
      const { contents } = await ask("resources/read", (limits) => client.readResource({ uri }, limits));
      return contents.map(resourceText).join("\n");
    },
    async prompts() {
      return (await ask("prompts/list", (limits) => client.listPrompts(undefined, limits))).prompts;
    },
    async getPrompt(name, args) {
      const { messages } = await ask("prompts/get", (limits) => client.getPrompt({ name, arguments: args }, limits));
      return messages.map(({ role, content }) => ({ role, content: blockText(content) }));
    },
    client,
    close: () => session.close(),
  };
}
