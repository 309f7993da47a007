import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { githubAnnotations, githubSummary } from "../../src/report/github.ts";
import { writeJunit } from "../../src/report/junit.ts";
import { outcomeOf, summaryOf } from "./traces.ts";

const folder = mkdtempSync(join(tmpdir(), "agentlab-exports-"));
afterAll(() => rmSync(folder, { recursive: true }));

const seeded = { seed: 7, numRuns: 200 };
const anyText = fc.string({
  unit: fc.oneof(fc.constantFrom(..."\r\n\u001b\u202e%:,|`<>&\ud800"), fc.string({ unit: "binary", maxLength: 2 })),
});
const failed = (fields) => summaryOf({ status: "failed", message: "It was wrong.", ...fields });

function junit(results, errors = []) {
  writeJunit(join(folder, "junit.xml"), outcomeOf(results, errors));
  return readFileSync(join(folder, "junit.xml"), "utf8");
}

describe("JUnit", () => {
  test("judges trials together, by the scenario's pass rate", () => {
    const trials = (passRate) =>
      [1, 2, 3, 4, 5].map((trial) => (trial === 3 ? failed : summaryOf)({ mode: "live", trial, passRate }));
    expect(junit(trials())).toMatch(/tests="1" failures="1".*<failure message="4 of 5 trials passed · It was wrong."/s);
    expect(junit(trials(0.8))).toMatch(/tests="1" failures="0".*<system-out>4 of 5 trials passed \(needs 80%\)/s);
  });

  test("has errored and skipped results, and run errors as errors", () => {
    const results = [summaryOf({ status: "errored" }), summaryOf({ scenario: "later", status: "skipped" })];
    const xml = junit(results, [{ chapter: "broken", message: "It does not load.", exitCode: 2 }]);
    expect(xml).toContain('tests="3" failures="0" errors="2" skipped="1"');
    expect(xml).toContain('<error message="It does not load.">');
  });

  test("keeps markup, entities and control characters as text", () => {
    expect(junit([failed({ scenario: '<a> &amp; &nbsp; "\0' })])).toContain(
      'name="&lt;a&gt; &amp;amp; &amp;nbsp; &quot;\\u0000 [mock]"',
    );
  });

  test("leaves someone else's file alone", () => {
    writeFileSync(join(folder, "theirs.xml"), "<theirs/>");
    expect(() => writeJunit(join(folder, "theirs.xml"), outcomeOf([]))).toThrow(/not written by agentlab/);
    expect(readFileSync(join(folder, "theirs.xml"), "utf8")).toBe("<theirs/>");
  });
});

describe("GitHub", () => {
  test("gets one command for a failure, and one table row, whatever its text", () => {
    fc.assert(
      fc.property(anyText, (text) => {
        const results = [failed({ scenario: text, message: text })];
        expect(githubAnnotations(outcomeOf(results), "")).toEqual([
          expect.stringMatching(/^::error title=[^:,\p{Cc}]*::[^\r\n]*$/u),
        ]);
        const row = githubSummary(outcomeOf(results))
          .split("\n")
          .find((line) => line.startsWith("| ✗"));
        expect(row).toMatch(/^\| ✗ failed (\| <code>[^<>|`[\]*\p{Cc}]*<\/code> ){4}\|$/u);
      }),
      seeded,
    );
  });

  test("gets the chapter's file, and the line that threw", () => {
    const error = { name: "Error", message: "kaboom", stack: "at run (chapters/shop.ts:12:5)" };
    const [command] = githubAnnotations(
      outcomeOf([failed({ status: "errored", error })], [], [{ id: "shop", file: "chapters/shop.ts" }]),
      "",
    );
    expect(command).toMatch(
      /^::error file=chapters\/shop.ts,line=12,title=shop › buys \[mock\]::errored: It was wrong.%0A {2}at run/,
    );
  });

  test("gets a summary under its limit, which says what is left out", () => {
    const results = Array.from({ length: 5000 }, (_, n) =>
      failed({ scenario: `case ${n}`, message: "<é>".repeat(300) }),
    );
    const summary = githubSummary(outcomeOf(results));
    expect(Buffer.byteLength(summary)).toBeLessThan(2 ** 20);
    expect(summary).toMatch(/^## agentlab: 0 passed, 5000 failed\n.*and \d+ more rows/s);
  });
});
