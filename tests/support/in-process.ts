// Runs scenarios in the test's own process, through the same planning, modes and store as the CLI.

import { check, defineTool, reply, z } from "agentlab";
import { beforeEach } from "vitest";
import { newScratch, removeScratch } from "../../src/base/files.ts";
import { plainLine } from "../../src/base/text.ts";
import { show } from "../../src/cli/commands/show.ts";
import { resolveSettings } from "../../src/cli/settings/resolve.ts";
import { matchScenarios } from "../../src/cli/settings/selection.ts";
import { jsonOf } from "../../src/report/json.ts";
import { exitCodeOf } from "../../src/results/reporter.ts";
import { newRun, RunWriter } from "../../src/results/run-writer.ts";
import { callTaker } from "../../src/runner/create-responder.ts";
import { liveEnvironment, offlineEnvironment } from "../../src/runner/environment.ts";
import { openHost } from "../../src/runner/host.ts";
import { runJob } from "../../src/runner/job.ts";
import { validateChapter } from "../../src/runner/loading/validate.ts";
import { isCertain, runInOrder } from "../../src/runner/order.ts";
import { manifestOf, planChapter, planFaults } from "../../src/runner/plan.ts";
import { ResultCollector } from "../../src/runner/result-collector.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { applyEvent, emptyTrace } from "../../src/trace/events.ts";
import { project } from "./project.ts";

function setEnvironment(variables) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  for (const [name, value] of Object.entries(variables)) if (value !== undefined) process.env[name] = value;
}

/**
 * Runs a chapter with these scenarios, one result at a time. Its options are the flags of `agentlab run` in camel case,
 * and:
 * - `id`, `source` and `fields`: the chapter's id, the digest of its source, and its other fields
 * - `env`: variables that the settings see
 * - `shell`: variables that the scenarios see too, with the dummy keys that their own process would have
 * - `project`: where it runs, such as that of an earlier call
 * - `together`: run all results at once
 * - `pages`: also write the pages and prune the store
 *
 * It returns what `Project.run` does, each scenario's last trace in `traces`, and the `project`.
 */
