import { check, defineChapter, type Evidence, type Lab, type ModelCallRecord, ModelError, reply, z } from "agentlab";
import { BRIEF, type Order, placeOrder } from "./_shop.ts";

const MILK: Order = { item: "milk", quantity: 120 };
const BREAD: Order = { item: "bread", quantity: 40 };
const BOTH = "Order 120 of milk and 40 of bread, both at once.";

const orderBoth: Parameters<typeof reply.calls>[0] = [
  ["place_order", MILK],
  ["place_order", BREAD],
];
const cutShort = reply.calls(orderBoth, { cut: true });

async function streamOrders(lab: Lab, prompt: string): Promise<void> {
  const orders: Order[] = [];
  try {
    await lab.loop({ system: BRIEF, prompt, tools: [placeOrder(orders)], stream: true });
  } finally {
    lab.note("placed", { orders: orders.toSorted((a, b) => a.item.localeCompare(b.item)) });
  }
}

/** An event that carries a piece of a call. Only a call's first piece has its id and name. */
const callDelta = z.object({ function: z.object({ arguments: z.string().nullish() }) });
const callEvent = z.object({ choices: z.tuple([z.object({ delta: z.object({ tool_calls: z.array(callDelta) }) })]) });

/** The pieces of argument text in a stream, as they came off the wire. */
function fragmentsOf(call: ModelCallRecord | undefined): string[] {
  const deltas = (call?.events ?? []).flatMap(
    ({ data }) => callEvent.safeParse(data).data?.choices[0].delta.tool_calls ?? [],
  );
  return deltas.flatMap((delta) => delta.function.arguments || []);
}

const askingCall = ({ modelCalls }: Evidence): ModelCallRecord | undefined =>
  modelCalls.findLast(({ reply }) => reply?.calls.length);

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export default defineChapter({
  title: "Tool calls in a stream",
  about:
    "A streamed call is a name and then its arguments, a few characters at a time: open a model call's response to " +
    "see the events. Text can be shown as it comes, but a call must wait for the finish reason, since a stream " +
    "that breaks off looks just like one that is slow.",
  scenarios: [
    {
      name: "arguments_arrive_in_fragments",
      claim: "The arguments are not JSON until their last fragment has come. The tool runs once, on the whole.",
      mock: [reply.call("place_order", MILK), reply.text("I ordered 120 of milk.")],
      run: (lab) => streamOrders(lab, "Order 120 of milk."),
      checks: [
        check.that("the fragments join to make the arguments", (seen) => {
          const call = askingCall(seen);
          return fragmentsOf(call).join("") === call?.reply?.calls[0]?.arguments;
        }),
        check
          .that("without the last fragment they do not parse", (seen) => {
            const fragments = fragmentsOf(askingCall(seen)).filter((fragment) => fragment.trim());
            return !isJson(fragments.slice(0, -1).join(""));
          })
          .when((seen) => fragmentsOf(askingCall(seen)).length > 1, "this provider sent the arguments in one piece"),
        check.noted("placed", { orders: [MILK] }),
      ],
    },
    {
      name: "two_calls_share_one_stream",
      claim: "The fragments of two calls come down one stream, and are sorted into two whole calls.",
      mock: [reply.calls(orderBoth), reply.text("I ordered both.")],
      run: (lab) => streamOrders(lab, BOTH),
      checks: [
        check.noted("placed", { orders: [BREAD, MILK] }),
        check
          .that("one stream carries the arguments of both", (seen) => {
            const streamed = fragmentsOf(askingCall(seen)).join("");
            return streamed.includes("milk") && streamed.includes("bread");
          })
          .when((seen) => askingCall(seen)?.reply?.calls.length === 2, "the model asked for one at a time"),
      ],
    },
    {
      name: "a_cut_stream_runs_nothing",
      claim: "Every attempt breaks off in the second call. The first call had arrived whole, and still does not run.",
      modes: ["mock"],
      mock: [cutShort, cutShort, cutShort],
      async run(lab) {
        try {
          await streamOrders(lab, BOTH);
        } catch (error) {
          if (!(error instanceof ModelError)) throw error;
          lab.note("gave_up", { error: error.message });
        }
      },
      checks: [
        check.that("the order for milk had arrived whole", ({ modelCalls }) =>
          fragmentsOf(modelCalls[0]).join("").startsWith(JSON.stringify(MILK)),
        ),
        check.noted("placed", { orders: [] }),
        check.noted("gave_up"),
      ],
    },
    {
      name: "so_the_retry_is_safe",
      claim: "The retry asks for both orders again. Nothing ran from the cut stream, so the milk is ordered once.",
      modes: ["mock"],
      mock: [cutShort, reply.calls(orderBoth), reply.text("I ordered both.")],
      run: (lab) => streamOrders(lab, BOTH),
      checks: [
        check.that("the first call takes two attempts", ({ modelCalls }) => modelCalls[0]?.attempts === 2),
        check.noted("placed", { orders: [BREAD, MILK] }),
      ],
    },
  ],
});
