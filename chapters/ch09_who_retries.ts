import { check, defineChapter, defineTool, type Evidence, type Lab, reply, type Tool } from "agentlab";
import { BRIEF, type Order, order, priceOf } from "./_shop.ts";

const BUSY = "The price service is busy. Try again.";
const ATTEMPTS = 3;

const askPrice = (lab: Lab, tool: Tool): Promise<unknown> =>
  lab.loop({ system: BRIEF, prompt: "How much is milk?", tools: [tool] });

function failingOnce(tool: Tool): Tool {
  let runs = 0;
  return {
    ...tool,
    run(args, context) {
      if (++runs === 1) throw new Error(BUSY);
      return tool.run(args, context);
    },
  };
}

/** The loop's own retry. It happens inside one call, so the model sees only how the last attempt went. */
function retrying(tool: Tool): Tool {
  return {
    ...tool,
    async run(args, context) {
      for (let attempt = 1; ; attempt++) {
        try {
          return await context.lab.span(`attempt ${attempt}`, () => tool.run(args, context));
        } catch (error) {
          if (attempt === ATTEMPTS) throw error;
          context.lab.note("retrying", { after: String(error) });
        }
      }
    },
  };
}

/** Orders from a supplier that takes the first order and then loses its reply. Returns how many it took in all. */
async function orderMilk(lab: Lab, name: string, keyOf: (callId: string) => string | undefined): Promise<number> {
  const taken: (Order & { key?: string })[] = [];
  let requests = 0;
  const placeOrder = defineTool({
    name: "place_order",
    description: "Order a quantity of an item from the supplier.",
    input: order,
    run(wanted, { callId }) {
      const key = keyOf(callId);
      const isRepeat = key !== undefined && taken.some((earlier) => earlier.key === key);
      if (!isRepeat) taken.push({ ...wanted, key });
      if (++requests === 1) throw new Error("The supplier did not answer in time.");
      return `ordered ${wanted.quantity} x ${wanted.item}`;
    },
  });
  await lab.loop({ name, system: BRIEF, prompt: "Order 6 of milk.", tools: [retrying(placeOrder)] });
  return taken.length;
}

const modelWasTold = ({ modelCalls }: Evidence, words: string): boolean =>
  JSON.stringify(modelCalls.at(-1)?.messages).includes(words);

const askedTwice = ({ toolCalls }: Evidence): boolean => toolCalls.filter(({ name }) => name === "price_of").length > 1;

const lookUp = reply.call(priceOf, { item: "milk" });
const answer = reply.text("Milk is 1.20.");
const orderAndConfirm = [reply.call("place_order", { item: "milk", quantity: 6 }), reply.text("I ordered 6 of milk.")];

export default defineChapter({
  title: "Who retries",
  about:
    "Three layers can try again. The client resends a failed request, the loop reruns a failed tool, and the model " +
    "asks again after reading an error, at the price of a turn. Stacked, their attempts multiply, and none of them " +
    "can tell whether the attempt that failed had already done its work.",
  scenarios: [
    {
      name: "the_client_retries_a_request",
      claim: "A 429 and a 503 are two more attempts inside one model call. The loop and the model see neither.",
      modes: ["mock"],
      mock: [lookUp, reply.error(429), reply.error(503), answer],
      run: (lab) => askPrice(lab, priceOf),
      checks: [
        check.that("the last call takes three attempts", ({ modelCalls }) => modelCalls.at(-1)?.attempts === 3),
        check.calledTool(priceOf, { item: "milk" }, { times: 1 }),
        check.answer("1.20"),
      ],
    },
    {
      name: "the_loop_retries_a_tool",
      claim: "The loop runs a failed tool again. That costs no tokens, and the model never learns of it.",
      mock: [lookUp, answer],
      run: (lab) => askPrice(lab, retrying(failingOnce(priceOf))),
      checks: [
        check.noted("retrying", { after: /busy/ }),
        check.that("the model is not told of the failure", (seen) => !modelWasTold(seen, BUSY)),
        check.calledTool(priceOf, { item: "milk" }),
        check.answer("1.20"),
      ],
    },
    {
      name: "the_model_retries_a_call",
      claim: "With no retry in the loop, the error goes to the model, which may spend a turn on asking again.",
      mock: [lookUp, lookUp, answer],
      run: (lab) => askPrice(lab, failingOnce(priceOf)),
      checks: [
        check.that("the failure stays in the context", (seen) => modelWasTold(seen, BUSY)),
        check.answer("1.20").when(askedTwice, "the retry was not exercised: the model gave up after one error"),
      ],
    },
    {
      name: "a_retry_repeats_a_side_effect",
      claim:
        "The supplier takes an order and its reply is lost, so the loop's retry orders twice. With the call's id " +
        "as an idempotency key it orders once. A retry by the model has a new id, and needs a key from the task.",
      mock: [...orderAndConfirm, ...orderAndConfirm],
      async run(lab) {
        const withoutKey = await orderMilk(lab, "without a key", () => undefined);
        const withKey = await orderMilk(lab, "with a key", (callId) => callId);
        lab.note("orders_taken", { without_a_key: withoutKey, with_a_key: withKey });
      },
      checks: [
        check.noted("orders_taken", { without_a_key: 2, with_a_key: 1 }),
        check.calledTool("place_order", { item: "milk", quantity: 6 }, { times: 2 }),
      ],
    },
  ],
});
