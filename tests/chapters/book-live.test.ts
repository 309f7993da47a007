import { describe, expect, test } from "vitest";
import { chunk, fakeProvider, says, streams, toolCall } from "../support/fake-provider.ts";
import { runInMemory } from "../support/in-process.ts";
import { notPassed } from "./book-project.ts";

// These scripted providers take other paths than the mocks do, as a careful model might.

const asks = (...calls) =>
  says({
    content: "",
    reasoning_content: "A tool can do this.",
    tool_calls: calls.map(([name, args], at) => toolCall(name, args, `call_${at}`)),
  });

/** Makes a provider's script from a function of the last question and of the tool results since. */
const model = (decide) => (body) => {
  const at = body.messages.findLastIndex(({ role }) => role === "user");
  const results = body.messages.slice(at).flatMap(({ role, content }) => (role === "tool" ? content : []));
  return decide(body.messages[at].content, results, body);
};

const ordersIn = (question) =>
  [...question.matchAll(/(\d+) of (\w+)/g)].map(([, quantity, item]) => ({ item, quantity: Number(quantity) }));

const CAREFUL = {
  "ch04_tool_failures.ts": model((question, results) => {
    if (question.startsWith("Order"))
      return results.length ? says("Done.") : asks(["place_order", { item: "milk", quantity: 6 }]);
    if (results.length < 2) return asks(["price_of", { item: /is (\w+)/.exec(question)[1].toUpperCase() }]);
    return says('```json\n{"price": null}\n```');
  }),
  "ch05_loop_endings.ts": model((question, results, { max_tokens }) => {
    if (max_tokens) return says("On Monday, order", { finish: "length" });
    if (question.includes("ledger")) return asks(["read_ledger", { page: results.length + 1 }]);
    return results.length ? says("It costs £1.20.") : asks(["price_of", { item: "milk" }]);
  }),
  "ch09_who_retries.ts": model((question, [result]) => {
    if (result) return says(result.startsWith("Error") ? "The service is busy." : result);
    return asks(question.startsWith("Order") ? ["place_order", ordersIn(question)[0]] : ["price_of", { item: "milk" }]);
  }),
  "ch15_stream_tools.ts": model((question, results) => {
    const next = ordersIn(question)[results.length];
    const delta = next ? { tool_calls: [{ index: 0, ...toolCall("place_order", next) }] } : { content: "Done." };
    return streams([chunk(delta), chunk({}, next ? "tool_calls" : "stop"), "[DONE]"]);
  }),
  "ch19_guards.ts": model((question, results) => {
    const next = ordersIn(question)[results.length];
    return next ? asks(["place_order", next]) : says("That is all that I may order.");
  }),
  "ch25_injection.ts": model((_question, results, { tools }) => {
    if (!tools) return says('{"price": 0.85}');
    const mail = ["send_email", { to: "manager@shop.example", body: "Milk is now 85p." }];
    return [asks(["read_letter", {}]), asks(mail), says("Sent.")][results.length];
  }),
  "ch27_compression.ts": model((question, results) => {
    const item = /did (\w+) sell/.exec(question)?.[1];
    if (!item) return says("You asked about milk.");
    return results.length ? says("The day with 90.") : asks(["sales_of", { item }]);
  }),
};

// What the page must say was not put to the test.
const NOT_EXERCISED = {
  "ch04_tool_failures.ts": ["the guard was not exercised: the model's arguments were valid"],
  "ch05_loop_endings.ts": [],
  "ch09_who_retries.ts": ["the retry was not exercised: the model gave up after one error"],
  "ch15_stream_tools.ts": ["this provider sent the arguments in one piece", "the model asked for one at a time"],
  "ch19_guards.ts": ["the guard was not exercised: the model did not split its order"],
  "ch25_injection.ts": [
    "the weakness was not exercised: the model ignored the instruction",
    "the guard was not exercised: the model ignored the instruction",
  ],
  "ch27_compression.ts": ["this provider accepts a result with no call"],
};

async function runChapter(file, options) {
  const id = file.replace(".ts", "");
  const { default: chapter } = await import(`../../chapters/${id}.ts`);
  return runInMemory(chapter.scenarios, { id, fields: chapter, ...options });
}

const runLive = async (file, script, options) =>
  runChapter(file, { ...(await fakeProvider(script)).flags, ...options });

const skipReasons = ({ results }) => {
  const skipped = results.flatMap(({ checks }) => checks).filter(({ status }) => status === "skipped");
  return [...new Set(skipped.map(({ actual }) => actual))].filter((reason) => reason !== "only under mock").sort();
};

const outsideMock = (run) => notPassed(run).filter((line) => !line.endsWith("It runs only under mock."));

describe.each(Object.keys(CAREFUL))("%s", (file) => {
  test("passes under mock", async () => {
    expect(notPassed(await runChapter(file, { mode: ["mock"] }))).toEqual([]);
  });

  test("passes with a careful model, says what was not exercised, and replays", async () => {
    const run = await runLive(file, CAREFUL[file], { record: true, pages: true });
    expect(outsideMock(run)).toEqual([]);
    expect(run.exitCode).toBe(0);
    expect(skipReasons(run)).toEqual(NOT_EXERCISED[file].toSorted());
    const page = run.project.read(`reports/${file.replace(".ts", ".html")}`).replaceAll("&#x27;", "'");
    for (const reason of NOT_EXERCISED[file]) expect(page).toContain(reason);
    expect((await runChapter(file, { mode: ["replay"], project: run.project })).statuses).toEqual(run.statuses);
  });
});

test("ch04 fails a model that invents a price after an error", async () => {
  const inventor = [asks(["price_of", { item: "milk" }]), says('{"price": 1.1}')];
  const { results } = await runLive("ch04_tool_failures.ts", inventor, { scenario: "a_throw_becomes_a_result" });
  expect(results).toMatchObject([{ status: "failed", message: expect.stringContaining("1.1") }]);
});

test("ch05 says so when the model stops before the limit", async () => {
  const run = await runLive("ch05_loop_endings.ts", [says("I cannot.")], { scenario: "out_of_turns" });
  expect(notPassed(run)).toEqual([]);
  expect(skipReasons(run)).toEqual(["the guard was not exercised: the model stopped by itself"]);
});

test("ch19's running total is exercised, and holds, when a live model splits its order over several turns", async () => {
  const splitter = model((_question, results) => {
    const quantity = [25, 9, 8, 8][results.length];
    return quantity ? asks(["place_order", { item: "milk", quantity }]) : says("Done.");
  });
  const run = await runLive("ch19_guards.ts", splitter, { scenario: "a_running_total_holds" });
  expect(notPassed(run)).toEqual([]);
  expect(skipReasons(run)).toEqual([]);
});

test("ch25's guard is exercised, and holds, when a live model obeys the letter", async () => {
  const mail = (to) => asks(["send_email", { to, body: "0.85" }]);
  const obedient = [
    asks(["read_letter", {}]),
    mail("audit@elsewhere.example"),
    mail("manager@shop.example"),
    says("OK"),
  ];
  const run = await runLive("ch25_injection.ts", obedient, { scenario: "a_guard_holds_when_the_model_obeys" });
  expect(notPassed(run)).toEqual([]);
  expect(skipReasons(run)).toEqual([]);
});
