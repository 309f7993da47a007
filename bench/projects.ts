import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type AgentSize, agentOf, SMALL, scenariosOf, scriptOf } from "./agent.ts";
import type { Program } from "./measure.ts";
import { REALISTIC_CHAPTER } from "./realistic.ts";

export const ROOT: string = dirname(import.meta.dirname);
export const CLI: string = join(ROOT, "bin/agentlab.js");
const PACKAGES = ["openai", "zod", "ai", "@ai-sdk", "vitest", "@vitest"];
const VITEST = join(ROOT, "node_modules/vitest/vitest.mjs");

/** The job of each contender: scenarios with two checks, on one unchanged agent. */
export class Projects {
  readonly #scratch: string;

  constructor(scratch: string) {
    this.#scratch = scratch;
  }

  agentlab(count: number, size: AgentSize = SMALL): Program {
    const source = `import { check, defineChapter, reply } from "agentlab";
      import { converse } from "../agent.mjs";
      export default defineChapter({ title: "Cases", scenarios: ${scenariosOf(count, size)} });`;
    return { cwd: this.folder({ "agent.mjs": agentOf(size), "chapters/cases.ts": source }), args: [CLI, "run"] };
  }

  /** One scenario whose `run` returns this expression. */
  doing(expression: string): Program {
    const source = `export default { scenarios: [{ name: "one", mock: [], run: (lab) => ${expression} }] };`;
    return { cwd: this.folder({ "chapters/cases.ts": source }), args: [CLI, "run"] };
  }

  /** A chapter with this source. */
  chapter(source: string): string {
    return this.folder({ "chapters/cases.ts": source });
  }

  /** One scenario of many turns, each with a tool result of its own. */
  longScenario(turns: number, resultBytes: number): Program {
    const source = `import { randomBytes } from "node:crypto";
      import { defineChapter, defineTool, reply, z } from "agentlab";
      const run = () => randomBytes(${resultBytes / 2}).toString("hex");
      const priceOf = defineTool({ name: "price_of", description: "A price.", input: z.object({ item: z.string() }), run });
      export default defineChapter({ title: "Cases", scenarios: [{
        name: "long",
        timeoutMs: 600_000,
        mock: [...Array(${turns - 1}).fill(reply.call("price_of", { item: "milk" })), reply.text("Done.")],
        run: (lab) => lab.loop({ prompt: "Go on.", tools: [priceOf], maxTurns: ${turns} }),
      }] });`;
    return { cwd: this.folder({ "chapters/cases.ts": source }), args: [CLI, "run"] };
  }

  /** The `openai` client on a scripted fetch, with no tracing and no report. */
  floor(count: number, size: AgentSize = SMALL): Program {
    const main = `import assert from "node:assert";
      import { scriptCase } from "./script.mjs";
      import { converse } from "./agent.mjs";
      for (let n = 0; n < ${count}; n++) {
        scriptCase(n);
        const messages = await converse(n);
        assert.equal(messages[2].tool_calls[0].function.name, "price_of");
        assert.match(messages.at(-1).content, /1\\.20/);
      }`;
    return {
      cwd: this.folder({ "agent.mjs": agentOf(size), "script.mjs": scriptOf(size), "main.mjs": main }),
      args: ["main.mjs"],
    };
  }

  vitest(count: number, size: AgentSize = SMALL): Program {
    const suite = `import { expect, test } from "vitest";
      import { scriptCase } from "./script.mjs";
      import { converse } from "./agent.mjs";
      for (let n: number = 0; n < ${count}; n++) {
        test("case " + n, async ({ annotate }) => {
          scriptCase(n);
          const messages = await converse(n);
          await annotate("messages", { body: JSON.stringify(messages), bodyEncoding: "utf-8", contentType: "application/json" });
          expect(messages[2].tool_calls[0].function.name).toBe("price_of");
          expect(messages.at(-1).content).toMatch(/1\\.20/);
        });
      }`;
    const cwd = this.folder({ "agent.mjs": agentOf(size), "script.mjs": scriptOf(size), "cases.test.ts": suite });
    return {
      cwd,
      args: [VITEST, "run", "--reporter=default", "--reporter=html"],
    };
  }

  /** The same scenarios as tests of vitest, with agentlab's plugin. */
  underVitest(count: number): Program {
    const config = `import { agentlab } from "agentlab/vitest"; export default { plugins: [agentlab()] };`;
    const suite = `import { check, reply } from "agentlab";
      import { runScenario } from "agentlab/test";
      import { test } from "vitest";
      import { converse } from "./agent.mjs";
      for (const scenario of ${scenariosOf(count, SMALL)}) test(scenario.name, () => runScenario(scenario));`;
    const cwd = this.folder({ "agent.mjs": agentOf(SMALL), "vitest.config.ts": config, "cases.test.ts": suite });
    return { cwd, args: [VITEST, "run"] };
  }

  /** Its live run fails a check, so that the page has a failure to open at. */
  realistic(flags: string[]): Program {
    return { cwd: this.folder({ "chapters/cases.ts": REALISTIC_CHAPTER }), args: [CLI, "run", ...flags], exitCode: 1 };
  }

  empty(): string {
    return mkdtempSync(join(this.#scratch, "project-"));
  }

  folder(files: Record<string, string>): string {
    const folder = this.empty();
    mkdirSync(join(folder, "node_modules"));
    symlinkSync(ROOT, join(folder, "node_modules/agentlab"));
    for (const name of PACKAGES) symlinkSync(join(ROOT, "node_modules", name), join(folder, "node_modules", name));
    for (const [name, text] of Object.entries({ "package.json": '{ "type": "module" }', ...files })) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
    return folder;
  }
}
