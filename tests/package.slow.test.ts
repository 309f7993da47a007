import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { execute, Project, project, ROOT } from "./support/project.ts";

/** A project with the files that `npm pack` would publish, their dependencies, and no optional peer. */
function installed(files = {}) {
  const { files: published, dependencies } = JSON.parse(fs.readFileSync(join(ROOT, "package.json"), "utf8"));
  const p = project({ "package.json": '{ "type": "module" }', ...files }).link(
    ...Object.keys(dependencies),
    "@types/node",
  );
  for (const name of ["package.json", ...published.filter((entry) => fs.existsSync(join(ROOT, entry)))]) {
    fs.cpSync(join(ROOT, name), p.path(`node_modules/agentlab/${name}`), { recursive: true });
  }
  return Object.assign(new Project(p.dir), {
    agentlab: (args) => execute(process.execPath, ["node_modules/agentlab/bin/agentlab.js", ...args], { cwd: p.dir }),
  });
}

test("installed without its peers, it runs the shipped chapters and says how to get the rest", async () => {
  const p = installed();
  const { exitCode, results, stderr } = await p.run(["ch12", "ch23", "ch31", "ch32", "--mode", "mock"]);
  expect([exitCode, ...new Set(results.map(({ chapter, status }) => `${chapter} ${status}`))]).toEqual([
    2,
    "ch12_supervisor passed",
    "ch31_stop_resume passed",
  ]);
  expect(stderr).toMatch(/ch23_mcp\S* did not load.*\n.*npm install --save-dev @modelcontextprotocol\/client@\d/);
  expect(stderr).toMatch(/ch32_graph\S* did not load.*\n.*npm install --save-dev @langchain\/core@\d/);
  expect((await p.run(["ch32"])).exitCode).toBe(2);
  expect((await p.run(["ch12", "--mode", "mock"])).exitCode).toBe(0);
});

test("the published types accept init's chapter, and refuse a wrong tool argument", async () => {
  const wrong = [
    'defineTool({ name: "t", description: "", input: z.object({ n: z.number() }), run: ({ m }) => m });',
    'reply.call(tool, { n: "four" });',
    "check.calledTool(tool, { m: 4 });",
    'defineChapter({ title: "t", scenarios: [{ name: "s", run: (lab) => lab.loop({ promt: "p" }) }] });',
    'check.ended("finished");',
  ];
  const head = `import { check, defineChapter, defineTool, reply, z } from "agentlab";
    const tool = defineTool({ name: "t", description: "", input: z.object({ n: z.number() }), run: ({ n }) => n.toFixed() });`;
  const compilerOptions = { strict: true, module: "nodenext", target: "es2022", noEmit: true, types: ["node"] };
  const p = installed({
    "wrong.ts": [head, ...wrong].join("\n"),
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  await p.agentlab(["init"]);
  const { stdout } = await execute(join(ROOT, "node_modules/.bin/tsc"), [], { cwd: p.dir });
  expect(stdout.match(/^\S+\(\d+/gm), stdout).toEqual(wrong.map((_, at) => `wrong.ts(${at + 3}`));
});
