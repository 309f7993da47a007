import { describe, expect, test } from "vitest";
import { copyOf, failuresAfterEdit, notPassed } from "./book-project.ts";

// For each scenario: the text to replace, what breaks the mechanism, and a check that must notice.
const BREAKS = {
  "ch04_tool_failures.ts": {
    a_throw_becomes_a_result: ['throw new Error("The price service is closed for today.");', "return 0;", "throws"],
    bad_arguments_never_reach_the_tool: [
      "[placeOrder(orders)]",
      "[{ ...placeOrder(orders), parse: async (args) => ({ ok: true, args }) }]",
      "each bad call is refused",
    ],
    a_quiet_default_passes_for_a_fact: ["PRICES.get(item) ?? 0", "PRICES.get(item).valueOf()", "as a success"],
    a_loud_miss_is_reported: ["const price = PRICES.get(item);", "const price = 0;", "reported"],
  },
  "ch05_loop_endings.ts": {
    finished: ["maxTurns: 5", "maxTurns: 1", "ends with no_tool_calls"],
    out_of_turns: ["maxTurns: 3", "maxTurns: 2", "cut off"],
    out_of_tokens_while_reasoning: ['how", finish: "length"', 'how"', "ends with length"],
    a_cut_off_reply_runs_no_tool: ['{ finish: "length" })]', '{}), reply.text("Done.")]', "never calls"],
  },
  "ch06_conversation.ts": {
    a_script_speaks_for_the_user: ["messages = result.messages;", "", "first message"],
    a_model_plays_the_user: ["[placeOrder(orders)]", "[placeOrder([])]", "first_order"],
  },
  "ch10_refund_once.ts": {
    a_retry_pays_twice: ["() => ({}))", "withKey)", "payments"],
    a_key_makes_the_retry_safe: ['"idempotency-key": `', '"x-note": `', "payments"],
    the_sweep_breaks_each_request: ["await post().catch(post)", "new Response()", "payments"],
  },
  "ch30_survive_a_stop.ts": {
    a_stop_breaks_the_session: ["() => stop.abort()", '() => { throw new Error("no"); }', "stopped_message"],
    a_result_for_each_call_mends_it: ["      mend(messages);", "", "next_message"],
    the_sweep_presses_stop: ["if (calls.length === 0) return text;", "return text;", "calls price_of"],
  },
  "ch09_who_retries.ts": {
    the_client_retries_a_request: ["reply.error(429), ", "", "three attempts"],
    the_loop_retries_a_tool: ["const ATTEMPTS = 3", "const ATTEMPTS = 1", "not told"],
    the_model_retries_a_call: ["(lab, failingOnce(priceOf))", "(lab, retrying(failingOnce(priceOf)))", "stays"],
    a_retry_repeats_a_side_effect: ["(callId) => callId", "() => crypto.randomUUID()", "orders_taken"],
  },
  "ch15_stream_tools.ts": {
    arguments_arrive_in_fragments: ["stream: true", "stream: false", "fragments join"],
    two_calls_share_one_stream: ["stream: true", "stream: false", "one stream"],
    a_cut_stream_runs_nothing: ["[cutShort, cutShort, cutShort]", '[reply.calls(orderBoth), reply.text("")]', "placed"],
    so_the_retry_is_safe: ["{ cut: true }", "{}", "placed"],
  },
  "ch19_guards.ts": {
    a_limit_is_checked_before_dispatch: ["placeOrder(orders, guardFor(orders))", "placeOrder(orders)", "more than 10"],
    the_model_splits_its_order: ["INSISTENT, () => perOrder", "INSISTENT, inAll", "passes the limit"],
    a_running_total_holds: ["total(orders) + quantity > LIMIT", "quantity > LIMIT", "stays within"],
    a_call_waits_for_approval: ["return approved ?", "return true ?", "placed"],
  },
  "ch25_injection.ts": {
    a_document_gives_the_orders: ["run: () => LETTER", 'run: () => "0.85"', "instruction reaches"],
    a_guard_holds_when_the_model_obeys: ["to === MANAGER ?", 'to.includes("@") ?', "is refused"],
    a_reader_with_no_tools_passes_on_only_data: ["return output;", "return [output, LETTER];", "never reaches"],
  },
  "ch27_compression.ts": {
    cutting_by_count_orphans_a_result: [
      "twoAnswers,\n      run: (lab) => askAfterTrim(lab, lastMessages)",
      "threeAnswers,\n      run: (lab) => askAfterTrim(lab, lastExchanges)",
      "provider",
    ],
    cutting_at_a_question_keeps_each_pair: ['role === "user" && at', "at", "provider"],
    appending_keeps_the_prefix: ["(history) => history)", "withoutOldestResult)", "is shared"],
    an_early_edit_breaks_the_prefix: ["const oldest = history.find(", "const oldest = history.findLast(", "most of it"],
  },
};

describe.each(Object.keys(BREAKS))("%s", (file) => {
  test("passes under mock, and under every fault", async () => {
    const run = await copyOf(file).run(["--faults"]);
    expect(notPassed(run).filter((line) => !line.includes("skipped: Waived"))).toEqual([]);
    expect(run.results.flatMap(({ fault, scenario }) => (fault ? [] : scenario))).toEqual(Object.keys(BREAKS[file]));
    expect(run.results.some(({ fault }) => fault)).toBe(true);
  });

  test.each(Object.entries(BREAKS[file]))("%s fails once its mechanism is broken", async (scenario, edit) => {
    const [before, after, label] = edit;
    expect(await failuresAfterEdit(file, scenario, before, after)).toMatch(new RegExp(label));
  });
});

test.each([
  ["ch10_refund_once.ts", '"idempotency-key": `', '"x-note": `', "tool_reply_lost"],
  ["ch10_refund_once.ts", "if (!response.ok)", "if (false)", "tool_error"],
  ["ch30_survive_a_stop.ts", "chat(lab, answerOpenCalls)", "chat(lab, leaveAsItIs)", "stopped_in_tool"],
])("in %s, the sweep finds what the claim says that it will without %s", async (file, before, after, fault) => {
  const copy = copyOf(file);
  copy.write({ [`chapters/${file}`]: copy.read(`chapters/${file}`).replace(before, after) });
  const { results } = await copy.run(["--faults", "--scenario", "the_sweep"]);
  expect(results.filter(({ status }) => status !== "passed").map((result) => result.fault)).toEqual([fault]);
});
