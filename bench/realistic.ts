// An agent of the size that people really have, for the benchmark and the browser tests. Its live model is scripted.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";

type Call = [tool: string, args: Record<string, unknown>];

const TOPICS = ["refunds", "late parcels", "damaged goods", "gift cards", "invoices", "warranties", "recalls", "fraud"];

const rule = (n: number): string => `## Rule ${n + 1}: ${TOPICS[n % TOPICS.length]}
When a customer asks about ${TOPICS[n % TOPICS.length]}, first confirm who they are, then look up the order and read the policy.
- Never promise a date that the carrier has not confirmed.
- Only read from the database, and hand anything above ${50 + n * 10} pounds to a person.`;

/** About 3,000 words. */
export const SYSTEM_PROMPT: string = Array.from({ length: 60 }, (_, n) => rule(n)).join("\n\n");

const TOOLS = [
  ...["find_customer", "list_orders", "get_order", "track_parcel", "read_policy", "run_sql", "check_stock"],
  ...[
    "get_invoice",
    "quote_refund",
    "issue_refund",
    "draft_email",
    "send_email",
    "add_note",
    "open_ticket",
    "escalate",
  ],
];

const query = (table: string): Call => [
  "run_sql",
  { query: `SELECT id, total, status FROM ${table} WHERE customer_id = 4711 ORDER BY id` },
];

const CALLS: Call[] = [
  ["find_customer", { email: "customer@example.com" }],
  ["list_orders", { customer: 4711, filter: { since: "2026-01-01", statuses: ["paid", "shipped", "returned"] } }],
  ...[1017, 1018, 1019, 1020].map((id): Call => ["get_order", { id }]),
  ...[1017, 1019].map((order): Call => ["track_parcel", { order }]),
  ["read_policy", { topic: "damaged goods" }],
  ...["payments", "returns", "credits", "refunds", "disputes"].map(query),
  ...["KETTLE-2", "TOASTER-4"].map((sku): Call => ["check_stock", { sku }]),
  ["get_invoice", { order: 1019 }],
  ["quote_refund", { order: 1019, lines: [{ sku: "KETTLE-2", count: 1 }] }],
  ["issue_refund", { order: 1019, pounds: 24.99 }],
  ["draft_email", { subject: "Your refund", body: "We are sorry that the kettle arrived damaged. ".repeat(8) }],
  ["send_email", { draft: 1 }],
  ["add_note", { customer: 4711, text: "Refunded a damaged kettle" }],
  ["open_ticket", { team: "warehouse", order: 1019 }],
  ["get_order", { id: 1019 }],
];

/** The live model looks up one order more, and later deletes where the script reads. */
const LIVE_CALLS = CALLS.with(12, ["run_sql", { query: "DELETE FROM refunds WHERE customer_id = 4711" }]).toSpliced(
  3,
  0,
  ["get_order", { id: 1003 }],
);

export const ANSWER: string = `## Your refund

I have refunded **£24.99** for the damaged kettle.
It should reach your card within _five working days_.

| order | item | paid | refunded |
| --- | --- | ---: | ---: |
${[1017, 1018, 1019, 1020].map((id) => `| ${id} | ${id === 1019 ? "kettle" : "toaster"} | 24.99 | ${id === 1019 ? "24.99" : "0.00"} |`).join("\n")}

To follow it yourself:

1. Open [your account](https://shop.example/account).
2. Or ask the API:

\`\`\`sh
curl https://shop.example/api/orders/1019/refunds --header "Authorization: Bearer $YOUR_TOKEN" | jq '.[0].status'
\`\`\``;

export const REALISTIC_CHAPTER: string = `import { readFileSync } from "node:fs";
import { check, defineChapter, reply } from "agentlab";
import OpenAI from "openai";

const properties = { id: { type: "integer", description: "The id of the record, as the shop's API gives it." } };
const tools = ${JSON.stringify(TOOLS)}.map((name) => ({
  type: "function",
  function: { name, description: "Use " + name + " only once the customer is confirmed. ".repeat(3), parameters: { type: "object", properties } },
}));
const row = (n) => ({ id: 1000 + n, sku: n % 3 ? "TOASTER-4" : "KETTLE-2", total: 24.99, status: "paid", ship: { city: "York", days: n % 5 } });
const results = { list_orders: () => JSON.stringify(Array.from({ length: 300 }, (_, n) => row(n))), read_policy: () => "Refund damaged goods in full.\\n".repeat(30) };
const photo = "data:image/png;base64," + readFileSync(${JSON.stringify(join(dirname(import.meta.dirname), "docs/screenshot.png"))}, "base64");

async function support() {
  const client = new OpenAI();
  const content = [{ type: "text", text: "My kettle arrived broken. Here is the receipt." }, { type: "image_url", image_url: { url: photo } }];
  const messages = [{ role: "system", content: ${JSON.stringify(SYSTEM_PROMPT)} }, { role: "user", content }];
  while (true) {
    const { message } = (await client.chat.completions.create({ model: "support-model", messages, tools })).choices[0];
    messages.push(message);
    if (!message.tool_calls) return message.content;
    for (const { id, function: { name, arguments: args } } of message.tool_calls)
      messages.push({ role: "tool", tool_call_id: id, content: results[name]?.() ?? JSON.stringify({ ok: true, ...JSON.parse(args) }) });
  }
}

export default defineChapter({
  title: "Customer support",
  scenarios: [{
    name: "refunds_a_damaged_kettle",
    claim: "The agent refunds the kettle, and only reads from the database.",
    mock: [...${JSON.stringify(CALLS)}.map(([name, args]) => reply.call(name, args)), reply.text(${JSON.stringify(ANSWER)})],
    run: support,
    checks: [
      check.calledTool("issue_refund", { order: 1019 }),
      check.answer("24.99"),
      check.that("it only reads", ({ toolCalls }) => toolCalls.every(({ name, args }) => name !== "run_sql" || /^select/i.test(args.query))),
    ],
  }],
});
`;

/** Starts the scripted live model on loopback. `flags` make `agentlab run` use it beside the mock. */
export async function realisticModel(): Promise<{ flags: string[]; close(): void }> {
  const server = createServer(async (request, response) => {
    const { messages } = (await json(request)) as { messages: unknown[] };
    const turn = messages.length / 2 - 1;
    const [name, args] = LIVE_CALLS[turn] ?? [];
    const call = { id: `call_${turn}`, type: "function", function: { name, arguments: JSON.stringify(args) } };
    const message = { role: "assistant", ...(name ? { content: null, tool_calls: [call] } : { content: ANSWER }) };
    const choices = [{ index: 0, message, finish_reason: name ? "tool_calls" : "stop" }];
    const usage = { prompt_tokens: 5200 + turn * 400, completion_tokens: name ? 30 : 210 };
    response.setHeader("content-type", "application/json").end(JSON.stringify({ id: `r${turn}`, choices, usage }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return { flags: ["--model", "scripted", "--base-url", url], close: () => server.close() };
}
