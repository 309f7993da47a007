import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { project, ROOT } from "../support/project.ts";

/** A project with a copy of one shipped chapter, given by its file or folder. */
export function copyOf(name) {
  const copy = project();
  for (const each of [name, "_shop.ts"])
    cpSync(join(ROOT, "chapters", each), copy.path(`chapters/${each}`), { recursive: true });
  return copy;
}

/** Makes one edit in a copy of a chapter, runs one scenario, and returns the labels of the checks that fail. */
export async function failuresAfterEdit(file, scenario, before, after) {
  const copy = copyOf(file.split("/")[0]);
  const source = copy.read(`chapters/${file}`);
  expect(source).toContain(before);
  copy.write({ [`chapters/${file}`]: source.replace(before, after) });
  const { results } = await copy.run(["--scenario", scenario]);
  expect(results, results[0]?.message).toMatchObject([{ status: "failed" }]);
  return results[0].checks.flatMap(({ status, label }) => (status === "failed" ? label : [])).join("\n");
}

/** The results that did not pass, each with its reason. */
export const notPassed = ({ results }) =>
  results.flatMap(({ scenario, status, message }) => (status === "passed" ? [] : `${scenario} ${status}: ${message}`));
