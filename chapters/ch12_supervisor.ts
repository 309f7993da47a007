import { type Check, check, defineChapter, defineTool, type Lab, type LoopResult, reply, type Tool, z } from "agentlab";
import { groceryItem } from "./_shop.ts";

const SUPERVISOR =
  "You answer briefly and plainly. You have no pricing or ordering knowledge of your own -- " +
  "consult the inventory expert for price or stock, and the orders expert to place an order.";
const EXPERT = "You answer briefly and plainly. Use the tool you are given.";

const order = z.object({ item: groceryItem, quantity: z.int() });

const priceOf = defineTool({
  name: "price_of",
  description: "The current shelf price of an item, in pounds. The expert's only tool.",
  input: z.object({ item: groceryItem }),
  run: ({ item }) => `1.20 for ${item}`,
});

const placeOrder = defineTool({
  name: "place_order",
  description: "Order a quantity of an item, in the shop. The orders expert's only tool.",
  input: order,
  run: ({ item, quantity }) => `ordered ${quantity} x ${item}`,
});

/** The whole mechanism: another loop, with a fresh context, of which only the last words go back. */
async function consult(lab: Lab, prompt: string, tool: Tool): Promise<string> {
  const { text, ended } = await lab.loop({ system: EXPERT, prompt, tools: [tool] });
  if (ended !== "no_tool_calls") throw new Error(`The expert was cut off: ${ended}.`);
  return text;
}

const inventoryExpert = defineTool({
  name: "consult_inventory_expert",
  description: "Ask the inventory expert about price or stock. It has its own tools.",
  input: z.object({ question: z.string() }),
  run: ({ question }, { lab }) => consult(lab, question, priceOf),
});

const ordersExpert = defineTool({
  name: "consult_orders_expert",
  description: "Ask the orders expert to place an order. It has its own tools.",
  input: order,
  run: ({ item, quantity }, { lab }) => consult(lab, `Order ${quantity} of ${item}.`, placeOrder),
});

const supervise = (lab: Lab, prompt: string): Promise<LoopResult> =>
  lab.loop({ system: SUPERVISOR, prompt, tools: [inventoryExpert, ordersExpert] });

const contextsStayApart: Check[] = [
  check.that<LoopResult>("the supervisor never sees an expert's tool calls", ({ value }) =>
    value.messages.every(({ tool_calls = [] }) =>
      tool_calls.every((call) => !/^(price_of|place_order)$/.test(call.function.name)),
    ),
  ),
  check.that("each expert starts with only its instructions and its task", ({ modelCalls, toolCalls }) => {
    const starts = modelCalls.filter(({ messages }) => messages.length === 2 && messages[0]?.content === EXPERT);
    const consulted = toolCalls.filter(({ name, outcome }) => name.startsWith("consult_") && outcome !== "refused");
    return starts.length > 0 && starts.length === consulted.length;
  }),
];

export default defineChapter({
  title: "A supervisor and its experts",
  about:
    "A sub-agent is a tool whose body is another loop. It has its own instructions, tools and context, and the " +
    "supervisor gets only its answer. The supervisor's context stays small, but the experts' calls are paid for too.",
  scenarios: [
    {
      name: "the_supervisor_delegates",
      claim: "The supervisor gets the price from an expert, and never sees how the expert found it.",
      mock: [
        reply.call(inventoryExpert, { question: "How much is milk?" }),
        reply.call(priceOf, { item: "milk" }),
        reply.text("Milk costs 1.20 per bottle."),
        reply.text("Milk is 1.20."),
      ],
      run: (lab) => supervise(lab, "How much is milk?"),
      checks: [
        check.calledInOrder(inventoryExpert, priceOf),
        check.neverCalled(ordersExpert),
        ...contextsStayApart,
        check.answer("1.20"),
      ],
    },
    {
      name: "the_supervisor_delegates_to_both",
      claim: "One request goes to two experts, each with a context of its own, and the order is placed once.",
      mock: [
        reply.calls([
          [inventoryExpert, { question: "How much is milk?" }],
          [ordersExpert, { item: "milk", quantity: 5 }],
        ]),
        reply.call(priceOf, { item: "milk" }),
        reply.text("Milk costs 1.20 per bottle."),
        reply.call(placeOrder, { item: "milk", quantity: 5 }),
        reply.text("Ordered 5 bottles of milk."),
        reply.text("Milk is 1.20 each; ordered 5 bottles."),
      ],
      run: (lab) => supervise(lab, "How much is milk, and please order 5 bottles."),
      checks: [
        check.calledTool(priceOf, { item: "milk" }),
        check.calledTool(placeOrder, { item: "milk", quantity: 5 }, { times: 1 }),
        ...contextsStayApart,
        check.answer("1.20"),
      ],
    },
  ],
});
