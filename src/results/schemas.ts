// The schemas of a stored run. A file that passes them cannot crash the code that reads it.

import * as z from "zod";
import { objectOf } from "../base/json.ts";
import { HARMS } from "../scenario/verdict.ts";
import { ENDINGS, MODES, type Trace } from "../trace/span.ts";
import type { Summary } from "./result.ts";
import { body, flag, httpExchange, index, number, some, status, text, times } from "./schema-parts.ts";

const mode = z.enum(MODES);
const error = z.object({ name: text, message: text, stack: text.optional() });
const usage = some({
  inputTokens: number,
  outputTokens: number,
  cachedTokens: number,
  cacheWriteTokens: number,
  reasoningTokens: number,
});
const fault = z.object({ name: text, form: text.optional(), call: index });
const scenario = z.object({ name: text, claim: text.optional() });
export const runHeader = z.object({
  run: some({
    /** `plan` is a digest of the whole selection, so it is the same in every shard of one run. */
    shard: z.object({ index, count: index, plan: text }),
    /** Why live mode did not run, and how to run it. */
    liveHint: text,
    /** The chapters that the run set out to run. */
    selected: z.array(text),
    /** Only in format 1: all the chapters that the project had. */
    discovered: z.array(text),
    /** The live models, in the order in which the user chose them. */
    models: z.array(text),
    faults: flag,
    allFaults: flag,
    oneCell: flag,
    update: flag,
    /** The option that limited the run to some of its chapters' scenarios. */
    narrowed: z.enum(["scenario", "failed"]),
  }).extend({
    startedAt: text,
    pid: z.int().positive(),
    /** A digest of the path of the project's folder. */
    project: text,
  }),
});

export const loadedFiles = some({
  /** A digest of each project file that the run loaded, by path. */
  files: z.record(text, text),
  /** The paths of the files that each chapter loaded, by chapter id. */
  loaded: z.record(text, z.array(text)),
});

export const runError = z.object({
  chapter: text.optional(),
  /** The file of a chapter that did not load. */
  file: text.optional(),
  message: text,
  /** 2 if the run could not go as asked, 3 if something broke while it ran. */
  exitCode: z.literal([2, 3]),
});

export const runEnd = loadedFiles.extend({ durationMs: number, interrupted: flag });

export const runLine = z.union([
  z.object({ inputs: loadedFiles }),
  z.object({ gone: z.array(text) }),
  z.object({ error: runError }),
  z.object({ end: runEnd }),
]);

export const chapterHeader = z.object({
  chapter: z.object({
    /** The id becomes the file name of the chapter's page, so it may hold no path separator. */
    id: text.regex(/^[^/\\\0]+$/),
    /** Relative to the project's folder. */
    file: text,
    title: text,
    about: text.optional(),
    /** The minimum share of results that pass, under `passed`, and the minimum mean of each score, under its name. */
    threshold: z.record(text, number).optional(),
    /** A digest of the chapter's source. */
    source: text,
    scenarios: z.array(scenario),
    /** The chapter is a test file, so a test runner may have run only some of its scenarios. */
    test: flag.optional(),
    /** The chapter is a command that `agentlab trace` ran. It has no file, and is no test. */
    traced: flag.optional(),
  }),
});

export const plannedLine = z.object({
  planned: z.array(z.tuple([index, mode, text.nullable(), index, fault.nullable()])),
});

export const scenarioLine = z.object({ scenario });

function isPattern([source, flags]: [string, string]): boolean {
  try {
    return new RegExp(source, flags).global;
  } catch {
    return false;
  }
}

const totals = usage.extend({ calls: index, reused: index.optional(), costUsd: number.optional() });

