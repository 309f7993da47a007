// A project that tests its own agent in vitest.
import { join } from "node:path";
import { execute, project, ROOT } from "../support/project.ts";

// The agent comes first, so its client is made before anything of agentlab's is imported.
export const IMPORTS = `import { answer } from "./agent.js";
import { check, reply } from "agentlab";
import { runScenario } from "agentlab/test";
const doubling = (name, n = 4) => ({
  name,
  mock: [reply.call("double", { n }), reply.from(({ messages }) => reply.text("It is " + messages.at(-1).content + "."))],
  run: () => answer(n),
  checks: [check.answer("It is " + n * 2)],
});`;

const AGENT = `import OpenAI from "openai";
const client = new OpenAI({ dangerouslyAllowBrowser: true });
const tools = [{ type: "function", function: { name: "double", parameters: { type: "object" } } }];
export async function answer(n) {
  const messages = [{ role: "user", content: "Double " + n }];
  const next = async () => (await client.chat.completions.create({ model: "m", messages, tools })).choices[0].message;
  const asked = await next();
  const [{ id, function: { arguments: args } }] = asked.tool_calls;
  messages.push(asked, { role: "tool", tool_call_id: id, content: String(JSON.parse(args).n * 2) });
  return (await next()).content;
}`;

export const testFile = (tests) => `import { describe, expect, test, vi } from "vitest";\n${IMPORTS}\n${tests}`;

export const suite = (tests, options = {}) =>
  project({
    "package.json": '{ "type": "module" }',
    "vitest.config.js": `import { agentlab } from "agentlab/vitest"; export default { plugins: [agentlab(${JSON.stringify(options)})] };`,
    "agent.js": AGENT,
    "sums.test.js": testFile(tests),
  }).link("agentlab", "vitest", "openai");

export const vitest = (p, args = [], env = {}) =>
  execute(process.execPath, [join(ROOT, "node_modules/vitest/vitest.mjs"), "--maxWorkers=1", ...args], {
    cwd: p.dir,
    env: { NO_COLOR: "1", ...env },
  });
