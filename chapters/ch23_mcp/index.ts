import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { check, defineChapter, type Lab, nodeArgs, reply, type Tool } from "agentlab";
import { connectMcp, type McpConnection } from "agentlab/mcp";
import { listings, promptMessages, resourceTexts, toolTexts } from "./frames.ts";

const system = "You answer briefly and plainly. Use the tools you are given.";

// The server needs this package. Asking for it here makes a missing one skip the chapter, not fail its scenarios.
import.meta.resolve("@modelcontextprotocol/server");
const SERVER = nodeArgs(new URL("server.ts", import.meta.url));

/** Starts the shop's server as a process of its own. It ends with the result. */
const openShop = (lab: Lab): Promise<McpConnection> =>
  connectMcp(lab, { name: "shop", command: process.execPath, args: SERVER });

async function discoverTools(lab: Lab, shop: McpConnection): Promise<Tool[]> {
  const tools = await shop.tools();
  lab.note("tools/list", { catalog: tools.map((tool) => tool.declaration.function) });
  return tools;
}

const namesOf = (tools: { name: string }[]): string[] => tools.map((tool) => tool.name);

const byName = <T extends { name: string }>(tools: T[]): T[] => tools.toSorted((a, b) => a.name.localeCompare(b.name));

/** A digest of the declarations, as they would go into a request. */
const fingerprint = (tools: Tool[]): string =>
  createHash("sha256")
    .update(JSON.stringify(tools.map((tool) => tool.declaration)))
    .digest("hex")
    .slice(0, 12);

const declaresTheFirstListing = check.that("the model is offered exactly what the server first listed", (evidence) => {
  const declared = evidence.modelCalls[0]?.tools.map((tool) => tool.function) ?? [];
  return declared.length > 0 && isDeepStrictEqual(declared, listings(evidence)[0]);
});

const priceComesFromTheServer = check.that("the price that the model reads came from the server", (evidence) => {
  const read = evidence.modelCalls.at(-1)?.messages.filter(({ role }) => role === "tool") ?? [];
  return toolTexts(evidence).some((text) => text.includes("1.20") && read.some(({ content }) => content === text));
});

const startsFromThePrompt = check.that("the context is our system message, then the server's prompt", (evidence) => {
  const seed = promptMessages(evidence);
  const opening = [{ role: "system", content: system }, ...seed];
  return seed.length > 0 && isDeepStrictEqual(evidence.modelCalls[0]?.messages, opening);
});

const noToolsAreOffered = check.that("no tool is offered to the model", ({ modelCalls }) =>
  modelCalls.every(({ tools }) => tools.length === 0),
);

