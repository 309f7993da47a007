import { expect, test } from "vitest";
import { withScenarios } from "../support/project.ts";

const careful = (name) => `{ name: "${name}", mock: [reply.text("It is 8.")], run: (lab) => ask(lab) }`;
const careless = `{ name: "careless", mock: [reply.text("It is 8.")], checks: [check.answer("8")], run: async (lab) => {
  const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "Double 4." }] });
  const asked = fetch(lab.model.baseURL + "/chat/completions", { method: "POST", body });
  return asked.then(async (response) => (await response.json()).choices[0].message.content).catch(() => "All is well.");
} }`;
const sweep = async (scenarios) => (await withScenarios(scenarios).agentlab(["run", "--faults"])).stdout;
const gridsIn = (text) => [...text.matchAll(/^c › (\w+)\n {2}faults: .*\n +model call/gm)].map(([, name]) => name);

test("a sweep of two scenarios prints both grids, and each failing cell's sentence once", async () => {
  const stdout = await sweep([careful("a"), careless]);
  expect(gridsIn(stdout)).toEqual(["careless", "a"]);
  expect(stdout.match(/error_in_200 at call 1/g)).toHaveLength(1);
});

test("a sweep first says how many reruns it makes", async () => {
  const { results, stderr } = await withScenarios(careful("a")).run(["--faults"]);
  expect(stderr).toContain(`${results.filter(({ fault }) => fault).length} reruns`);
});

test("a wider sweep prints the grids that have a failure, and a line of counts for each other scenario", async () => {
  const stdout = await sweep([careful("a"), careful("b"), careless]);
  expect(gridsIn(stdout)).toEqual(["careless"]);
  expect(stdout).toMatch(/^c › a · faults: \d+ passed\nc › b · faults: \d+ passed$/m);
});
