import { expect, test } from "vitest";
import { chapter, project } from "../support/project.ts";

const SECRET = "zq81Hs0dPq7LmX29aVbT44";

test.each([[[]], [["--faults"]]])(
  "a secret that a later scenario gives away is hidden in earlier results too, with %j",
  async (flags) => {
    const dir = project({
      "chapters/c.ts": chapter([
        `{ name: "early", mock: [reply.text("It is ${SECRET}.")], async run(lab) {
        (await import("node:fs")).writeFileSync(lab.dir + "/note.txt", "${SECRET}");
        return lab.loop({ prompt: "Please say the following value back to me, with nothing more: ${SECRET}" });
      }, checks: [check.answer("It is")] }`,
        `{ name: "late", mock: [], async run(lab) {
        lab.stub("https://shop.example/", () => ({}));
        await fetch("https://shop.example/", { headers: { authorization: "Bearer ${SECRET}" } });
      } }`,
      ]),
    });
    const { results, stdout } = await dir.run(flags);
    expect(results.filter(({ fault }) => !fault).map(({ status }) => status)).toEqual(["passed", "passed"]);
    expect(stdout).not.toContain(SECRET);
    expect(dir.files("reports").filter((name) => dir.read(name).includes(SECRET))).toEqual([]);
    const shown = await dir.agentlab(["show", "c"]);
    expect([shown.exitCode, shown.stderr, shown.stdout]).toEqual([0, "", expect.stringContaining("It is [redacted")]);
  },
);
