import { callModel } from "../agent/call-model.ts";
import { callTool } from "../agent/call-tool.ts";
import { type LoopResult, runLoop } from "../agent/loop.ts";
import type { Connection } from "../agent/model-client.ts";
import { type CheckContext, finding, needs, quoted, truth } from "../checks/check-type.ts";
import { CHOSEN_MODEL_URL, JUDGE_URL } from "../protocol/providers.ts";
import type { Environment } from "../secrets/find.ts";
import type { Bridge } from "../tap/children/bridge.ts";
import type { StubHandler } from "../tap/tap.ts";
import type { CheckOutcome, Mode } from "../trace/span.ts";
import type { Tracer } from "../trace/tracer.ts";
import type { Lab, LoopOptions } from "./lab.ts";
import { openSpan } from "./open-span.ts";
import { spawnInto } from "./spawn.ts";

const LOOP_KEYS: (keyof LoopOptions)[] = [
  "name",
  "system",
  "prompt",
  "messages",
  "tools",
  "output",
  "maxTurns",
  "firstTurn",
  "stream",
  "params",
  "parallelTools",
  "afterTurn",
];

function connectionOf({ fetch, signal, mode }: Session, baseUrl: string, model: string): Connection {
  return { baseUrl, model, fetch, signal, waits: mode === "live" };
}

/** Runs the loop, and records how it ended for the verdict and the page. */
async function tracedLoop<Output>(
  { tracer }: Session,
  lab: Lab,
  options: LoopOptions<Output>,
): Promise<LoopResult<Output>> {
  const stray = Object.keys(options).find((key) => !LOOP_KEYS.some((known) => known === key));
  if (stray) throw new Error(`lab.loop has no option "${stray}". Choose from: ${LOOP_KEYS.join(", ")}.`);
  const outermost = ![...tracer.lineage()].some(({ kind }) => kind === "tool" || kind === "turn");
  const run = async (): Promise<LoopResult<Output>> => {
    const result = await runLoop(lab, options);
    const { ended, turns, messages } = result;
    tracer.emit({ type: "loop", loop: { span: tracer.current, ended, turns, messages: messages.length, outermost } });
    if (outermost || ended !== "no_tool_calls") tracer.note("ended", { reason: ended });
    return result;
  };
  return options.name === undefined ? run() : tracer.within({ kind: "agent", name: options.name }, run);
}

const SESSION: unique symbol = Symbol("session");

/** The folder is made on first use. All labs share this getter: one made for each would keep every result in memory longer. */
const LAZY_DIR: PropertyDescriptor = {
  enumerable: true,
  get(this: { [SESSION]: Session }): string {
    return this[SESSION].dir();
  },
};

export function createLab(session: Session): Lab {
  const { tracer, signal } = session;
  const lab: Lab = {
    mode: session.mode,
    signal,
    dir: "",
    fetch: session.fetch,
    model: { name: session.model, baseURL: CHOSEN_MODEL_URL, apiKey: "unused" },
    loop: (options) => tracedLoop(session, lab, options),
    turn: (turn, body) => tracer.within({ kind: "turn", name: "turn", turn }, body),
    callModel: (options) => callModel(tracer, connectionOf(session, CHOSEN_MODEL_URL, session.model), options),
    async callTool(call, tools) {
      signal.throwIfAborted();
      return callTool(tracer, call, tools, { lab, signal, callId: call.id });
    },
    note: (name, data) => tracer.note(name, data),
    span: (name, body) => tracer.within({ kind: "step", name: String(name) }, body),
    startSpan: (name, options) => openSpan(tracer, name, options),
    check(label, ok, actual) {
      needs(
        "lab.check",
        typeof label === "string",
        "a label and then true or false. A check that `check` made goes in the scenario's checks",
      );
      const seen = actual === undefined ? truth(ok) : `${truth(ok)}: ${quoted(actual)}`;
      const plainPass = ok === true && actual === undefined;
      session.addCheck({
        label,
        ...(plainPass ? { status: "passed" } : finding(ok === true, "true", seen, tracer.current)),
      });
    },
    defer: session.defer,
    stub: session.stub,
    spawn: (command, args, options) => spawnInto(session, command, args, options),
    async childEnv(env) {
      const bridge = await session.openBridge(tracer.current, env);
      session.defer(bridge.close);
      return bridge.variables;
    },
  };
  return Object.defineProperty(Object.assign(lab, { [SESSION]: session }), "dir", LAZY_DIR);
}

export function createJudge(session: Session): CheckContext["askJudge"] {
  return (label, system, prompt) =>
    session.tracer.within({ kind: "judge", name: label }, async () => {
      const { text } = await callModel(session.tracer, connectionOf(session, JUDGE_URL, "judge"), {
        messages: [
          { role: "system", content: system },
          { role: "user", content: prompt },
        ],
      });
      return text;
    });
}

/** What a `lab` stands on: the scenario's own process, or a child that has joined it. */
export interface Session {
  tracer: Tracer;
  mode: Mode;
  /** The project's folder, wherever a scenario has moved to since. */
  project: string;
  /** The model's name in `lab`'s own requests. */
  model: string;
  signal: AbortSignal;
  fetch: typeof fetch;
  dir(): string;
  addCheck(outcome: CheckOutcome): void;
  defer(cleanup: () => unknown): void;
  stub(urlPrefix: string, handler: StubHandler): void;
  /** `passed` has the variables that the scenario gives the child. */
  openBridge(span: number, passed?: Environment): Promise<Bridge>;
}