export const summaryLine: z.ZodType<{ summary: Summary }> = z.object({
  summary: some({
    target: text,
    model: text,
    fault,
    message: text,
    answer: text,
    error,
    passRate: number,
    recording: z.object({
      recordedAt: text,
      durationMs: number,
      server: text.optional(),
      passed: z.literal(true).optional(),
    }),
    files: z.array(text),
    warnings: z.array(text),
    failedWhenRecorded: flag,
    otherModels: z.array(text),
    tools: z.object({ declared: z.array(text), called: z.array(text), refused: z.array(text).optional() }),
    interrupted: z.literal(true),
    miss: z.object({ text, isInTool: flag.optional() }),
    covered: z.array(z.object({ call: index, faults: z.array(text), scenario: text, at: index })),
    faultOutcome: some({ harm: z.enum(HARMS), should: text, weakness: text, place: text, isAccident: flag }).extend({
      did: text,
      mark: z.enum(["recovered", "threw", "failed", "undecided"]),
    }),
    changing: z.array(z.tuple([text, text]).refine(isPattern)),
  }).extend({
    chapter: text,
    scenario: text,
    mode,
    trial: index,
    status: z.enum(["passed", "failed", "errored", "skipped"]),
    checks: z.array(
      some({
        expected: text,
        actual: text,
        span: index,
        order: z.array(text),
        basis: z.enum(["seen", "wire"]),
        name: text,
        score: number,
        about: z.object({ tool: text, arguments: z.array(text), spans: z.array(z.number()).optional() }),
      }).extend({
        label: text,
        status: z.enum(["passed", "failed", "skipped"]),
      }),
    ),
    totals,
    paid: totals.optional(),
    startedAt: text,
    durationMs: number,
  }),
});

const refs = z.array(z.tuple([index, index]));
const call = z.object({ id: text, name: text, arguments: text });
const exchange = times.extend({
  dialect: text.optional(),
  method: text,
  url: text,
  model: text,
  startMs: number,
  headers: index,
  body: z.record(text, some({ list: refs, ref: index })),
  context: refs,
  tools: refs,
  defaulted: z.array(text),
  ...some({
    response: body.extend({ status, headers: index }),
    reply: z.object({
      text,
      reasoning: text.optional(),
      calls: z.array(call),
      hosted: z.array(call.extend({ result: text.optional(), error: text.optional() })).optional(),
      otherCalls: z.array(call).optional(),
      finish: text,
      rawFinish: text.optional(),
    }),
    usage,
    costUsd: number,
    failure: z.object({ message: text, status: number.optional() }),
    fault: text,
    service: text,
    recorded: times,
  }).shape,
});
const edges = z.array(z.object({ from: text, to: text }));
const span = some({
  parent: index,
  durationMs: number,
  error,
  notes: z.array(z.object({ name: text, atMs: number, files: z.array(text).optional() })),
}).extend({ id: index, name: text, startMs: number });

const traceShape = z.object({
  spans: z.array(
    z.discriminatedUnion("kind", [
      span.extend({ kind: z.enum(["scenario", "step", "agent", "node", "judge", "user"]) }),
      span.extend({ kind: z.literal("message"), said: text, answered: text.optional() }),
      span.extend({ kind: z.literal("http"), exchange: httpExchange.optional() }),
      span.extend({ kind: z.literal("turn"), turn: number }),
      span.extend({ kind: z.enum(["model", "embedding", "service"]), attempts: z.array(exchange) }),
      span.extend({
        kind: z.literal("tool"),
        ...some({ result: text, outcome: text, doubt: text, answers: z.tuple([index, index, index]) }).shape,
      }),
      span.extend({
        kind: z.literal("process"),
        ...some({ stdout: text, stderr: text, signal: text.nullable() }).shape,
      }),
      span.extend({
        kind: z.literal("graph"),
        graph: z.object({ nodes: z.array(text), edges }),
        taken: edges.optional(),
      }),
    ]),
  ),
  pool: z.array(z.unknown()),
  loops: z.array(z.object({ span: index, ended: z.enum(ENDINGS) })),
  output: text,
});

/** Whether each span's id is its index, its parents lead to the scenario's span, and its references are within the pool. */
function isConsistent({ spans, pool }: Trace): boolean {
  const rooted = new Set([0]);
  return spans.every((each, at) => {
    const path: number[] = [];
    for (let id = at; !rooted.has(id); id = spans[id]?.parent ?? 0) if (path.push(id) > spans.length) return false;
    for (const id of path) rooted.add(id);
    const lists = "attempts" in each ? each.attempts.flatMap(({ context, tools }) => [...context, ...tools]) : [];
    return (
      each.id === at &&
      (at > 0 || each.parent === undefined) &&
      lists.every(([first, count]) => first + count <= pool.length)
    );
  });
}

// The cast is safe, because the shape is checked first.
export const isTrace = (value: unknown): value is Trace =>
  traceShape.safeParse(value).success && isConsistent(value as Trace);

export const isResult = (value: unknown): boolean =>
  summaryLine.safeParse(value).success && isTrace(objectOf(value).trace);