export default defineChapter({
  title: "The Model Context Protocol",
  about:
    "An MCP server offers tools, resources and prompts, and the client decides which of them reach the model. The " +
    "model never speaks MCP: it sees the usual declarations and messages. Each scenario starts a real server " +
    "process, and every JSON-RPC frame is in the trace.",
  scenarios: [
    {
      name: "tool_discovered_not_declared",
      claim: "The agent defines no tool: it declares what the server lists, and the server runs the call.",
      mock: [reply.call("price_of", { item: "milk" }), reply.text("Milk is 1.20.")],
      async run(lab) {
        const tools = await discoverTools(lab, await openShop(lab));
        return lab.loop({ system, prompt: "How much is milk?", tools });
      },
      checks: [declaresTheFirstListing, check.calledTool("price_of"), priceComesFromTheServer, check.answer("1.20")],
    },
    {
      name: "resource_lands_without_a_round_trip",
      claim: "The client reads a resource into the first request, so the model has it without asking for a tool.",
      mock: [reply.text("Milk should be rounded to the nearest 5p.")],
      async run(lab) {
        const shop = await openShop(lab);
        const catalog = await shop.resources();
        lab.note("resources/list", { catalog });
        const uri = catalog.find(({ name }) => name === "pricing-policy")?.uri;
        if (!uri) throw new Error("The server lists no pricing-policy.");
        const content = await shop.readResource(uri);
        lab.note("resources/read", { uri, content });
        return lab.loop({
          system,
          messages: [{ role: "user", content: `Reference document:\n${content}` }],
          prompt: "How much should milk cost, rounded per the policy?",
        });
      },
      checks: [
        check.that("the first request already holds the text that the server sent", (evidence) => {
          const [text] = resourceTexts(evidence);
          const first = evidence.modelCalls[0]?.messages ?? [];
          return !!text && first.some(({ role, content }) => role === "user" && String(content).includes(text));
        }),
        noToolsAreOffered,
        check.that("no tool runs, here or on the server", (evidence) => {
          const ran = evidence.toolCalls.filter(({ outcome }) => outcome !== "refused");
          return ran.length === 0 && toolTexts(evidence).length === 0;
        }),
      ],
    },
    {
      name: "prompt_seeds_the_conversation",
      claim:
        "A server's prompt becomes the opening message and brings no tools, so the model cannot look the price up. " +
        "MCP prompts have no system role: the client adds that message.",
      mock: [reply.text("Butter is 1.20.")],
      async run(lab) {
        const shop = await openShop(lab);
        lab.note("prompts/list", { catalog: await shop.prompts() });
        const [name, args] = ["price-check", { item: "butter" }];
        const messages = await shop.getPrompt(name, args);
        lab.note("prompts/get", { name, arguments: args, messages });
        return lab.loop({ system, messages });
      },
      checks: [
        startsFromThePrompt,
        check.that("the server filled in the item", (evidence) =>
          promptMessages(evidence).some(({ content }) => content.includes("butter")),
        ),
        noToolsAreOffered,
      ],
    },
    {
      name: "prompt_and_tool_are_two_separate_decisions",
      claim: "The same prompt gets a real price once the client also lists the tools, and chooses one to offer.",
      mock: [reply.call("price_of", { item: "butter" }), reply.text("Butter is 1.20.")],
      async run(lab) {
        const shop = await openShop(lab);
        const name = "price-check";
        const messages = await shop.getPrompt(name, { item: "butter" });
        lab.note("prompts/get", { name, messages });
        const tools = await discoverTools(lab, shop);
        return lab.loop({ system, messages, tools: tools.filter((tool) => tool.name === "price_of") });
      },
      checks: [
        startsFromThePrompt,
        check.that("of the tools listed, only price_of is offered", (evidence) => {
          const [listed = []] = listings(evidence);
          const chosen = listed.filter(({ name }) => name === "price_of");
          const declared = evidence.modelCalls[0]?.tools.map((tool) => tool.function);
          return listed.length > 1 && isDeepStrictEqual(declared, chosen);
        }),
        check.calledTool("price_of"),
        priceComesFromTheServer,
        check.answer("1.20"),
      ],
    },
    {
      name: "dispatch_table_order_is_not_a_promise",
      claim:
        "This server lists the same tools in another order each time. Dispatch by name still works, but the " +
        "request's bytes change, and a prompt cache is keyed on those.",
      mock: [reply.call("price_of", { item: "milk" }), reply.text("Milk is 1.20.")],
      async run(lab) {
        const shop = await openShop(lab);
        const first = await shop.tools();
        const second = await shop.tools();
        lab.note("discovered_twice", {
          first_order: namesOf(first),
          second_order: namesOf(second),
          same_content: fingerprint(byName(first)) === fingerprint(byName(second)),
          same_order: isDeepStrictEqual(namesOf(first), namesOf(second)),
          fingerprint_first: fingerprint(first),
          fingerprint_second: fingerprint(second),
        });
        lab.check("the two listings would make different requests", fingerprint(first) !== fingerprint(second));
        return lab.loop({ system, prompt: "How much is milk?", tools: first });
      },
      checks: [
        check.that("the server sent the same tools twice, in different orders", (evidence) => {
          const [first = [], second = []] = listings(evidence);
          return isDeepStrictEqual(byName(first), byName(second)) && !isDeepStrictEqual(first, second);
        }),
        declaresTheFirstListing,
        check.calledTool("price_of"),
        priceComesFromTheServer,
        check.answer("1.20"),
      ],
    },
  ],
});
