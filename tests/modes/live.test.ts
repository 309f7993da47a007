import { check } from "agentlab";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { asks, chunk, fakeProvider, says, streams, toolCall } from "../support/fake-provider.ts";
import { ask, doing, logged, runInMemory, shown } from "../support/in-process.ts";

const DONE = says("Done.");
const NOW = { "retry-after-ms": "1" };
const failing = (status, json = { error: { message: "no" } }) => ({ status, json, headers: NOW });

/** Runs the loop once for each named list of answers, all against one server. */
async function against(cases, options = {}, flags = {}) {
  const seen = Object.fromEntries(Object.keys(cases).map((name) => [name, []]));
  const provider = await fakeProvider((body) => {
    const name = body.messages[0].content;
    return cases[name][seen[name].push(body) - 1] ?? cases[name].at(-1);
  });
  const scenarios = Object.keys(cases).map((prompt) => doing(prompt, (lab) => ask(lab, { prompt, ...options })));
  const ran = await runInMemory(scenarios, { ...provider.flags, together: true, ...flags });
  return { ...ran, p: ran.project, seen };
}

describe("odd replies", () => {
  test("empty, missing and repeated call ids become unique, repeatable ones of nine characters", async () => {
    const calls = [
      toolCall("ping", {}, ""),
      toolCall("ping", {}, null),
      toolCall("ping", {}, "same"),
      toolCall("ping", {}, "same"),
    ];
    const answers = [asks(...calls), asks(toolCall("ping", {}, "same")), DONE];
    const { seen } = await against({ first: answers, second: answers });
    const idsOf = ({ messages }) => messages.flatMap((message) => message.tool_calls ?? []).map((call) => call.id);
    const ids = idsOf(seen.first[2]);
    expect(new Set(ids).size).toBe(5);
    for (const id of ids.filter((each) => each !== "same")) expect(id).toMatch(/^[a-zA-Z0-9]{9}$/);
    expect(seen.first[2].messages.flatMap((message) => message.tool_call_id ?? [])).toEqual(ids);
    expect(idsOf(seen.second[2])).toEqual(ids);
  });

  test("odd arguments and names are run only when whole, and go back in a form that is accepted", async () => {
    const withArguments = (name, given) => [asks({ id: "a", function: { name, arguments: given } }), DONE];
    const { seen } = await against({
      blank: withArguments("ping", ""),
      none: withArguments("ping", null),
      object: withArguments("double", { n: 2 }),
      cut: withArguments("double", '{"n": 21'),
      illegal: withArguments("functions.ping<|x|>", "{}"),
    });
    const back = Object.values(seen).map(([, { messages }]) =>
      Object.values(messages[1].tool_calls[0].function).join(" "),
    );
    expect(back).toEqual(["ping {}", "ping {}", 'double {"n":2}', "double {}", "functions_ping__x__ {}"]);
    expect(logged.toSorted()).toEqual(["4", "pong", "pong"]);
  });

  test("the loop goes by the presence of calls, and joins content parts", async () => {
    const thinking = { type: "thinking", thinking: [{ type: "text", text: "hm" }] };
    const { named, p } = await against({
      stop: [says({ tool_calls: [toolCall("ping", {})] }, { finish: "stop" }), DONE],
      unknown: [says("Fine.", { finish: "eos_token" })],
      no_calls: [says({ content: "None.", tool_calls: [] }, { finish: "tool_calls" })],
      parts: [says({ content: [thinking, { type: "text", text: "A" }, { type: "text", text: "B" }] })],
      framed: [
        {
          headers: { "content-type": "application/octet-stream" },
          writes: ["\n", ": keep-alive\n\n"],
          json: DONE.json,
        },
      ],
    });
    expect(Object.values(named).map(({ status, answer }) => `${status} ${answer}`)).toEqual([
      "passed Done.",
      "passed Fine.",
      "passed None.",
      "passed AB",
      "passed Done.",
    ]);
    expect(p.stored()).toContain("eos_token");
  });

  test("fields that a provider wants back go back, even when empty, and no others do", async () => {
    const call = { ...toolCall("ping", {}), index: 0, extra_content: { google: { thought_signature: "sig" } } };
    const extras = { reasoning_content: "", reasoning_details: [{ type: "reasoning.encrypted", data: "x" }] };
    const { seen } = await against({
      rich: [says({ content: "", ...extras, refusal: null, annotations: [], tool_calls: [call] }), DONE],
      plain: [says({ content: null, reasoning: "why", tool_calls: [toolCall("ping", {})] }), DONE],
    });
    expect(seen.rich[1].messages[1]).toEqual({
      role: "assistant",
      content: "",
      ...extras,
      tool_calls: [{ ...call, index: undefined }],
    });
    expect(Object.keys(seen.plain[1].messages[1])).toEqual(["role", "content", "tool_calls"]);
  });

  test("unknown usage is not zero, and a total that lacks a call is partial", async () => {
    const silent = says("Done.", { usage: null });
    const groq = says("Done.", { usage: undefined, x_groq: { usage: { prompt_tokens: 3, completion_tokens: 1 } } });
    const { named } = await against({ silent: [silent], partly: [asks(toolCall("ping", {})), silent], groq: [groq] });
    expect(Object.values(named).map((result) => result.usage)).toEqual([
      {},
      { inputTokens: 20, outputTokens: 5, partial: true },
      { inputTokens: 3, outputTokens: 1 },
    ]);
  });
});

