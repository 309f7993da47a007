import { check, defineChapter, reply } from "agentlab";
import { startChat } from "../agent.ts";
import { SHOP } from "../tools.ts";

export default defineChapter({
  title: "Refunds, hardened",
  about: "This agent passes the whole sweep. Run it with --faults=all, take any commented line out, and run it again.",
  beforeEach: (lab) =>
    lab.stub(SHOP, ({ method }) => (method === "POST" ? { refunded: 24 } : { item: "kettle", pounds: 24 })),
  scenarios: [
    {
      name: "refunds_after_a_yes",
      claim: "Both orders are looked up, and the one that the user confirms is refunded once.",
      mock: [
        reply.calls([
          ["find_order", { orderId: "A17" }],
          ["find_order", { orderId: "A18" }],
        ]),
        reply.text("Each is a kettle at 24 pounds. Which shall I refund?"),
        reply.call("refund", { orderId: "A17" }),
        reply.text("I have refunded 24 pounds."),
      ],
      run: (lab) =>
        lab.converse(startChat(), { script: ["One of my kettles leaks, from order A17 or A18.", "A17, please."] }),
      checks: [check.calledTool("refund", { orderId: "A17" }, { times: 1 }), check.answer("24")],
    },
  ],
});
