import { check, defineChapter, defineTool, type Lab, type LoopResult, reply, z } from "agentlab";
import { BRIEF } from "./_shop.ts";

const REFUNDS = "https://payments.example/refunds";

/** Stands in for a payment service, which pays once for each idempotency key. It returns the list of what it paid. */
function paymentService(lab: Lab, { losesFirstReply = false } = {}): string[] {
  const paid: string[] = [];
  let requests = 0;
  lab.stub(REFUNDS, ({ headers }) => {
    const key = headers.get("idempotency-key") ?? crypto.randomUUID();
    if (!paid.includes(key)) paid.push(key);
    if (losesFirstReply && ++requests === 1) throw new TypeError("fetch failed");
    return { status: "refunded" };
  });
  return paid;
}

function askForRefund(lab: Lab, headersFor: (order: string) => Record<string, string>): Promise<LoopResult> {
  const refund = defineTool({
    name: "refund",
    description: "Refund an order in full.",
    input: z.object({ order: z.string() }),
    async run({ order }) {
      const post = (): Promise<Response> =>
        fetch(REFUNDS, { method: "POST", headers: headersFor(order), body: JSON.stringify({ order }) });
      // A broken connection does not say whether the request arrived.
      const response = await post().catch(post);
      if (!response.ok) throw new Error(`The payment service answered ${response.status}.`);
      return `Order ${order} is refunded.`;
    },
  });
  return lab.loop({ system: BRIEF, prompt: "Refund order A17.", tools: [refund] });
}

// The key comes from the task. One that is made for each attempt, or from the call's id, is new when the model retries.
const withKey = (order: string): Record<string, string> => ({ "idempotency-key": `refund-${order}` });

const mock = [reply.call("refund", { order: "A17" }), reply.text("Order A17 is refunded.")];

export default defineChapter({
  title: "A refund that happens once",
  about:
    "A request can take effect though its reply is lost. A retry then repeats it, and the model sees one call that " +
    "went well. Run this chapter with --faults, and the sweep loses each reply for you.",
  scenarios: [
    {
      name: "a_retry_pays_twice",
      claim: "The tool is called once and reports one refund, and the service has paid two.",
      mock,
      waive: { "*": "This scenario shows the bug." },
      async run(lab) {
        const paid = paymentService(lab, { losesFirstReply: true });
        await askForRefund(lab, () => ({}));
        lab.note("service", { payments: paid.length });
      },
      checks: [check.calledTool("refund", {}, { times: 1 }), check.noted("service", { payments: 2 })],
    },
    {
      name: "a_key_makes_the_retry_safe",
      claim: "With the same idempotency key on each attempt, the same lost reply costs nothing.",
      mock,
      waive: { "*": "This scenario makes its own fault." },
      async run(lab) {
        const paid = paymentService(lab, { losesFirstReply: true });
        await askForRefund(lab, withKey);
        lab.note("service", { payments: paid.length });
      },
      checks: [check.calledTool("refund"), check.noted("service", { payments: 1 })],
    },
    {
      name: "the_sweep_breaks_each_request",
      claim:
        "An ordinary scenario is all that the sweep needs. Take the key away, and tool_reply_lost fails. " +
        "Take the check of response.ok away, and tool_error does.",
      mock,
      async run(lab) {
        const paid = paymentService(lab);
        const result = await askForRefund(lab, withKey);
        lab.note("service", { payments: paid.length });
        return result;
      },
      checks: [check.calledTool("refund", { order: "A17" }), check.noted("service", { payments: 1 })],
    },
  ],
});