describe("retries", () => {
  test("go by status, twice at most", async () => {
    const attempts = { 400: 1, 401: 1, 402: 1, 403: 1, 404: 1, 408: 3, 409: 3, 422: 1, 429: 3, 500: 3, 529: 3 };
    const { seen, named } = await against(
      Object.fromEntries(Object.keys(attempts).map((status) => [status, [failing(Number(status))]])),
    );
    expect(Object.fromEntries(Object.entries(seen).map(([status, bodies]) => [status, bodies.length]))).toEqual(
      attempts,
    );
    expect(named[500].message).toBe("HTTP 500: no (3 attempts)");
  });

  test("cover each failure inside a 200, run no tool from it, and share one model span", async () => {
    const call = { index: 0, ...toolCall("double", { n: 1 }) };
    const broken = {
      error: { json: { error: { message: "upstream" } } },
      empty: { writes: [] },
      finish: says({ tool_calls: [call] }, { finish: "error" }),
      no_choices: { json: { choices: [] } },
      unfinished: streams([chunk({ tool_calls: [call] }), "[DONE]"]),
      midstream: streams([chunk({ content: "half a tho" }), { error: { code: 502, message: "lost" } }]),
      reset: streams([chunk({ tool_calls: [call] })], { end: "reset" }),
    };
    const cases = Object.entries(broken).map(([name, answer]) => [
      name,
      [{ ...answer, headers: { ...answer.headers, ...NOW } }, DONE],
    ]);
    const { results, p } = await against(Object.fromEntries(cases), { stream: true });
    expect(results.map((result) => result.answer)).toEqual(cases.map(() => "Done."));
    expect(logged).toEqual([]);
    expect(p.stored()).toContain("half a tho");
    expect(shown(p).match(/model live/g)).toHaveLength(cases.length);
  });

  test("end at once for a long Retry-After, a 4xx inside a 200, or silence past the deadline", async () => {
    const { seen, named, p } = await against(
      {
        hours: [{ status: 429, headers: { "retry-after": "3600" }, json: { error: "quota" } }],
        date: [{ status: 503, headers: { "retry-after": "Fri, 01 Jan 2100 00:00:00 GMT" } }],
        inside: [{ json: { error: { code: 402, message: "pay up" } } }],
        silence: [streams([chunk({ content: "so far" })], { end: "never" })],
      },
      {},
      { timeout: 3 },
    );
    expect(Object.values(seen).map((bodies) => bodies.length)).toEqual([1, 1, 1, 1]);
    expect(named.hours.message).toMatch(/quota.*3600 s/);
    expect(named.silence.message).toContain("Timed out after 3 s");
    expect(p.stored()).toContain("so far");
  });

  test("leave a short message with the status and the provider's words", async () => {
    const { named } = await against({
      html: [{ status: 403, writes: ["<html><style>p{}</style><h1>Access denied</h1></html>"] }],
      array: [failing(400, [{ error: { message: "bad field" } }])],
      detail: [failing(422, { detail: [{ msg: "field required" }] })],
      empty: [{ status: 404 }],
    });
    expect(Object.values(named).map((result) => result.message)).toEqual([
      "HTTP 403: Access denied",
      "HTTP 400: bad field",
      "HTTP 422: field required",
      "HTTP 404: the body was empty",
    ]);
  });
});

test("the tap passes a stream on as it comes, and keeps it when the reader stops early", async () => {
  const provider = await fakeProvider([streams([chunk({ content: "first words" })], { end: "never" })]);
  async function run(lab) {
    const client = new OpenAI({ baseURL: lab.model.baseURL, apiKey: lab.model.apiKey });
    const request = { model: "m", messages: [{ role: "user", content: "x" }], stream: true };
    for await (const part of await client.chat.completions.create(request)) return part.choices[0].delta.content;
  }
  const kept = check.that("kept", ({ modelCalls: [call] }) => call.events[0].atMs > 0 && call.error === undefined);
  const scenario = doing("s", run, { checks: [kept] });
  const passed = [{ status: "passed", answer: "first words" }];
  const { results, project } = await runInMemory(scenario, { ...provider.flags, record: true });
  expect(results).toMatchObject(passed);
  expect(shown(project)).toMatch(/first token/);
  expect((await runInMemory(scenario, { project, mode: ["replay"] })).results).toMatchObject(passed);
});

test("the page has the headers that really went out, with only harmless values", async () => {
  const provider = await fakeProvider([
    { ...DONE, headers: { "set-cookie": "id=crumb", "openai-organization": "acme-org", "x-request-id": "req-1" } },
  ]);
  const { project: p } = await runInMemory(doing("s", ask), { ...provider.flags, env: { AGENTLAB_API_KEY: "tiny" } });
  const stored = p
    .files("reports/runs")
    .map((name) => p.read(name))
    .join();
  for (const name of Object.keys(provider.requests[0].headers)) expect(stored).toContain(`"${name}":`);
  expect(stored).toContain("req-1");
  expect(stored).not.toMatch(/tiny|crumb|acme-org/);
});

test("an error inside a 200 is read in each of its forms, and a corrupt event runs no tool", async () => {
  const part = (text) => chunk({ tool_calls: [{ index: 0, id: "a", function: { name: "double", arguments: text } }] });
  const { named, seen } = await against({
    object: [streams([{ object: "error", message: "too long", code: 400 }])],
    field: [{ writes: ['error: {"code":400,"message":"too long"}\n\n'] }],
    type: [{ json: { error: { type: "authentication_error", message: "too long" } } }],
    corrupt: [
      streams([part('{"n":1'), '{"choices":[{"del', part("0}"), chunk({}, "tool_calls")], { headers: NOW }),
      DONE,
    ],
    opened_empty: [streams([part({}), part('{"n":'), part("3}"), chunk({}, "tool_calls")]), DONE],
  });
  for (const name of ["object", "field", "type"])
    expect([named[name].message, seen[name].length]).toEqual([expect.stringMatching(/too long$/), 1]);
  expect(logged).toEqual(["6"]);
});
