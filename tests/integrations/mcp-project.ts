import { join } from "node:path";
import { withScenarios } from "../support/project.ts";

export const fixture = (name) => join(import.meta.dirname, name);

/**
 * A project whose scenarios may use `connectMcp`, `odd(lab, quirks, options)` for the odd server, and
 * `call(lab, mcp, name, args)`, which logs the result of one tool call as JSON.
 */
export function mcpProject(scenarios) {
  const top = `import { connectMcp } from "agentlab/mcp";
const ODD = ${JSON.stringify(fixture("mcp-odd-server.mjs"))};
const odd = (lab, quirks = [], options = {}) => connectMcp(lab, { command: process.execPath, args: [ODD, ...quirks], ...options });
const keep = (value) => log(JSON.stringify(value));
const call = async (lab, mcp, name, args = {}) =>
  keep((await lab.callTool({ id: name, name, arguments: JSON.stringify(args) }, await mcp.tools())).content);`;
  return withScenarios(scenarios, { top });
}

/** A scenario with no model calls, whose `run` has this body. */
export const doing = (name, body, fields = "") => `{ name: "${name}", mock: [], ${fields} async run(lab) { ${body} } }`;

/** The values that scenarios passed to `keep`. */
export const kept = (project) => project.logged().map((line) => JSON.parse(line));

export const pidsOf = (project) => project.read("pids.txt").trim().split("\n").map(Number);

/** What `agentlab show` prints below the first span whose line starts with `head`. */
export async function shownUnder(project, head) {
  const lines = (await project.agentlab(["show", "c"])).stdout.split("\n");
  const at = lines.findIndex((line) => line.replace(/^\W+/, "").startsWith(head));
  if (at < 0) throw new Error(`No line starts with "${head}" in:\n${lines.join("\n")}`);
  const depth = (line) => line.search(/\S/);
  const end = lines.findIndex((line, index) => index > at && depth(line) <= depth(lines[at]));
  return lines.slice(at + 1, end).join("\n");
}
