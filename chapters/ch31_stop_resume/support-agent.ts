import { defineTool, type Lab, type LoopOptions, type LoopResult, type SnapshotLog, z } from "agentlab";

export const SYSTEM = "You answer briefly and plainly. Use the tools you are given.";

export const checkOrder = defineTool({
  name: "check_order",
  description: "Check the status of an order by id.",
  input: z.object({ order_id: z.string() }),
  run: ({ order_id }) => `order ${order_id}: shipped, tracking XYZ001`,
});

/** The agent that every process runs. `afterTurn` comes once each call of the turn has its result, and not before. */
export async function support(lab: Lab, log: SnapshotLog, options: LoopOptions): Promise<LoopResult> {
  const result = await lab.loop({ system: SYSTEM, tools: [checkOrder], afterTurn: log.save, ...options });
  if (result.ended === "length" || result.ended === "content_filter") {
    throw new Error(`The reply was cut off: ${result.ended}.`);
  }
  return result;
}
