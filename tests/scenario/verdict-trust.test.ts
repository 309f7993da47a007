import { setImmediate as nextTask } from "node:timers/promises";
import { check, reply, traceTool } from "agentlab";
import { describe, expect, test } from "vitest";
import { chunk, fakeProvider, says, streams } from "../support/fake-provider.ts";
import { ask, ping, runInMemory } from "../support/in-process.ts";
import { all, complete, gate, jobQueue, liveAt, ownAgent, REFUNDS, refunder, scenarios } from "./own-agent.ts";

const AT_WORK = /still at work/;

describe("a live result with no answered model call", () => {
  test("errors, is not recorded and is credited to no model, unless its mock is empty", async () => {
    const server = await fakeProvider([{ status: 401, json: { error: { message: "Bad key." } } }]);
    const list = scenarios(
      {
        cached: { run: () => "Done." },
        scripted: { mock: REFUNDS, run: () => "Done." },
        swallowed: { run: (lab) => ask(lab).catch(() => "Done.") },
        declared: { mock: [], run: () => "Done." },
      },
      { checks: [check.answer("Done."), check.neverCalled(ping)] },
    );
    const { statuses, named, results, project } = await runInMemory(list, liveAt(server, { record: true }));
    expect(statuses).toEqual({ ...all(list, "errored"), declared: "passed" });
    expect(named.cached.message).toContain("mock: []");
    expect(named.swallowed.message).toContain("Bad key.");
    expect(results.map(({ model }) => model)).toEqual([null, null, null, null]);
    expect(project.files("recordings")).toEqual(["recordings/c/declared.json"]);
  });

  test("is not saved by the judge's call", async () => {
    const server = await fakeProvider([says('{"pass":true}')]);
    const env = { AGENTLAB_JUDGE: "judge" };
    const scenario = { name: "s", run: () => "Done.", checks: [check.rubric("It is polite.")] };
    expect((await runInMemory(scenario, liveAt(server, { env }))).statuses).toEqual({ s: "errored" });
  });

  test("errors under replay too", async () => {
    const server = await fakeProvider([says("unused")]);
    const { project } = await runInMemory({ name: "s", mock: [], run: () => "a" }, liveAt(server, { record: true }));
    const { named } = await runInMemory({ name: "s", run: () => "a" }, { project, mode: ["replay"] });
    expect(named.s).toMatchObject({ status: "errored", model: null });
  });
});

test("a result carries the model that answered, and not the one that was configured", async () => {
  const [own, configured] = [await fakeProvider(refunder), await fakeProvider([says("8")])];
  const list = scenarios({ own: { run: () => ownAgent(undefined, own) }, loop: { run: ask } });
  const env = { AGENTLAB_MODEL: "configured", AGENTLAB_BASE_URL: configured.url };
  const live = await runInMemory(list, { env, mode: ["live"], record: true });
  const replay = await runInMemory(list, { project: live.project, mode: ["replay"] });
  for (const { results } of [live, replay]) expect(results.map(({ model }) => model)).toEqual(["own", "configured"]);
});

