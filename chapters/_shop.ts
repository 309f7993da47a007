import { defineTool, z } from "agentlab";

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
