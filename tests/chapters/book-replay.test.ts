import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, ROOT } from "../support/project.ts";

test("in an empty folder with no key, a shipped chapter has a real model's column, and says that it is a replay", async () => {
  const folder = project();
  const { exitCode, output } = await folder.agentlab(["run", "ch12"]);
  expect(exitCode).toBe(0);
  expect(output).toMatch(/a replay of a recorded run.*--model/);
  expect(output.match(/passed .* replay SmolLM2/g)).toHaveLength(2);
  expect(folder.read("reports/ch12_supervisor.html")).toMatch(/SmolLM2-1\.7B-Instruct-Q8_0.*served by llama\.cpp/s);
});

test("the manual counts the recordings that ship, and none of them is of a failure", () => {
  const page = fs.readFileSync(join(ROOT, "docs/guides/local-model.md"), "utf8");
  const listed = [...page.matchAll(/^\| `(ch\w+)` .*\| (\d+) of \d+ +\|$/gm)].map(([, id, count]) => [
    id,
    Number(count),
  ]);
  const shipped = fs.readdirSync(join(ROOT, "recordings")).map((id) => {
    const files = fs.readdirSync(join(ROOT, "recordings", id)).map((name) => join(ROOT, "recordings", id, name));
    const recordings = files.map((file) => JSON.parse(fs.readFileSync(file, "utf8")));
    return [id, recordings.filter(({ failed, calls }) => !failed && calls.length > 0).length];
  });
  expect(shipped).toEqual(listed.filter(([, count]) => count > 0));
});
