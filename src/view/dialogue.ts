import { isKind, nodesBelow, outerTurns, type SpanNode } from "./tree.ts";
import { errorText } from "./wording.ts";

/** One message of a conversation, with its span. */
interface DialogueLine {
  who: "user" | "agent";
  text: string;
  node: SpanNode;
  /** The turns that the agent took to answer, such as `turns 2-3`. */
  turns?: string;
}

function turnsText(message: SpanNode): string | undefined {
  const numbers = outerTurns(message).map(({ span }) => span.turn);
  if (numbers.length === 0) return undefined;
  return numbers.length === 1 ? `turn ${numbers[0]}` : `turns ${numbers[0]}-${numbers.at(-1)}`;
}

export function dialogueOf(root: SpanNode): DialogueLine[] {
  return nodesBelow(root).flatMap((node): DialogueLine[] => {
    if (!isKind(node, "message")) return [];
    const { said, answered, error } = node.span;
    const text = answered || (error ? `(no answer: ${errorText(error)})` : "(no answer)");
    return [
      { who: "user", text: said, node },
      { who: "agent", text, node, turns: turnsText(node) },
    ];
  });
}
