import { saveError } from "../base/errors.ts";
import { plainData, plainText } from "../base/json.ts";
import type { GraphEdge, SpanDetail } from "../trace/span.ts";
import type { Tracer } from "../trace/tracer.ts";
import type { OpenSpan, SpanOptions } from "./lab.ts";

function detailOf(options: SpanOptions): SpanDetail {
  if (options.kind === "tool") return { kind: "tool", args: plainData(options.args), callId: options.callId };
  if (options.kind === "graph") return { kind: "graph", graph: structuredClone(options.graph) };
  return { kind: options.kind ?? "step" };
}

export function openSpan(tracer: Tracer, name: string, options: SpanOptions = {}): OpenSpan {
  const id = tracer.start({ ...detailOf(options), name: String(name) }, options.parent?.id);
  const isTool = options.kind === "tool";
  const isOpen = (): boolean => tracer.trace.spans[id]?.durationMs === undefined;
  const taken: GraphEdge[] = [];
  return {
    id,
    enter: (body) => tracer.enter(id, body),
    note: (noteName, data) => tracer.note(noteName, data, id),
    took(edge) {
      taken.push({ ...edge });
      tracer.emit({ type: "update", id, fields: { taken } });
    },
    end(result) {
      if (isOpen()) tracer.end(id, isTool ? { outcome: "returned", result: plainText(result) } : {});
    },
    refuse(message) {
      if (isOpen()) tracer.end(id, { error: { name: "Refused", message }, ...(isTool && { outcome: "refused" }) });
    },
    pause() {
      if (isOpen()) tracer.end(id, isTool ? { outcome: "unanswered" } : {});
    },
    fail(error) {
      if (isOpen()) tracer.end(id, { error: saveError(error), ...(isTool && { outcome: "threw" }) });
    },
  };
}
