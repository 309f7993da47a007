import { check } from "agentlab";
import { expect, test } from "vitest";
import { fakeProvider } from "../support/fake-provider.ts";
import { ask, doing, log, logged, runInMemory, shown } from "../support/in-process.ts";

test("deferred cleanups run last first, after a throw too, and one that throws is reported", async () => {
  const { named } = await runInMemory([
    doing("throws", (lab) => {
      lab.defer(() => log("first"));
      lab.defer(async () => log("second"));
      throw new Error("x");
    }),
    doing("leaks", (lab) =>
      lab.defer(() => {
        throw new Error("stuck");
      }),
    ),
  ]);
  expect(named.leaks).toMatchObject({ status: "errored", message: expect.stringContaining("stuck") });
  expect(logged).toEqual(["second", "first"]);
});

test("a scenario that forgets to await its agent has no verdict", async () => {
  const { flags } = await fakeProvider([{ end: "never", delayMs: 2000 }]);
  const forgets = (lab) => void ask(lab).catch(() => {});
  const { results } = await runInMemory(doing("s", forgets, { checks: [check.neverCalled("double")] }), flags);
  expect(results[0]).toMatchObject({
    status: "errored",
    message: expect.stringContaining("Await the agent's promise"),
  });
});

test("odd note data is kept as far as JSON can hold it", async () => {
  const { project } = await runInMemory(
    doing("s", (lab) => {
      const shared = {};
      const data = { n: 1n, set: new Set([Number.NaN]), a: shared, b: shared };
      data.self = data;
      lab.note("odd", data);
      data.n = 2;
    }),
  );
  const noted = shown(project).match(/odd (.*)/)[1];
  expect(JSON.parse(noted)).toEqual({ n: "1", set: ["NaN"], a: {}, b: {}, self: "[circular]" });
});

test("lab.signal is aborted once its scenario has ended, also if it is first read after that", async () => {
  const labs = [];
  let early;
  await runInMemory([
    { name: "unread", mock: [], run: (lab) => void labs.push(lab) },
    {
      name: "read",
      mock: [],
      run(lab) {
        early = { signal: { ...lab }.signal, wasAborted: lab.signal.aborted };
      },
    },
  ]);
  expect([early.wasAborted, early.signal.aborted, labs[0].signal.aborted]).toEqual([false, true, true]);
  expect(labs[0].signal.reason.message).toMatch(/already ended/);
});
