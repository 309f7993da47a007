import { check, defineChapter, type Lab, type Message, reply, type Send, type Tool } from "agentlab";
import { type Order, placeOrder } from "./_shop.ts";

const SYSTEM = "You take orders for a shop. When you know the item and the quantity, place the order. Be brief.";

/** An agent that keeps its history. All that a conversation needs of it is a function from a message to an answer. */
function chat(lab: Lab, tools: Tool[]): Send {
  let messages: Message[] = [];
  return async (prompt, { signal }) => {
    const result = await lab.loop({ system: SYSTEM, messages, prompt, tools, signal });
    if (result.ended !== "no_tool_calls") throw new Error(`The reply was cut off: ${result.ended}`);
    messages = result.messages;
    return result.text;
  };
}

const LINES = ["Hello, I would like to order something.", "Please order 6 of milk."];

const takesTheOrder = [
  reply.text("What would you like, and how many?"),
  reply.call("place_order", { item: "milk", quantity: 6 }),
  reply.text("I ordered 6 of milk."),
];

export default defineChapter({
  title: "A conversation",
  about:
    "One question rarely settles a task. lab.converse gives an agent one message after another. A script says the " +
    "same whatever the agent answers; a model that plays the user knows only its goal, and reacts.",
  scenarios: [
    {
      name: "a_script_speaks_for_the_user",
      claim: "Each message goes on from the history of the one before, and checks see the whole dialogue.",
      mock: takesTheOrder,
      run: (lab) => lab.converse(chat(lab, [placeOrder([])]), { script: LINES }),
      checks: [
        check.that("each of the two messages is answered", ({ transcript }) => transcript.length === 4),
        check.that("the last call still has the first message", ({ modelCalls }) =>
          (modelCalls.at(-1)?.messages ?? []).some(({ content }) => content === LINES[0]),
        ),
        check.calledTool("place_order", { item: "milk", quantity: 6 }),
      ],
    },
    {
      name: "a_model_plays_the_user",
      claim:
        "Under live a model pursues the goal in its own words, and under mock the script stands in for it. " +
        "So the checks are about what the agent did, and not about what was said.",
      mock: takesTheOrder,
      async run(lab) {
        const orders: Order[] = [];
        const conversation = await lab.converse(chat(lab, [placeOrder(orders)]), {
          goal: "Order milk from the shop.",
          facts: ["You need exactly 6 of milk."],
          script: LINES,
          maxTurns: 3,
        });
        lab.note("first_order", orders[0]);
        return conversation;
      },
      checks: [check.noted("first_order", { item: "milk", quantity: 6 })],
    },
  ],
});
