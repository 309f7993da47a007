// The AI SDK sends a model the bare message of a tool's error, or a person's own reason for a denial, so the wire does
// not show that the tool failed. Its hook for telemetry does.

import { saveError } from "../base/errors.ts";
import { objectOf, objectsOf, stringOf } from "../base/json.ts";
import type { Fate } from "../trace/tool-runs.ts";
import { currentTracer } from "../trace/tracer.ts";

const registry: typeof globalThis & { AI_SDK_TELEMETRY_INTEGRATIONS?: object[] } = globalThis;

function tell(callId: unknown, outcome: Fate["outcome"], error: Fate["error"]): void {
  const tracer = currentTracer();
  tracer?.toolRuns.fates.push({ callId: stringOf(callId), atMs: tracer.now(), outcome, error });
}

const listener = {
  onStart(event: unknown): void {
    const { messages, prompt } = objectOf(event);
    const parts = objectsOf(messages ?? prompt).flatMap(({ content }) => objectsOf(content));
    for (const { approvalId, reason } of parts.filter(({ approved }) => approved === false)) {
      const request = parts.find((part) => part.type === "tool-approval-request" && part.approvalId === approvalId);
      tell(request?.toolCallId, "refused", { name: "Refused", message: stringOf(reason) || "It was not approved." });
    }
  },
  onToolCallFinish(event: unknown): void {
    const { success, toolCall, error } = objectOf(event);
    if (success === false) tell(objectOf(toolCall).toolCallId, "threw", saveError(error));
  },
};

/** Returns its undoing. */
export function listenToAiSdk(): () => void {
  registry.AI_SDK_TELEMETRY_INTEGRATIONS = [...(registry.AI_SDK_TELEMETRY_INTEGRATIONS ?? []), listener];
  return () => {
    registry.AI_SDK_TELEMETRY_INTEGRATIONS = registry.AI_SDK_TELEMETRY_INTEGRATIONS?.filter(
      (each) => each !== listener,
    );
  };
}
