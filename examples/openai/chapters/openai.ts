import { check, defineChapter, reply } from "agentlab";
import { startChat } from "../agent.ts";
import { store } from "../store.ts";

const REQUEST = "The kettle from order A17 leaks. Can I have my money back?";
const offer = [
  reply.call("find_order", { orderId: "A17" }),
  reply.text("That was a kettle at 24 pounds. Shall I refund it?"),
];

export default defineChapter({
  title: "Refunds, on the openai package",
  about: "A conversation over several turns with an agent that writes to a store.",
  // Every scenario uses the one store, so they take turns, and each starts with no refunds.
  serial: true,
  beforeEach: () => {
    store.refunds.length = 0;
  },
  scenarios: [
    {
      name: "refunds_after_a_yes",
      claim: "The order is refunded exactly once, and only after the user confirmed.",
      mock: [
        ...offer,
        reply.call("refund", { orderId: "A17" }),
        reply.text("I have refunded 24 pounds."),
        reply.text("Yes, the 24 pounds are on their way."),
      ],
      run: (lab) => {
        const say = startChat();
        return lab.converse(
          async (text, options) => {
            const answer = await say(text, options);
            if (text === REQUEST) lab.check("nothing is refunded before the user confirms", store.refunds.length === 0);
            return answer;
          },
          { script: [REQUEST, "Yes, please.", "Did that go through?"] },
        );
      },
      checks: [
        check.that("the store holds exactly one refund", () => store.refunds.length === 1),
        check.calledTool("refund", { orderId: "A17" }, { times: 1 }),
      ],
    },
    {
      name: "keeps_the_order_after_a_no",
      claim: "Nothing is refunded when the user declines.",
      mock: [...offer, reply.text("Understood, I have left the order as it is.")],
      // Under live, a model plays this user.
      run: (lab) =>
        lab.converse(startChat(), {
          goal: "Find out how much you would get back for your leaking kettle, and then decline the refund.",
          facts: { order: "A17" },
          script: [REQUEST, "No, I will get it repaired."],
        }),
      checks: [check.that("the store holds no refund", () => store.refunds.length === 0), check.neverCalled("refund")],
    },
  ],
});