describe("an agent that is still at work when run returns", () => {
  test("errors the result, whatever was returned", async () => {
    const unfinished = streams([chunk({ content: "Hi" })], { end: "never" });
    const server = await fakeProvider((body) => (body.stream ? unfinished : refunder(body)));
    const leaving = (work, value) => async (lab) => {
      const reached = gate();
      work(lab, () => {
        reached.open();
        return gate();
      }).catch(() => undefined);
      await reached;
      return value;
    };
    const stream = async ({ model }, hang) => {
      const body = JSON.stringify({ model: "m", messages: [], stream: true });
      await fetch(`${model.baseURL}/chat/completions`, { method: "POST", body });
      await hang();
    };
    const fetching = (lab, hang) => {
      lab.stub("https://pay.test/", hang);
      return ownAgent(() => fetch("https://pay.test/refund"));
    };
    const list = scenarios({
      stream: { run: leaving(stream, "Done.") },
      wrapped: { run: leaving((_, hang) => ownAgent(traceTool("refund", hang)), { text: "Done." }) },
      fetching: { run: leaving(fetching, true) },
      turn: { run: leaving((lab, hang) => lab.turn(1, () => ownAgent(hang))) },
    });
    const { statuses, results } = await runInMemory(list, liveAt(server));
    expect(statuses).toEqual(all(list, "errored"));
    for (const { message } of results) expect(message).toMatch(AT_WORK);
  });

  test("is noticed when it goes on during the checks or the cleanup", async () => {
    const [refund, enqueue] = [traceTool("refund", () => "ok"), jobQueue()];
    const afterChecks = (work) => async (lab) => {
      const go = gate();
      const done = go.then(work);
      lab.defer(() => {
        go.open();
        return done;
      });
      return ownAgent(() => "Queued.");
    };
    const list = scenarios(
      {
        tool: { run: afterChecks(() => refund({ pounds: 5 })) },
        model: { mock: [...REFUNDS, reply.text("More.")], run: afterChecks(() => complete()) },
        queue: { run: afterChecks(() => enqueue(() => refund({ pounds: 5 }))) },
        flushed: {
          run: (lab) => {
            lab.defer(() => refund({ pounds: 5 }));
            return ownAgent(() => "Queued.");
          },
        },
      },
      { mock: REFUNDS, checks: [check.neverCalled(refund)] },
    );
    expect((await runInMemory(list)).statuses).toEqual(all(list, "errored"));
  });

  test("is not a tool that it gave up on, a report that it sent, a check or a cleanup", async () => {
    const balance = traceTool("balance", () => 0);
    const giveUp = () => {
      traceTool("refund", gate)();
      return "Timed out.";
    };
    const reporting = (path, options) => async (lab) => {
      lab.stub("https://metrics.test/", gate);
      const answer = await ownAgent(undefined, options);
      void fetch(`https://metrics.test${path}`);
      await nextTask();
      return answer;
    };
    const list = scenarios(
      {
        "gave up": { run: () => ownAgent(giveUp) },
        reporting: { run: reporting("/", {}) },
        "reporting a pause": { mock: [REFUNDS[0]], run: reporting("/v1/traces", { steps: 1 }) },
        cleanup: {
          run: (lab) => {
            lab.defer(balance);
            return ownAgent();
          },
        },
        check: {
          mock: [...REFUNDS, reply.text("Fine.")],
          run: () => ownAgent(),
          checks: [check.that("it is settled", async () => Boolean(await complete()) && balance() === 0)],
        },
      },
      { mock: REFUNDS },
    );
    expect((await runInMemory(list)).statuses).toEqual(all(list, "passed"));
  });
});

test("a run that returns false fails, unless a check speaks for it", async () => {
  const list = scenarios(
    {
      bare: { run: async () => false },
      checked: { run: () => false, checks: [check.that("it declines", ({ value }) => value === false)] },
      true: { run: () => true },
    },
    { mock: [] },
  );
  expect((await runInMemory(list)).statuses).toEqual({ bare: "failed", checked: "passed", true: "passed" });
});

test("a check that is built inside run and never judged is an error", async () => {
  const list = scenarios(
    {
      dropped: { run: () => void check.answer("a") },
      returned: { run: () => [check.maxTurns(0)] },
      narrowed: { run: () => void check.answer("a").only("mock") },
      beside: {
        run: () => {
          check.answer("b");
          return "a";
        },
        checks: [check.answer("a")],
      },
      noted: { run: (lab) => lab.check(check.answer("a")) },
    },
    { mock: [] },
  );
  const { statuses, named } = await runInMemory(list);
  expect(statuses).toEqual(all(list, "errored"));
  expect(named.dropped.message).toContain("Put it in the scenario's checks");
});
