import { check, reply } from "agentlab";
import { describe, expect, test } from "vitest";
import { fakeProvider, says, toolCall } from "../support/fake-provider.ts";
import { runInMemory, shown } from "../support/in-process.ts";
import { record, replay } from "../support/recorded.ts";

function chat(lab) {
  let messages = [];
  return async (prompt, { signal }) => {
    const result = await lab.loop({ system: "HOUSE RULES", messages, prompt, signal });
    messages = result.messages;
    return result;
  };
}

const talking = (options, fields = {}) => ({
  name: "s",
  mock: [reply.text("Which one?"), reply.text("Done.")],
  async run(lab) {
    const conversation = await lab.converse(chat(lab), options);
    lab.note("ended", { as: conversation.ended, lines: conversation.transcript.length });
    return conversation;
  },
  ...fields,
});
const script = ["Cancel <it>.", "A17."];
const played = { goal: "Cancel an order.", facts: { order: "A17" }, script };
const leaves = (content) => says({ content, tool_calls: [toolCall("end_conversation", {})] });

/** The user's replies in turn, and an agent that counts the messages that it has had. */
const cast = (...user) => {
  const left = [...user];
  return ({ messages }) =>
    messages[0].content !== "HOUSE RULES" ? (left.shift() ?? user.at(-1)) : says(`Answer ${messages.length / 2}.`);
};
const live = async (scenario, provider, options) => {
  const { flags, requests } = await fakeProvider(provider);
  return { ...(await runInMemory(scenario, { ...flags, ...options })), requests };
};

test("a script is said line by line, and checks, show and the page have the dialogue", async () => {
  const said = ({ transcript }) => transcript.map(({ content }) => content).join("|");
  const checks = [
    check.that("it all", (evidence) => said(evidence) === "Cancel <it>.|Which one?|A17.|Done."),
    check.answer("Done."),
    check.noted("ended", { as: "end_of_script" }),
  ];
  const { exitCode, project } = await runInMemory(talking(played, { checks }), { pages: true });
  expect(exitCode).toBe(0);
  expect(shown(project)).toMatch(
    /user: +Cancel <it>\.\nagent: Which one\? · turn 1\nuser: +A17\.\nagent: Done\. · turn 2/,
  );
  expect(project.read("reports/c.html")).toMatch(/<dd class="user">Cancel &lt;it&gt;\.<\/dd>/);
});

describe("a played user", () => {
  test("sees only its goal, its facts and the answers, and stays out of the agent's totals and answer", async () => {
    const checks = [check.answer("Answer 2."), check.maxTurns(2), check.noted("ended", { as: "end_conversation" })];
    const { results, requests } = await live(talking(played, { checks }), cast(says("Hi."), leaves("Yes, A17.")));
    expect(results).toMatchObject([{ status: "passed", usage: { inputTokens: 40 } }]);
    const told = JSON.stringify(requests.filter(({ body }) => body.tools).map(({ body }) => body));
    expect(told).toMatch(/Cancel an order.*order: A17.*Answer 1\./);
    expect(told).not.toMatch(/HOUSE RULES|Cancel <it>/);
  });

  test("that would leave before it has spoken is asked again, with no way to", async () => {
    const { results, requests } = await live(talking(played), cast(leaves(""), says("Hi."), leaves("")));
    expect(results).toMatchObject([{ status: "passed", answer: "Answer 1." }]);
    expect(requests[1].body.tools).toBeUndefined();
  });

  test("is cut short at maxTurns, and the checks still run", async () => {
    const checks = [check.noted("ended", { as: "max_turns", lines: 20 }), check.answer("never")];
    const { results } = await live(talking(played, { checks }), cast(says("Again.")));
    expect(results[0].checks.map(({ status }) => status)).toEqual(["passed", "failed"]);
  });

  test.each([
    ["is refused", { status: 400, json: { error: { message: "no" } } }],
    ["says nothing", says("")],
    ["leaves at once", leaves("")],
    ["is cut off", says("I would", { finish: "length" })],
  ])("that %s errors the result, even if the scenario catches it", async (_what, answer) => {
    const run = (lab) => lab.converse(chat(lab), played).catch(() => "caught");
    const { results } = await live({ name: "s", run }, cast(answer));
    expect(results).toMatchObject([{ status: "errored", message: expect.stringContaining("no fault of the agent's") }]);
  });

  test.each([
    [{ AGENTLAB_USER: "actor", AGENTLAB_JUDGE: "judge" }, "actor"],
    [{ AGENTLAB_JUDGE: "judge" }, "judge"],
    [{}, "fake"],
  ])("is chosen by %j", async (env, model) => {
    const { requests } = await live(talking(played), cast(leaves("Bye.")), { env });
    expect(requests.map(({ body }) => body.model)).toEqual([model, "fake"]);
  });

  test("is replayed, and gives reply.recorded() its lines", async () => {
    const checks = [check.that("its words", ({ transcript }) => transcript[2].content === "Yes, A17.")];
    const scenario = talking(played, { checks, mock: [reply.recorded()] });
    const { project } = await record(scenario, cast(says("Hi."), leaves("Yes, A17.")));
    const { results } = await replay(project, scenario, { mode: ["mock", "replay"] });
    expect(results.map(({ status }) => status)).toEqual(["passed", "passed"]);
  });
});

test.each([
  [{ goal: "Cancel." }, "no script"],
  [{ script: [] }, "one or more texts"],
  [{ script, turns: 2 }, 'no option "turns"'],
  [{ script, maxTurns: 0 }, "maxTurns"],
])("the options %j are an error that says why", async (options, words) => {
  const { results } = await runInMemory(talking(options));
  expect(results).toMatchObject([{ status: "errored", message: expect.stringContaining(words) }]);
});
