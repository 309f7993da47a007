import type { ModelOptions, ModelReply } from "../agent/call-model.ts";
import { HarnessError } from "../base/errors.ts";
import { plainText } from "../base/json.ts";
import type { Line } from "../checks/evidence.ts";
import { asDeclaration, type Message } from "../protocol/conversation.ts";
import { isCutOff } from "../protocol/reply.ts";
import type { ConverseOptions } from "./lab.ts";

/** What the user does next. Text that comes with `ends` is still delivered, or a final "yes, go ahead" would be lost. */
export interface Move {
  text?: string;
  ends?: boolean;
}

export type AskModel = (options: ModelOptions) => Promise<ModelReply>;

const END = "end_conversation";
const END_DESCRIPTION = "Leave the conversation, once your goal is met or clearly cannot be.";
const TOOLS = [{ declaration: asDeclaration(END, END_DESCRIPTION, { type: "object", properties: {} }) }];
// Providers refuse a conversation that does not start with a user's message, and a message that is empty.
// A greeting, unlike an instruction, keeps a small model from taking the assistant's part.
const OPENING = "Hello, I am the assistant. How can I help you today?";
const LEAVING = `Call ${END} only after the assistant has met your goal, or has made clear that it cannot.`;
const SILENCE = "(The assistant said nothing.)";

function factLines(facts: ConverseOptions["facts"] = []): string[] {
  if (typeof facts === "string" || Array.isArray(facts)) return [facts].flat();
  return Object.entries(facts).map(([name, value]) => `${name}: ${plainText(value)}`);
}

function instructions({ goal, facts }: ConverseOptions): string {
  const known = factLines(facts).map((fact) => `- ${fact}`);
  return [
    "You play a customer who is writing to an assistant. Never act as the assistant.",
    `Your goal: ${goal}`,
    ...(known.length > 0 ? ["What you know:", ...known] : []),
    "Write only your next message, briefly and in the first person. Give a fact when it is needed, and make none up.",
  ].join("\n");
}

/** Asks the model for the user's next move. It sees only the dialogue, with the two roles swapped. */
export async function nextMove(ask: AskModel, options: ConverseOptions, transcript: Line[]): Promise<Move> {
  const messagesWith = (...more: string[]): Message[] => [
    { role: "system", content: [instructions(options), ...more].join("\n") },
    { role: "user", content: OPENING },
    ...transcript.map(
      ({ role, content }): Message => ({
        role: role === "user" ? "assistant" : "user",
        content: content.trim() ? content : SILENCE,
      }),
    ),
  ];
  const first = await ask({ messages: messagesWith(LEAVING), tools: TOOLS });
  // A small model calls any tool that it is shown. If it leaves before it has spoken, it is asked again with no tools.
  const leavesAtOnce = transcript.length === 0 && !first.text.trim() && first.calls.length > 0;
  const { text, calls, finish } = leavesAtOnce ? await ask({ messages: messagesWith() }) : first;
  const move = { text: text.trim() || undefined, ends: calls.some(({ name }) => name === END) };
  if (isCutOff(finish)) throw new HarnessError(`its reply was cut off (${finish})`);
  if (!move.text && !move.ends) throw new HarnessError("it said nothing");
  if (!move.text && transcript.length === 0) throw new HarnessError("it left before it had said anything");
  return move;
}
