import { defineTool, type Tool, type ToolContext, z } from "agentlab";

export const BRIEF = "You answer briefly and plainly. Use the tools you are given.";

export const groceryItem = z.enum(["bread", "butter", "chips", "milk"]);

export const priceOf = defineTool({
  name: "price_of",
  description: "The current shelf price of an item, in pounds.",
  input: z.object({ item: groceryItem }),
  run: ({ item }) => `1.20 for ${item}`,
});

export const stockOf = defineTool({
  name: "stock_of",
  description: "How many units of an item are on the shelf.",
  input: z.object({ item: groceryItem }),
  run: ({ item }) => `12 of ${item} in stock`,
});

export const order = z.object({ item: groceryItem, quantity: z.int().positive() });
export type Order = z.infer<typeof order>;

/** Returns the reason to refuse an order, or nothing. */
export type OrderGuard = (wanted: Order, context: ToolContext) => string | undefined | Promise<string | undefined>;

/** A tool with a side effect. Each run brings its own list, which then shows what really happened. */
export function placeOrder(orders: Order[], guard?: OrderGuard): Tool<Order> {
  return defineTool({
    name: "place_order",
    description: "Order a quantity of an item from the supplier.",
    input: order,
    guard,
    run(wanted) {
      orders.push(wanted);
      return `ordered ${wanted.quantity} x ${wanted.item}`;
    },
  });
}
