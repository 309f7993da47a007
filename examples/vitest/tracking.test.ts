import { check, reply } from "agentlab";
import { runScenario } from "agentlab/test";
import { expect, test, vi } from "vitest";
import { answer } from "./agent.ts";
import { statusOf } from "./orders.ts";

vi.mock("./orders.ts");

test("tells the customer where the order is", async () => {
  vi.mocked(statusOf).mockResolvedValue("at the depot in Leeds");
  await runScenario({
    name: "finds_an_order",
    mock: [reply.call("order_status", { orderId: "A17" }), reply.text("It is at the depot in Leeds.")],
    run: () => answer("Where is order A17?"),
    checks: [check.calledTool("order_status", { orderId: "A17" }), check.answer("Leeds")],
  });
  expect(statusOf).toHaveBeenCalledWith("A17");
});
