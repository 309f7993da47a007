import { check } from "agentlab";
import { fakeProvider, says } from "./fake-provider.ts";
import { runInMemory } from "./in-process.ts";

/** Cases whose prompt is their number, and whose answer must be "right". */
export const cases = (count, fields = {}, system = "Answer.") =>
  Array.from({ length: count }, (_, n) => ({
    name: `case_${n}`,
    run: (lab) => lab.loop({ system, prompt: String(n) }),
    checks: [check.answer("right")],
    ...fields,
  }));

/** A model that gets case n right in its first `passes(n, model)` trials. For a negative count, its call fails. */
export function modelThat(passes) {
  const asked = new Map();
  return fakeProvider(({ messages, model }) => {
    const n = Number(messages.at(-1).content);
    asked.set(model + n, (asked.get(model + n) ?? 0) + 1);
    if (passes(n, model) < 0) return { status: 402, json: {} };
    return says(asked.get(model + n) <= passes(n, model) ? "right" : "wrong");
  });
}

export const runCases = async (scenarios, passes, options = {}) =>
  runInMemory(scenarios, { ...(await modelThat(passes)).flags, ...options });
