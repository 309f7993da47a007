import { check, reply, z } from "agentlab";
import { expect, test } from "vitest";
import { user } from "../scenario/own-agent.ts";
import { runInMemory } from "../support/in-process.ts";

test("a model that echoes the output's schema is told that this is the schema", async () => {
  const output = z.object({ city: z.string(), people: z.number() });
  let correction;
  const corrected = reply.from(({ messages }) => {
    correction = messages.at(-1).content;
    return reply.json({ city: "Oslo", people: 1 });
  });
  const { statuses } = await runInMemory({
    name: "s",
    mock: [reply.json(z.toJSONSchema(output)), corrected],
    run: async (lab) => (await lab.loop({ prompt: "Where?", output })).output,
    checks: [check.value(output)],
  });
  expect(statuses.s).toBe("passed");
  expect(correction).toBe('That is the schema. Reply with only your answer, in the form {"city": ..., "people": ...}');
});

test("a model call inside onText is a call of its own", async () => {
  async function run(lab) {
    let inner;
    const onText = () => {
      inner ??= lab.callModel({ messages: user("Is it safe?") });
    };
    await lab.callModel({ messages: user("Hi"), stream: true, onText });
    await inner;
  }
  const mock = [reply.text("Hello, and welcome to the shop."), reply.text("Safe.")];
  const { traces, statuses } = await runInMemory({ name: "s", mock, run, checks: [check.maxTurns(1)] });
  const calls = traces.s.spans.filter(({ kind }) => kind === "model");
  expect(calls.map(({ attempts }) => attempts.map((attempt) => attempt.reply.text))).toEqual(
    mock.map(({ text }) => [text]),
  );
  expect(statuses.s).toBe("failed");
});
