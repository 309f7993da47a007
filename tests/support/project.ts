import { spawn } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { isAlive } from "./is-alive.mjs";

export const ROOT = dirname(dirname(import.meta.dirname));
export const CLI = join(ROOT, "bin/agentlab.js");

/** Runs a program with none of the shell's keys or base URLs. The promise has the process as `child`. */
export function execute(command, args, { cwd, env = {} } = {}) {
  const { PATH, HOME, TMPDIR } = process.env;
  const child = spawn(command, args, { cwd, env: { PATH, HOME, TMPDIR, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text;
    });
  }
  const done = new Promise((resolve, reject) => {
    child
      .on("error", reject)
      .on("close", (exitCode) => resolve({ ...seen, exitCode, output: seen.stdout + seen.stderr }));
  });
  return Object.assign(done, { child, seen });
}

/** A user's project folder, with nothing installed. */
export class Project {
  constructor(dir) {
    this.dir = dir;
  }

  path(name) {
    return join(this.dir, name);
  }

  write(files) {
    for (const [name, content] of Object.entries(files)) {
      fs.mkdirSync(dirname(this.path(name)), { recursive: true });
      fs.writeFileSync(this.path(name), content);
    }
    return this;
  }

  /** Makes packages of this repository's importable, as if installed. */
  link(...packages) {
    for (const name of packages) {
      const target = this.path(`node_modules/${name}`);
      fs.mkdirSync(dirname(target), { recursive: true });
      fs.symlinkSync(name === "agentlab" ? ROOT : join(ROOT, "node_modules", name), target);
    }
    return this;
  }

  read(name) {
    return fs.readFileSync(this.path(name), "utf8");
  }

  has(name) {
    return fs.existsSync(this.path(name));
  }

  /** The files under a folder, as paths from the project. */
  files(folder) {
    const names = this.has(folder) ? fs.readdirSync(this.path(folder), { recursive: true }) : [];
    return names.map((name) => join(folder, name)).filter((name) => fs.statSync(this.path(name)).isFile());
  }

  /** The text of all that agentlab stored. */
  stored() {
    return [...this.files("reports"), ...this.files("recordings")].map((name) => this.read(name)).join("\n");
  }

  /** The lines that chapters made with `chapter()` passed to `log`. */
  logged() {
    return this.has("log.txt") ? this.read("log.txt").split("\n").slice(0, -1) : [];
  }

  agentlab(args, env) {
    return execute(process.execPath, [CLI, ...args], { cwd: this.dir, env });
  }

  /** `agentlab run --json`, parsed. `named` has each scenario's last result, and `statuses` its status. */
  async run(args = [], env = {}) {
    const ran = await this.agentlab(["run", "--json", ...args], env);
    if (!ran.stdout) throw new Error(`agentlab printed no JSON:\n${ran.stderr}`);
    const { results, errors } = JSON.parse(ran.stdout);
    const named = Object.fromEntries(results.map((result) => [result.scenario, result]));
    const statuses = Object.fromEntries(results.map((result) => [result.scenario, result.status]));
    return { ...ran, results, errors, named, statuses };
  }
}

/** A project that is deleted when the test ends. */
export function project(files = {}) {
  const dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "agentlab test ")));
  onTestFinished(() => fs.rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  return new Project(dir).write(files);
}

/**
 * A chapter's source. Its scenarios may use the tools `double({ n })` and `ping({})`, which log their runs, `log(text)`,
 * `sleep(ms)`, and `ask(lab, options)`, a loop with both tools.
 */
export function chapter(scenarios, { top = "", fields = "" } = {}) {
  return `import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { check, defineChapter, defineTool, mask, nodeArgs, reply, snapshotLog, traceTool, z } from "agentlab";
const log = (text: unknown): string => (appendFileSync("log.txt", text + "\\n"), String(text));
const double = defineTool({ name: "double", description: "Doubles.", input: z.object({ n: z.number() }), run: ({ n }) => log(n * 2) });
const ping = defineTool({ name: "ping", description: "Pings.", input: z.object({}), run: () => log("pong") });
const ask = (lab, options = {}) => lab.loop({ prompt: "Double 4.", tools: [double, ping], ...options });
${top}
export default defineChapter({ title: "A test", ${fields} scenarios: [${[scenarios].flat().join(",\n")}] });
`;
}

/** A project whose one chapter, `c`, has these scenarios. */
export const withScenarios = (scenarios, options) => project({ "chapters/c.ts": chapter(scenarios, options) });

export async function eventually(condition, what) {
  for (let tries = 0; !condition(); tries++) {
    if (tries > 3000) throw new Error(`This never happened: ${what}`);
    await sleep(20);
  }
}

export async function expectToEnd(pid) {
  for (let tries = 0; isAlive(pid); tries++) {
    if (tries > 500) throw new Error(`Process ${pid} is still running.`);
    await sleep(20);
  }
}

/** A scenario that passes under mock, and under live against `doubler`. */
export const doubling = (name = "doubles", fields = "") => `{
  name: ${JSON.stringify(name)},
  mock: [reply.call("double", { n: 4 }), reply.text("Eight: 8.")],
  run: (lab) => ask(lab),
  checks: [check.calledTool("double", { n: 4 }), check.answer("8")],
  ${fields}
}`;

/** A scenario with no script to speak of, whose `run` has this body. */
export const doing = (name, body, fields = "") =>
  `{ name: "${name}", mock: [], run: async (lab) => { ${body} }, ${fields} }`;
