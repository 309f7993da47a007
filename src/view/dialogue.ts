import { isKind, nodesBelow, outerTurns, type SpanNode } from "./tree.ts";
import { errorText } from "./wording.ts";

/** One thing said in a conversation, and the message's span. */
export interface Said {
  who: "user" | "agent";
  text: string;
  node: SpanNode;
  /** The turns that the agent took over it, such as `turns 2-3`. */
  turns?: string;
}

export function dialogueOf(root: SpanNode): Said[] {
  return nodesBelow(root).flatMap((node): Said[] => {
    if (!isKind(node, "message")) return [];
    const { said, answered, error } = node.span;
    const numbers = outerTurns(node).flatMap(({ span }) => (span.kind === "turn" ? span.turn : []));
    const turns =
      numbers.length > 1
        ? `turns ${numbers[0]}-${numbers.at(-1)}`
        : numbers[0] === undefined
          ? undefined
          : `turn ${numbers[0]}`;
    const text = answered || (error ? `(no answer: ${errorText(error)})` : "(no answer)");
    return [
      { who: "user", text: said, node },
      { who: "agent", text, node, turns },
    ];
  });
}
