import { callModel, type ModelOptions, type ModelReply } from "../agent/call-model.ts";
import { callTool } from "../agent/call-tool.ts";
import { type LoopResult, runLoop } from "../agent/loop.ts";
import type { Connection } from "../agent/model-client.ts";
import { checkResult, needs } from "../checks/check-type.ts";
import type { CheckContext } from "../checks/evidence.ts";
import { quoted, truth } from "../checks/quote.ts";
import type { Message, ToolRef } from "../protocol/conversation.ts";
import { CHOSEN_MODEL_URL, JUDGE_URL, USER_URL } from "../protocol/providers.ts";
import { converse } from "./converse.ts";
import type { Lab, LoopOptions } from "./lab.ts";
import type { LabOwner } from "./lab-owner.ts";
import { openSpan } from "./open-span.ts";
import { spawnInto } from "./spawn.ts";
import { stubTool } from "./stub-tools.ts";
import { terminal } from "./terminal.ts";
import { uiChat } from "./ui-chat.ts";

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
  "signal",
];

function connectionOf({ fetch, signal, mode }: LabOwner, baseUrl: string, model: string): Connection {
  return { baseUrl, model, fetch, signal, waits: mode === "live" };
}

/** Runs the loop, and records how it ended for the verdict and the page. */
async function tracedLoop<Output>(
  { tracer }: LabOwner,
  lab: Lab,
  options: LoopOptions<Output>,
): Promise<LoopResult<Output>> {
  const stray = Object.keys(options).find((key) => !LOOP_KEYS.some((known) => known === key));
  if (stray) throw new Error(`lab.loop has no option "${stray}". Choose from: ${LOOP_KEYS.join(", ")}.`);
  const outermost = !tracer.lineage().some(({ kind }) => kind === "tool" || kind === "turn");
  const run = async (): Promise<LoopResult<Output>> => {
    const result = await runLoop(lab, options);
    const { ended, turns, messages } = result;
    tracer.emit({ type: "loop", loop: { span: tracer.current, ended, turns, messages: messages.length, outermost } });
    if (outermost || ended !== "no_tool_calls") tracer.note("ended", { reason: ended });
    return result;
  };
  return options.name === undefined ? run() : tracer.within({ kind: "agent", name: options.name }, run);
}

const OWNER = Symbol("owner");

/** Every `lab` shares these getters, because V8 frees an object with a getter of its own only in a full collection. */
const GETTERS: PropertyDescriptorMap = {
  mode: getter(({ mode }) => mode),
  signal: getter(({ signal }) => signal),
  dir: getter((owner) => owner.dir()),
  server: {
    ...getter(({ serverUrl: url }) => {
      if (!url)
        throw new Error("lab.server needs a chapter with a server. Give the chapter `server: { command, args }`.");
      return { url };
    }),
    enumerable: false,
  },
};

function getter(read: (owner: LabOwner) => unknown): PropertyDescriptor {
  return {
    get(this: { [OWNER]: LabOwner }) {
      return read(this[OWNER]);
    },
    enumerable: true,
    configurable: true,
  };
}

export function createLab(owner: LabOwner): Lab {
  const { tracer } = owner;
  const methods: Omit<Lab, "mode" | "signal" | "dir" | "server"> = {
    fetch: owner.fetch,
    model: { name: owner.model, baseURL: CHOSEN_MODEL_URL, apiKey: "unused" },
    loop: (options) => tracedLoop(owner, lab, options),
    turn: (turn, body) => tracer.within({ kind: "turn", name: "turn", turn }, body),
    callModel: (options) => callModel(tracer, connectionOf(owner, CHOSEN_MODEL_URL, owner.model), options),
    async callTool(call, tools, options) {
      const { signal } = owner;
      const either = options?.signal ? AbortSignal.any([signal, options.signal]) : signal;
      either.throwIfAborted();
      return callTool(tracer, call, tools, { lab, signal: either, callId: call.id });
    },
    converse: (send, options) => converse(owner, (request) => callAs(owner, "user", "", request), send, options),
    terminal: (command, args, options) => terminal(owner, command, args, options),
    uiChat: (route, options) => uiChat(owner, route, options),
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
      owner.addCheck({
        label,
        ...(plainPass ? { status: "passed" } : checkResult(ok === true, "true", seen, tracer.current)),
      });
    },
    defer: owner.defer,
    stub: owner.stub,
    stubTool(tool: ToolRef<unknown>, handler: (...given: never[]) => unknown) {
      stubTool(tracer, tool, handler);
      owner.onStub?.();
    },
    spawn: (command, args, options) => spawnInto(owner, command, args, options),
    async childEnv(env) {
      const span = tracer.current;
      const joined = owner.joinProgram(() => span, env);
      owner.defer(joined.close);
      return joined.variables;
    },
  };
  // The cast is safe, because `GETTERS` adds the four fields that `methods` omits.
  const lab = Object.defineProperties(Object.defineProperty(methods, OWNER, { value: owner }), GETTERS) as Lab;
  return lab;
}

/** A call to a model that is not the agent's, in a span that keeps it out of the agent's evidence. */
function callAs(owner: LabOwner, actor: "judge" | "user", name: string, options: ModelOptions): Promise<ModelReply> {
  const connection = connectionOf(owner, actor === "judge" ? JUDGE_URL : USER_URL, actor);
  return owner.tracer.within({ kind: actor, name: name || actor, actor }, () =>
    callModel(owner.tracer, connection, options),
  );
}

export function createJudge(owner: LabOwner): CheckContext["askJudge"] {
  return async (label, system, prompt) => {
    const messages: Message[] = [
      { role: "system", content: system },
      { role: "user", content: prompt },
    ];
    return (await callAs(owner, "judge", label, { messages })).text;
  };
}
