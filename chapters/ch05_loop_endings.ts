import { check, defineChapter, defineTool, type Evidence, type LoopResult, reply, type ScriptEntry, z } from "agentlab";
import { BRIEF, type Order, placeOrder, priceOf } from "./_shop.ts";

const readLedger = defineTool({
  name: "read_ledger",
  description: "One page of the sales ledger. Start at page 1; each page names the next.",
  input: z.object({ page: z.int() }),
  run: ({ page }) => `No refund on page ${page}. The ledger goes on at page ${page + 1}.`,
});

const readPage = (page: number): ScriptEntry => reply.call(readLedger, { page }, { text: "No refund so far." });

const stillAsking = ({ modelCalls }: Evidence): boolean => Boolean(modelCalls[2]?.reply?.calls.length);
const GAVE_UP = "the guard was not exercised: the model stopped by itself";

export default defineChapter({
  title: "How a loop ends",
  about:
    "A loop returns some text however it ends, and only one ending makes that text an answer. Read why it ended " +
    "first. A scenario whose loop was cut off fails, unless check.ended says that this is what it expects.",
  scenarios: [
    {
      name: "finished",
      claim: "The model stops of its own accord and asks for no tool. Its text is the answer.",
      mock: [reply.call(priceOf, { item: "milk" }), reply.text("Milk is 1.20.")],
      run: (lab) => lab.loop({ system: BRIEF, prompt: "How much is milk?", tools: [priceOf], maxTurns: 5 }),
      checks: [check.ended("no_tool_calls"), check.calledTool(priceOf, { item: "milk" }), check.answer("1.20")],
    },
    {
      name: "out_of_turns",
      claim:
        "A search with no end is stopped after three turns. What the model last said may read like an answer, " +
        "but it was still asking for more.",
      mock: [readPage(1), readPage(2), readPage(3)],
      run: (lab) =>
        lab.loop({
          system: BRIEF,
          prompt: "Find the first refund in the sales ledger. Keep reading until you do.",
          tools: [readLedger],
          maxTurns: 3,
        }),
      checks: [
        check.maxTurns(3),
        check.ended("max_turns").when(stillAsking, GAVE_UP),
        check
          .that<LoopResult>(
            "the last call has its result, so the run could go on",
            ({ value }) => value.messages.at(-1)?.role === "tool",
          )
          .when(stillAsking, GAVE_UP),
        check.answer("No refund so far.").only("mock"),
      ],
    },
    {
      name: "out_of_tokens_while_reasoning",
      claim:
        "Reasoning is paid for out of max_tokens, and can use it all. The reply then has no calls, like a " +
        "finished one, and only its finish reason tells the two apart.",
      mock: [reply.text("", { reasoning: "Milk spoils first, so the plan has to begin with how", finish: "length" })],
      async run(lab) {
        const { text, ended } = await lab.loop({
          system: "You think before you answer.",
          prompt: "Plan a week of orders for bread, butter, chips and milk, day by day, with your reasons.",
          params: { max_tokens: 16 },
        });
        lab.note("what_came_back", { text, ended });
      },
      checks: [
        check.ended("length"),
        // A model that does not reason is cut off in its answer instead.
        check.noted("what_came_back", { text: "" }).only("mock"),
      ],
    },
    {
      name: "a_cut_off_reply_runs_no_tool",
      claim: "A reply that ran out of tokens may hold a valid call and lack the rest of the plan. None of it runs.",
      modes: ["mock"],
      mock: [reply.call("place_order", { item: "milk", quantity: 6 }, { finish: "length" })],
      async run(lab) {
        const orders: Order[] = [];
        await lab.loop({ system: BRIEF, prompt: "Order 6 of milk and 2 of bread.", tools: [placeOrder(orders)] });
        lab.note("placed", { orders });
      },
      checks: [check.ended("length"), check.neverCalled("place_order"), check.noted("placed", { orders: [] })],
    },
  ],
});
