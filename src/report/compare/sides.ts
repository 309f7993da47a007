import type { CheckOutcome } from "../../trace/span.ts";
import type { Outline } from "../../view/outline.ts";
import { ownNodes, type SpanNode } from "../../view/tree.ts";
import type { Edit } from "./edits.ts";
import { pathOf, type Step } from "./path.ts";

/** One of the two things compared. */
export interface Side {
  /** The side's name in a sentence, such as "the script" or "live". */
  subject: string;
  steps: Step[];
  /** The graph nodes and named agents that it went through. */
  route: SpanNode[];
  failed: CheckOutcome[];
  passed: CheckOutcome[];
}

export function sideOf(subject: string, outline: Outline): Side {
  const route = ownNodes(outline.root).filter(({ span }) => span.kind === "node" || span.kind === "agent");
  return {
    subject,
    steps: pathOf(outline),
    route,
    failed: outline.summary.checks.filter(({ status }) => status === "failed"),
    passed: outline.summary.checks.filter(({ status }) => status === "passed"),
  };
}

/** One way in which two sides differ. */
export interface Difference {
  sentence: string;
  /** The span at that place, on each side that has one. The last is the one that a link leads to. */
  nodes: SpanNode[];
  /** The whole of each value that is too long for the sentence. */
  edits?: Edit[];
  /** The values differ only in letter case or punctuation, or are new in every run. */
  isMinor?: boolean;
  /** The failed check that it explains or may explain. */
  cause?: {
    check: CheckOutcome;
    isSure: boolean;
    /** The step at fault, if that is known. */
    atFault?: SpanNode;
    /** Another call could explain the check just as well. */
    isOneOfSeveral?: boolean;
  };
}
