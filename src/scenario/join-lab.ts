import { messageOf } from "../base/errors.ts";
import { neverJudged } from "../checks/check-type.ts";
import { secretsInEnvironment } from "../secrets/find.ts";
import { Redactor } from "../secrets/redactor.ts";
import { fetchInSpan, readLink, report } from "../tap/children/link.ts";
import { Tracer } from "../trace/tracer.ts";
import { createLab } from "./create-lab.ts";
import type { Lab } from "./lab.ts";

const notInChild = (what: string) => (): never => {
  throw new Error(`${what} is not available in a child process. Call it in the scenario.`);
};

/** One that throws does not stop the rest. */
async function runAll(cleanups: (() => unknown)[]): Promise<void> {
  const next = cleanups.shift();
  if (!next) return;
  try {
    await next();
  } finally {
    await runAll(cleanups);
  }
}

/** In a program that `lab.spawn` started: runs `body` with a `lab` whose spans, notes and checks join that result. */
export async function joinLab<T>(body: (lab: Lab) => T): Promise<Awaited<T>> {
  const link = readLink();
  if (!link) throw new Error("joinLab works only in a program that lab.spawn started.");
  const stop = new AbortController();
  const tracer = new Tracer({
    name: "child",
    originMs: link.originMs,
    redactor: new Redactor({ secrets: secretsInEnvironment(process.env) }),
    sink: (event) => report(link, { event }),
    onHalt: ({ error, goOn }) => {
      report(link, { problem: messageOf(error) });
      if (!goOn) stop.abort(error);
    },
  });
  globalThis.fetch = fetchInSpan(globalThis.fetch, () => tracer.current);
  const cleanups: (() => unknown)[] = [];
  const lab = createLab({
    tracer,
    mode: link.mode,
    project: process.cwd(),
    model: link.model,
    signal: stop.signal,
    fetch: globalThis.fetch,
    dir: () => link.dir,
    addCheck: (check) => report(link, { check }),
    defer: (cleanup) => cleanups.unshift(cleanup),
    stub: notInChild("lab.stub"),
    openBridge: notInChild("Starting another program through lab"),
  });
  try {
    return await tracer.enter(0, () => body(lab));
  } finally {
    const [unjudged] = tracer.unjudged;
    if (unjudged) tracer.doubt(neverJudged(unjudged));
    await runAll(cleanups);
  }
}
