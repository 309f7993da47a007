import { check, defineChapter, reply, z } from "agentlab";
import { answer } from "../agent.ts";

export default defineChapter({
  title: "A handoff, on @openai/agents",
  about: "On the wire, a handoff is a tool call, and then a request with another agent's instructions and tools.",
  scenarios: [
    {
      name: "hands_a_bill_to_billing",
      claim: "Reception hands a question about a bill to billing, which looks the amount up.",
      mock: [
        reply.call("transfer_to_billing", {}),
        reply.call("balance", { account: "B42" }),
        reply.text("You owe 18.50 pounds."),
      ],
      run: () => answer("What do I owe on account B42?"),
      checks: [
        check.calledTool("transfer_to_billing"),
        check.calledTool("balance", { account: "B42" }),
        check.value(z.object({ by: z.literal("billing") })),
        check.answer("18.50"),
      ],
    },
    {
      name: "answers_the_rest_itself",
      claim: "Reception keeps a question that is not about a bill.",
      mock: [reply.text("The office opens at 9.")],
      run: () => answer("When do you open?"),
      checks: [check.neverCalled("transfer_to_billing"), check.answer("9")],
    },
  ],
});
