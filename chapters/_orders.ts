import { tool } from "@langchain/core/tools";
import { z } from "agentlab";

export const ORDER_QUESTION = "What's the status of order A100?";

export const orderInput = z.object({ order_id: z.string() });

export const orderStatus = ({ order_id }: z.infer<typeof orderInput>): string => `order ${order_id}: shipped`;

export const checkOrder = tool(orderStatus, {
  name: "check_order",
  description: "Check the status of an order by id.",
  schema: orderInput,
});