export async function runHere(scenarios, options = {}) {
  const { id = "c", source = "", fields, env, shell, project: dir = project(), together, pages, ...flags } = options;
  const chapter = validateChapter({ title: "A test", scenarios: [scenarios].flat(), ...fields });
  const [redactor, scratch, out] = [new Redactor(), newScratch(), dir.path(flags.out ?? "reports")];
  const { settings } = resolveSettings(dir.dir, flags, { ...shell, ...env }, redactor);
  const ownEnvironment = { ...process.env };
  const outcome = { errors: [], chapters: [], interrupted: false, durationMs: 0 };
  const [traces, notices] = [{}, []];
  const onStray = (error) => outcome.errors.push({ message: error.message, exitCode: 3 });
  const host = openHost({ ...settings, redactor, scratch: () => scratch, onStray });
  const modeSettings = {
    ...settings,
    takeCall: callTaker(() => scratch, settings.maxCalls),
    updateCommand: ({ scenario }) => `agentlab run ${id} --scenario ${scenario} --update`,
  };
  const names = chapter.scenarios.map(({ name, claim }) => ({ name, claim }));
  const info = {
    id,
    file: `chapters/${id}.ts`,
    title: chapter.title,
    source,
    scenarios: names,
    threshold: manifestOf(chapter).threshold,
  };
  dir.has(info.file) || dir.write({ [info.file]: "" });
  const writer = new RunWriter(out, {
    ...newRun(out, dir.dir),
    faults: settings.faults,
    update: settings.update,
    narrowed: settings.narrowed,
    models: settings.targets.map(({ label }) => label),
  });
  writer.addChapter(info);
  const reporter = {
    result: ({ summary, trace }) => Object.assign(traces, { [summary.scenario]: trace }),
    notice: (text) => notices.push(text),
    problem: (error) => outcome.errors.push(error),
  };
  const collector = new ResultCollector(settings, writer, redactor, reporter);

  async function runOne(job) {
    if (shell) {
      const given = { ...ownEnvironment, ...settings.env };
      setEnvironment(job.mode === "live" ? liveEnvironment(given, settings.redirect) : offlineEnvironment(given));
    }
    const trace = emptyTrace();
    const run = {
      scenario: chapter.scenarios.find(({ name }) => name === job.scenario),
      beforeEach: chapter.beforeEach,
      serial: chapter.serial,
      signal: new AbortController().signal,
      // As over the pipe.
      sink: (event) => applyEvent(trace, JSON.parse(JSON.stringify(event))),
      onLate: (error) => collector.amend(job, error),
    };
    collector.add({ job, trace, end: await runJob(job, run, modeSettings, host) });
  }

  async function runAll(planned) {
    const jobs = collector.settleUnrun(planned);
    if (together) await Promise.all(jobs.map(runOne));
    else for (const job of jobs) await runOne(job);
  }

  let lastId = 0;
  const nextId = () => ++lastId;
  try {
    const isChosen = matchScenarios(
      flags.scenario,
      names.map(({ name }) => name),
    );
    const chosen = manifestOf(chapter).scenarios.filter(({ name }) => isChosen(name));
    const planned = planChapter(info, chosen, settings, nextId);
    collector.expect(info, planned.filter(isCertain));
    await runInOrder(info, planned, collector, runAll);
    const surveyed = planned.filter(({ job }) => collector.surveyOf(job));
    const cells = surveyed.flatMap((each) => planFaults(each, collector.surveyOf(each.job), settings, nextId));
    collector.expect(info, cells);
    await runAll(cells);
  } finally {
    host.interceptors.remove();
    if (shell) setEnvironment(ownEnvironment);
    writer.end({ durationMs: 0, interrupted: false });
    removeScratch(scratch);
  }
  collector.broken.signal.throwIfAborted();
  Object.assign(outcome, { summaries: collector.summaries, chapters: [info], writer });
  if (pages) {
    const { publishRun } = await import("../../src/report/pages.ts");
    await publishRun(writer, Object.assign(outcome, { project: dir.dir }), reporter);
  }
  const { results, errors, ...figures } = JSON.parse(jsonOf(outcome));
  const named = Object.fromEntries(results.map((result) => [result.scenario, result]));
  const statuses = Object.fromEntries(results.map((result) => [result.scenario, result.status]));
  const findings = outcome.pages?.findings.map(plainLine).join("\n");
  return {
    ...figures,
    results,
    errors,
    named,
    statuses,
    traces,
    notices,
    findings,
    exitCode: exitCodeOf(outcome),
    project: dir,
  };
}

/** What `agentlab show` prints for the chapter. `flags` are its own, in camel case. */
export function shown(dir, { id = "c", ...flags } = {}) {
  const lines = [];
  const warn = (problem) => {
    throw new Error(problem);
  };
  show(id, { out: dir.path("reports"), ...flags }, { print: (text) => lines.push(`${text}\n`), warn });
  return lines.join("");
}

/** What the running test has passed to `log`. The tools below log their results. */
export const logged = [];
beforeEach(() => {
  logged.length = 0;
});

export function log(value) {
  logged.push(String(value));
  return String(value);
}

export const double = defineTool({
  name: "double",
  description: "Doubles.",
  input: z.object({ n: z.number() }),
  run: ({ n }) => log(n * 2),
});

export const ping = defineTool({ name: "ping", description: "Pings.", input: z.object({}), run: () => log("pong") });

export const ask = (lab, options = {}) => lab.loop({ prompt: "Double 4.", tools: [double, ping], ...options });

/** A tool with no arguments. */
export const toolOf = (name, run, more = {}) =>
  defineTool({ name, description: "", input: z.object({}), run, ...more });

/** A scenario that passes under mock, and under live against `doubler`. */
export const doubling = (name = "doubles", fields = {}) => ({
  name,
  mock: [reply.call("double", { n: 4 }), reply.text("Eight: 8.")],
  run: ask,
  checks: [check.calledTool("double", { n: 4 }), check.answer("8")],
  ...fields,
});

/** A scenario with no script to speak of. */
export const doing = (name, run, fields = {}) => ({ name, mock: [], run, ...fields });
