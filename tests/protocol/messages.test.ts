import { expect, test } from "vitest";
import { messages as messagesDialect } from "../../src/protocol/messages/index.ts";
import { byBody, draft, readEvents, readPlain } from "./wire.ts";

const messages = byBody(messagesDialect);

const user = (...content) => ({ role: "user", content });
const assistant = (...content) => ({ role: "assistant", content });
const text = { type: "text", text: "Hi" };
const use = { type: "tool_use", id: "c1", name: "add", input: {} };
const result = { type: "tool_result", tool_use_id: "c1", content: "5" };
const add = { name: "add", input_schema: { type: "object" } };
const violations = (fields) =>
  messages.createReader().violations({ model: "m", max_tokens: 9, messages: [user(text)], ...fields });

test.each([
  [{ model: "m", messages: [] }, true],
  [{ channel: "general", text: "Hi" }, false],
  [{ to: "u1", messages: [{ type: "text", text: "Hi" }] }, false],
  [{ role: "user", content: "Hi" }, false],
])("%j is a model call: %s", (body, expected) => {
  expect(messages.recognises(body)).toBe(expected);
});

test("a request's parameters and blocks take their Chat Completions names", () => {
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AA==" } };
  const request = messages.createReader().read({
    model: "m",
    max_tokens: 9,
    system: [{ type: "text", text: "Be brief.", cache_control: { type: "ephemeral" } }],
    messages: [
      user(text, image),
      assistant({ type: "thinking", thinking: "Hm.", signature: "s" }, use),
      user({ ...result, is_error: true }, text),
    ],
    tools: [add],
    tool_choice: { type: "any" },
    stop_sequences: ["END"],
  });
  expect(request).toEqual({
    model: "m",
    max_tokens: 9,
    messages: [
      { role: "system", content: "Be brief." },
      { role: "user", content: [text, { type: "image_url", image_url: { url: "data:image/png;base64,AA==" } }] },
      {
        role: "assistant",
        content: null,
        reasoning_content: "Hm.",
        tool_calls: [{ id: "c1", type: "function", function: { name: "add", arguments: "{}" } }],
      },
      { role: "tool", tool_call_id: "c1", content: "5", is_error: true },
      { role: "user", content: "Hi" },
    ],
    tools: [{ type: "function", function: { name: "add", parameters: { type: "object" } } }],
    tool_choice: "required",
    stop: ["END"],
  });
});

test.each([
  ["unknown_response", { thread: { type: "continue", previous_message_id: "msg_9" } }, "thread.previous_message_id"],
  ["token_limit", { max_tokens: undefined }, "max_tokens"],
  ["empty_list", { messages: [] }, "messages"],
  ["message_shape", { messages: [{ role: "tool", content: "5" }] }, "messages[0]"],
  ["message_shape", { messages: [assistant(use), user({ ...result, content: 5 })] }, "messages[1].content[0]"],
  ["call_id", { messages: [assistant(use, use), user(result)] }, "messages[0].content[1]"],
  ["unanswered_call", { messages: [user(text), assistant(text, use)] }, "messages[1].content[1]"],
  ["results_first", { messages: [assistant(use), user(text, result)] }, "messages[1].content[1]"],
  ["results_first", { messages: [assistant(use), user(text), user(result)] }, "messages[2].content[0]"],
  ["tool_name", { tools: [{ ...add, name: "a.b" }] }, "tools[0]"],
  ["tool_schema", { tools: [{ name: "add", parameters: {} }] }, "tools[0]"],
  ["duplicate_tool", { tools: [add, add] }, "tools[1]"],
  ["missing_content", { messages: [user(text), assistant(), user(text)] }, "messages[1]"],
  ["missing_content", { messages: [user({ type: "text", text: " " })] }, "messages[0].content[0]"],
  ["call_arguments", { messages: [assistant({ ...use, input: "{}" }), user(result)] }, "messages[0].content[0]"],
  [
    "thinking_signature",
    { messages: [assistant({ type: "thinking", thinking: "Hm." }), user(text)] },
    "messages[0].content[0]",
  ],
  [
    "trailing_whitespace",
    { messages: [user(text), { role: "assistant", content: "It is " }] },
    "messages[1].content[0]",
  ],
  ["tool_choice", { tool_choice: { type: "any" } }, "tool_choice"],
])("%s refuses %j", (rule, fields, place) => {
  expect(violations(fields).map((each) => [each.rule, each.message.split(" ")[0]])).toEqual([[rule, place]]);
});

test.each([
  ["an empty start of the reply", { messages: [user(text), { role: "assistant", content: "" }] }],
  ["a result with no content", { messages: [assistant(use), user({ ...result, content: undefined })] }],
  ["a hosted tool", { tools: [{ type: "web_search_20250305", name: "web_search" }] }],
  [
    "a later result for a running call",
    { messages: [assistant(use), user({ ...result, status: "running" }), assistant(text), user(result)] },
  ],
])("%s is accepted", (_name, fields) => {
  expect(violations(fields)).toEqual([]);
});

test("a thread brings back its system prompt, tools and messages, and its calls must be answered", () => {
  const reader = messages.createReader();
  reader.remember(
    { thread: { type: "create" }, system: "Be brief.", tools: [add], messages: [user(text)] },
    messages.writeReply(draft({ calls: [{ id: "c1", name: "add", arguments: "{}" }] })),
  );
  const next = { max_tokens: 9, thread: { type: "continue", previous_message_id: "msg_r1" }, messages: [user(result)] };
  expect(reader.violations(next)).toEqual([]);
  expect(reader.read(next)).toMatchObject({
    messages: ["system", "user", "assistant", "tool"].map((role) => ({ role })),
    tools: [{ function: { name: "add" } }],
  });
  expect(reader.violations({ ...next, messages: [user(text)] })).toEqual([
    { rule: "unanswered_call", message: expect.stringContaining("thread.messages[1].content[0]") },
  ]);
});

test("input tokens include cache reads and writes", () => {
  const usage = { input_tokens: 5, cache_read_input_tokens: 100, cache_creation_input_tokens: 20, output_tokens: 3 };
  expect(readPlain(messages, { content: [], usage }).usage).toEqual({
    inputTokens: 125,
    cachedTokens: 100,
    cacheWriteTokens: 20,
    outputTokens: 3,
  });
});

test("a stream's last counts win, and a null leaves the first standing", () => {
  const events = messages.writeStream(draft({ text: "Hi" }), {});
  events.at(-2).data.usage = { input_tokens: null, output_tokens: 12 };
  expect(readEvents(messages, [{ event: "ping", data: { type: "ping" } }, ...events]).usage).toMatchObject({
    inputTokens: 30,
    outputTokens: 12,
  });
});

test("a cut stream's output count is unknown", () => {
  const events = messages.writeStream(draft({ text: "Hi" }), {}).slice(0, -2);
  expect(readEvents(messages, events).usage).toEqual({ inputTokens: 30, cachedTokens: 0, cacheWriteTokens: 0 });
});
