import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, ROOT } from "../support/project.ts";

const FOLDER = "chapters/ch23_mcp";

/** A project with a copy of the chapter, in one file of which some text is replaced. */
function altered(file, before, after) {
  const source = (name) => readFileSync(join(ROOT, FOLDER, name), "utf8");
  expect(source(file)).toContain(before);
  const files = readdirSync(join(ROOT, FOLDER)).map((name) => [`${FOLDER}/${name}`, source(name)]);
  return project(Object.fromEntries(files))
    .write({ [`${FOLDER}/${file}`]: source(file).replace(before, () => after) })
    .link("@modelcontextprotocol/server");
}

test("the shipped chapter passes under mock, in a project with nothing installed", async () => {
  const { results } = await project().run(["ch23", "--mode", "mock"]);
  expect(results.map(({ status }) => status)).toEqual(Array(5).fill("passed"));
});

test.each([
  {
    broken: "the client rewrites what it discovered",
    scenario: "tool_discovered_not_declared",
    edit: ["index.ts", "return tools;", "return tools.slice(0, 2);"],
    fails: "the model is offered exactly what the server first listed",
  },
  {
    broken: "the tool runs in the client",
    scenario: "tool_discovered_not_declared",
    edit: ["index.ts", "return tools;", 'return tools.map((tool) => ({ ...tool, run: () => "1.20 for milk" }));'],
    fails: "the price that the model reads came from the server",
  },
  {
    broken: "the resource is typed in",
    scenario: "resource_lands_without_a_round_trip",
    edit: ["index.ts", "await shop.readResource(uri)", '"Round every price to the nearest 5p."'],
    fails: "the first request already holds the text that the server sent",
  },
  {
    broken: "the resource is read but not sent",
    scenario: "resource_lands_without_a_round_trip",
    edit: ["index.ts", "content: `Reference", "content: `None`, unsent: `Reference"],
    fails: "the first request already holds the text that the server sent",
  },
  {
    broken: "a tool is called on the way",
    scenario: "resource_lands_without_a_round_trip",
    edit: ["index.ts", "const catalog", 'await shop.client.callTool({ name: "price_of" }); const catalog'],
    fails: "no tool runs, here or on the server",
  },
  {
    broken: "the prompt comes with tools",
    scenario: "prompt_seeds_the_conversation",
    edit: ["index.ts", "{ system, messages })", "{ system, messages, tools: await shop.tools() })"],
    fails: "no tool is offered to the model",
  },
  {
    broken: "the prompt is not what opens the conversation",
    scenario: "prompt_seeds_the_conversation",
    edit: ["index.ts", "{ system, messages })", '{ system, prompt: "Butter?" })'],
    fails: "the context is our system message, then the server's prompt",
  },
  {
    broken: "the server ignores the prompt's argument",
    scenario: "prompt_seeds_the_conversation",
    edit: ["server.ts", "args?.item", '"milk"'],
    fails: "the server filled in the item",
  },
  {
    broken: "the client offers every tool",
    scenario: "prompt_and_tool_are_two_separate_decisions",
    edit: ["index.ts", 'tool.name === "price_of"', "true"],
    fails: "of the tools listed, only price_of is offered",
  },
  {
    broken: "the server keeps its order",
    scenario: "dispatch_table_order_is_not_a_promise",
    edit: ["server.ts", "tools.push(...tools.splice(0, 1));", ""],
    fails: "the server sent the same tools twice, in different orders",
  },
  {
    broken: "the fingerprint ignores order",
    scenario: "dispatch_table_order_is_not_a_promise",
    edit: ["index.ts", "JSON.stringify(tools.map", "JSON.stringify(byName(tools).map"],
    fails: "the two listings would make different requests",
  },
  {
    broken: "the server dispatches by position",
    scenario: "dispatch_table_order_is_not_a_promise",
    edit: ["server.ts", "tools.find((each) => each.name === name)", "tools[0]"],
    fails: "the price that the model reads came from the server",
  },
])("$scenario fails when $broken", async ({ scenario, edit, fails }) => {
  const { named } = await altered(...edit).run(["--scenario", scenario]);
  expect(named[scenario].status).toBe("failed");
  expect(named[scenario].checks).toContainEqual(expect.objectContaining({ label: fails, status: "failed" }));
});
