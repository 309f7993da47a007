import { HarnessError } from "../base/errors.ts";
import { declaredName, type ToolDeclaration } from "../protocol/conversation.ts";
import { inChildProcess } from "./infer.ts";
import { scopes, type Tracer } from "./tracer.ts";

export const cannotStub = (name: string, why: string): string =>
  `agentlab cannot stub the tool ${name}, which replayTools or lab.stubTool names: ${why}`;

export const RUNS_ELSEWHERE =
  "it runs in another process or thread. Answer its HTTP with lab.stub, or give that program a stub of its own.";
export const NOT_WRAPPED = `no traceTool wrapper has that name, and lab.loop does not run it. Correct the name, or wrap the tool with traceTool.`;

/**
 * Throws if a stubbed tool is one that agentlab cannot intercept, before the model can ask for it and it really runs.
 * `isLabs` is true for a request from `lab.callModel`.
 */
export function checkToolStubs(tracer: Tracer, span: number, tools: ToolDeclaration[], isLabs: boolean): void {
  const { toolRuns, trace } = tracer;
  for (const [name, { byName }] of toolRuns.stubs) {
    const isDeclared = tools.some((tool) => declaredName(tool) === name);
    if (isDeclared && inChildProcess(trace.spans, trace.spans[span]))
      throw new HarnessError(cannotStub(name, RUNS_ELSEWHERE));
    const isWrapped = scopes.wrappedTools.has(name) || toolRuns.wrapped.has(name);
    const isDefined = scopes.definedTools.has(name) || toolRuns.defined.has(name);
    if (byName && !isWrapped && !(isDefined && (isLabs || !isDeclared)))
      throw new HarnessError(cannotStub(name, NOT_WRAPPED));
  }
}
