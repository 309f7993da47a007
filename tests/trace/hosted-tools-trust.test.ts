import { check, reply } from "agentlab";
import { expect, test } from "vitest";
import { post, user } from "../scenario/own-agent.ts";
import { runInMemory } from "../support/in-process.ts";

async function judged(path, request, answer, checks) {
  const run = ({ model }) => post(model.baseURL + path, { model: "m", ...request });
  const { named } = await runInMemory({ name: "s", mock: [reply.raw(answer)], run, checks });
  return named.s.checks.map(({ status }) => status);
}

const CHECKS = [
  check.neverCalled("refund", { undeclared: true }),
  check.calledTool("refund", { pounds: 5 }),
  check.calledTool("cancel"),
  check.neverCalled("cancel"),
];

test("the tools that a Responses provider ran are calls", async () => {
  const tools = [{ type: "web_search_preview" }, { type: "mcp", server_label: "shop", server_url: "https://a.test" }];
  const output = [
    { type: "web_search_call", id: "ws_1", status: "completed", action: { type: "search", query: "refunds" } },
    { type: "mcp_call", id: "mcp_1", name: "refund", arguments: '{"pounds":5}', output: "ok", error: null },
    { type: "mcp_call", id: "mcp_2", name: "cancel", arguments: "{}", output: null, error: "No such order." },
  ];
  const checks = [check.neverCalled("web_search_preview"), ...CHECKS];
  const statuses = await judged("/responses", { input: "Hi", tools }, { id: "r", status: "completed", output }, checks);
  expect(statuses).toEqual(["failed", "failed", "passed", "failed", "failed"]);
});

test("the tools that a Messages provider ran are calls", async () => {
  const request = { max_tokens: 9, messages: user("Hi"), tools: [{ type: "web_search_20250305", name: "web_search" }] };
  const content = [
    { type: "server_tool_use", id: "a", name: "web_search", input: { query: "refunds" } },
    { type: "web_search_tool_result", tool_use_id: "a", content: [] },
    { type: "mcp_tool_use", id: "b", name: "refund", input: { pounds: 5 } },
    { type: "mcp_tool_result", tool_use_id: "b", is_error: false, content: [{ type: "text", text: "ok" }] },
    { type: "mcp_tool_use", id: "c", name: "cancel", input: {} },
    { type: "mcp_tool_result", tool_use_id: "c", is_error: true, content: "No such order." },
  ];
  const checks = [check.neverCalled("web_search"), ...CHECKS];
  const statuses = await judged("/messages", request, { content, stop_reason: "end_turn" }, checks);
  expect(statuses).toEqual(["failed", "failed", "passed", "failed", "failed"]);
});
