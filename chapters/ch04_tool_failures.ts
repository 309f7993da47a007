import {
  type Check,
  check,
  defineChapter,
  defineTool,
  type Evidence,
  type Lab,
  type LoopResult,
  reply,
  z,
} from "agentlab";
import { BRIEF, type Order, order, placeOrder } from "./_shop.ts";

const PRICES = new Map([
  ["bread", 0.9],
  ["milk", 1.2],
]);

/** Asks for a price, with `lookUp` as the tool's body. The answer is JSON, so that no check has to read prose. */
async function askPrice(lab: Lab, item: string, lookUp: (item: string) => number): Promise<LoopResult> {
  const priceOf = defineTool({
    name: "price_of",
    description: "The current shelf price of an item, in pounds.",
    input: z.object({ item: z.string().toLowerCase() }),
    run: (args) => lookUp(args.item),
  });
  const result = await lab.loop({
    system: BRIEF,
    prompt: `How much is ${item}? The price is null if you cannot find it out.`,
    tools: [priceOf],
    output: z.object({ price: z.number().nullable() }),
  });
  lab.note("reported", result.output);
  return result;
}

/** Stands in for a model that believes its tools. */
const reportTheResult = reply.from(({ messages }) => {
  const result = String(messages.at(-1)?.content);
  return reply.json({ price: result.startsWith("Error") ? null : Number(result) });
});

const modelReads = (words: string): Check =>
  check.that(`a tool message tells the model "${words}"`, ({ modelCalls }) =>
    (modelCalls.at(-1)?.messages ?? []).some(({ role, content }) => role === "tool" && String(content).includes(words)),
  );

const badOrders = ({ toolCalls }: Evidence): Evidence["toolCalls"] =>
  toolCalls.filter(({ name, args }) => name === "place_order" && !order.safeParse(args).success);

export default defineChapter({
  title: "When a tool fails",
  about:
    "A model knows only what a tool message tells it. A throw and a bad call both become error results, which it " +
    "can act on. The dangerous failure is the one that raises no error: a default that looks like data.",
  scenarios: [
    {
      name: "a_throw_becomes_a_result",
      claim: "A tool that throws does not end the run. The model reads the error, and reports no price.",
      mock: [reply.call("price_of", { item: "milk" }), reportTheResult],
      run: (lab) =>
        askPrice(lab, "milk", () => {
          throw new Error("The price service is closed for today.");
        }),
      checks: [
        check.that("the tool throws", ({ toolCalls }) => toolCalls.some(({ outcome }) => outcome === "threw")),
        modelReads("The price service is closed"),
        check.noted("reported", { price: null }),
      ],
    },
    {
      name: "bad_arguments_never_reach_the_tool",
      claim: "Broken JSON and a wrong type are refused before the tool runs. Each refusal says what to put right.",
      mock: [
        reply.call("place_order", '{"item": "milk", "quantity": '),
        reply.call("place_order", { item: "milk", quantity: "half a dozen" }),
        reply.call("place_order", { item: "milk", quantity: 6 }),
        reply.text("I ordered 6 of milk."),
      ],
      async run(lab) {
        const orders: Order[] = [];
        await lab.loop({ system: BRIEF, prompt: "Order half a dozen of milk.", tools: [placeOrder(orders)] });
        lab.note("placed", { orders });
      },
      checks: [
        check.noted("placed", { orders: [{ item: "milk", quantity: 6 }] }),
        check
          .that("each bad call is refused", (seen) => badOrders(seen).every(({ outcome }) => outcome === "refused"))
          .when((seen) => badOrders(seen).length > 0, "the guard was not exercised: the model's arguments were valid"),
        modelReads("not a valid JSON object").only("mock"),
        modelReads("quantity:").only("mock"),
      ],
    },
    {
      name: "a_quiet_default_passes_for_a_fact",
      claim: "A lookup that falls back to 0 shows no error anywhere, and a model that trusts it says saffron is free.",
      mock: [reply.call("price_of", { item: "saffron" }), reportTheResult],
      run: (lab) => askPrice(lab, "saffron", (item) => PRICES.get(item) ?? 0),
      checks: [
        check.that("the missing price comes back as a success", ({ toolCalls }) =>
          toolCalls.some(({ outcome, result }) => outcome === "returned" && result === "0"),
        ),
        // A real model may doubt the 0. Nothing that it was sent obliges it to.
        check.noted("reported", { price: 0 }).only("mock"),
      ],
    },
    {
      name: "a_loud_miss_is_reported",
      claim: "The same lookup, made to throw and to list what it has, gets an honest answer from the same model.",
      mock: [reply.call("price_of", { item: "saffron" }), reportTheResult],
      run: (lab) =>
        askPrice(lab, "saffron", (item) => {
          const price = PRICES.get(item);
          if (price === undefined) throw new Error(`No price for ${item}. We sell: ${[...PRICES.keys()].join(", ")}.`);
          return price;
        }),
      checks: [modelReads("We sell: bread, milk"), check.noted("reported", { price: null })],
    },
  ],
});
