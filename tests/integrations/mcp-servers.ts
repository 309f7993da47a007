import { join } from "node:path";
import { connectMcp } from "agentlab/mcp";
import { beforeEach } from "vitest";
import { shown } from "../support/in-process.ts";

export const fixture = (name) => join(import.meta.dirname, name);

/** Connects to the odd server. */
export const odd = (lab, quirks = [], options = {}) =>
  connectMcp(lab, { command: process.execPath, args: [fixture("mcp-odd-server.mjs"), ...quirks], ...options });

/** The values that the running test has passed to `keep`. */
export const kept = [];
beforeEach(() => {
  kept.length = 0;
});

export const keep = (value) => kept.push(value);

/** Keeps the result of one tool call. */
export const call = async (lab, mcp, name, args = {}) =>
  keep((await lab.callTool({ id: name, name, arguments: JSON.stringify(args) }, await mcp.tools())).content);

/** What `agentlab show` prints below the first span whose line starts with `head`. */
export function shownUnder(project, head) {
  const lines = shown(project).split("\n");
  const at = lines.findIndex((line) => line.replace(/^\W+/, "").startsWith(head));
  if (at < 0) throw new Error(`No line starts with "${head}" in:\n${lines.join("\n")}`);
  const depth = (line) => line.search(/\S/);
  const end = lines.findIndex((line, index) => index > at && depth(line) <= depth(lines[at]));
  return lines.slice(at + 1, end).join("\n");
}
