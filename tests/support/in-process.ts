// Runs scenarios in the test's own process, through the same planning, modes and store as the CLI.
import { defineTool, z } from "agentlab";
import { newScratch, removeScratch } from "../../src/base/files.ts";
import { resolveSettings } from "../../src/cli/settings/resolve.ts";
import { jsonOf } from "../../src/report/json.ts";
import { exitCodeOf } from "../../src/results/reporter.ts";
import { newRun, RunWriter } from "../../src/results/run-writer.ts";
import { openHost } from "../../src/runner/host.ts";
import { callTaker, runJob } from "../../src/runner/job.ts";
import { validateChapter } from "../../src/runner/loading/validate.ts";
import { manifestOf, planFaults, planScenario } from "../../src/runner/plan.ts";
import { Recorder } from "../../src/runner/recorder.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { applyEvent, emptyTrace } from "../../src/trace/events.ts";
import { project } from "./project.ts";

/**
 * Runs a chapter `c` with these scenarios, one result at a time, or with `together` all at once. `flags` are those of
 * `agentlab run` in camel case, `fields` the chapter's, and `env` what the settings see. It returns what `Project.run`
 * does, each scenario's last trace in `traces`, and the `project`, which a later call may be given.
 */
export async function runHere(scenarios, { env = {}, fields = {}, project: dir = project(), together, ...flags } = {}) {
  const chapter = validateChapter({ title: "A test", scenarios: [scenarios].flat(), ...fields });
  const [redactor, scratch, out] = [new Redactor(), newScratch(), dir.path("reports")];
  const { settings } = resolveSettings(dir.dir, flags, env, redactor);
  const outcome = { errors: [], chapters: [], interrupted: false, durationMs: 0 };
  const [traces, notices] = [{}, []];
  const onStray = (error) => outcome.errors.push({ message: error.message, exitCode: 3 });
  const host = openHost({ ...settings, redactor, scratch: () => scratch, onStray });
  const modeSettings = {
    ...settings,
    takeCall: callTaker(() => scratch, settings.maxCalls),
    recordCommand: ({ scenario }) => `agentlab run c --scenario ${scenario} --mode live --record`,
  };
  const names = chapter.scenarios.map(({ name, claim }) => ({ name, claim }));
  const info = { id: "c", file: "chapters/c.ts", title: chapter.title, source: "", scenarios: names };
  dir.has(info.file) || dir.write({ [info.file]: "" });
  const writer = new RunWriter(out, { ...newRun(out, dir.dir), faults: settings.faults });
  writer.addChapter(info);
  const recorder = new Recorder(settings, writer, redactor, {
    result: ({ summary, trace }) => Object.assign(traces, { [summary.scenario]: trace }),
    notice: (text) => notices.push(text),
    problem: (error) => outcome.errors.push(error),
  });

  async function runOne(job) {
    const trace = emptyTrace();
    const run = {
      scenario: chapter.scenarios.find(({ name }) => name === job.scenario),
      beforeEach: chapter.beforeEach,
      serial: chapter.serial,
      signal: new AbortController().signal,
      // As over the pipe.
      sink: (event) => applyEvent(trace, JSON.parse(JSON.stringify(event))),
      onLate: (error) => recorder.amend(job, error),
    };
    recorder.add({ job, trace, end: await runJob(job, run, modeSettings, host) });
  }

  async function runAll(planned) {
    recorder.expect(info, planned);
    const jobs = recorder.settleUnrun(planned);
    if (together) await Promise.all(jobs.map(runOne));
    else for (const job of jobs) await runOne(job);
  }

  let lastId = 0;
  const nextId = () => ++lastId;
  try {
    const planned = manifestOf(chapter).scenarios.flatMap((scenario) => planScenario("c", scenario, settings, nextId));
    await runAll(planned);
    recorder.conclude(info, planned);
    const surveyed = planned.filter(({ job }) => recorder.surveyOf(job));
    await runAll(surveyed.flatMap((each) => planFaults(each, recorder.surveyOf(each.job), nextId)));
  } finally {
    host.switchboard.takeOut();
    writer.end({ durationMs: 0, interrupted: false });
    removeScratch(scratch);
  }
  recorder.broken.signal.throwIfAborted();
  outcome.summaries = recorder.summaries;
  const { results, errors } = JSON.parse(jsonOf(outcome));
  const named = Object.fromEntries(results.map((result) => [result.scenario, result]));
  const statuses = Object.fromEntries(results.map((result) => [result.scenario, result.status]));
  return { results, errors, named, statuses, traces, notices, exitCode: exitCodeOf(outcome), project: dir };
}

export const double = defineTool({
  name: "double",
  description: "Doubles.",
  input: z.object({ n: z.number() }),
  run: ({ n }) => String(n * 2),
});

export const ping = defineTool({ name: "ping", description: "Pings.", input: z.object({}), run: () => "pong" });

export const ask = (lab, options = {}) => lab.loop({ prompt: "Double 4.", tools: [double, ping], ...options });
