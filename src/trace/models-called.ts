import { splitModel } from "../protocol/providers.ts";
import type { Result } from "./result.ts";
import { agentSpans, exchangesOf } from "./totals.ts";

/** The models that a result's agent really called. One with its own client need not call the chosen one. */
export function modelsCalled({ summary: { model: chosen }, trace }: Result): string[] {
  const chosenName = chosen && splitModel(chosen).name;
  const names = exchangesOf(agentSpans(trace.spans)).flatMap(({ dialect, model }) => (dialect ? model : []));
  return [...new Set(names)].map((name) => (chosen && name === chosenName ? chosen : name));
}
