import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "@langchain/core/tools";
import {
  Command,
  END,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  Send,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { check, reply, z } from "agentlab";
import { chatModel, traceGraph, traceTools } from "agentlab/langchain";
import { expect, test } from "vitest";
import { doing, runInMemory, shown as shownOf } from "../support/in-process.ts";

const build = (nodes) =>
  Object.entries(nodes).reduce(
    (graph, [name, node]) => graph.addNode(name, ...[node].flat()),
    new StateGraph(MessagesAnnotation),
  );
const idle = () => ({});
const input = { messages: ["Go."] };
const thread = { configurable: { thread_id: "t" } };
const numeric = (name, run) => tool(run, { name, description: name, schema: z.object({ n: z.number() }) });
const throwing = (message) => () => {
  throw new Error(message);
};

/** Runs one scenario. `tree` is the kinds and names of its spans and notes, and `paths` the captions of its drawings. */
async function traced(run, fields) {
  const { named, project } = await runInMemory(doing("s", run, fields), { pages: true });
  const shown = shownOf(project);
  const tree = shown.match(/(?<=^ {2}) *((graph|node|tool|model) \S+|mark .*)/gm);
  const paths = [...project.read("reports/c.html").matchAll(/<figcaption[^>]*>path taken: ([^<]*)/g)].map(([, path]) =>
    path.replaceAll("__", ""),
  );
  return { result: named.s, shown, tree, paths };
}

test("branches that run at once keep their own model calls, tools and notes, whichever client they use", async () => {
  const { result, tree, paths } = await traced(
    async (lab) => {
      const own = new ChatOpenAI({ model: "m", apiKey: "unused" });
      const branch = (name, model, ms) => async () => {
        await sleep(ms);
        await model.invoke(name);
        await numeric(name, () => sleep(20, "ok")).invoke({ n: 1 });
        lab.note("mark", { name });
        return {};
      };
      const graph = build({ a: branch("slow", chatModel(lab), 30), b: branch("fast", own, 0), c: idle })
        .addEdge(START, "a")
        .addEdge(START, "b")
        .addEdge(["a", "b"], "c")
        .addEdge("c", END)
        .compile({ name: "g" });
      await traceGraph(lab, graph).invoke(input);
    },
    { mock: [reply.text("1", { delayMs: 60 }), reply.text("2", { delayMs: 60 })] },
  );
  expect(result.status).toBe("passed");
  const branch = (node, name) => [
    `  node ${node}`,
    "      model mock",
    `    tool ${name}`,
    `    mark {"name": "${name}"}`,
  ];
  expect(tree).toEqual(["graph g", ...branch("a", "slow"), ...branch("b", "fast"), "  node c"]);
  expect(paths[0]).toMatch(/^start → a; start → b(; a → c; b| → c; a) → c → end$/);
});

test("only the edges that a router, a Send or a Command chose are taken", async () => {
  const { paths, shown } = await traced(async (lab) => {
    const graph = build({
      pick: idle,
      unused: idle,
      work: idle,
      done: idle,
      jump: [() => new Command({ goto: "done" }), { ends: ["done", "unused"] }],
    })
      .addConditionalEdges(START, () => "yes", { yes: "pick", no: "unused" })
      .addConditionalEdges("pick", () => [new Send("work", input), new Send("work", input)], ["work"])
      .addEdge("work", "jump")
      .addConditionalEdges("done", () => END, ["unused", END]);
    await traceGraph(lab, graph.compile()).invoke(input);
  });
  expect(paths).toEqual(["start → pick → work; pick → work → jump; work → jump → done → end"]);
  expect(shown).toContain('nodes_run {"nodes": ["pick", "work", "work", "jump", "done"]}');
});

test("a subgraph is drawn inside its node, and its Command to the parent is an edge and no failure", async () => {
  const { result, tree, paths, shown } = await traced(async (lab) => {
    const inner = build({ leave: () => new Command({ goto: "after", graph: Command.PARENT }) })
      .addEdge(START, "leave")
      .compile({ name: "inner" });
    const outer = build({ subgraph: [inner, { ends: ["after"] }], after: idle }).addEdge(START, "subgraph");
    await traceGraph(lab, outer.compile({ name: "outer" })).invoke(input);
  });
  expect(result.status).toBe("passed");
  expect(tree).toEqual(["graph outer", "  node subgraph", "    graph inner", "      node leave", "  node after"]);
  expect(paths).toEqual(["start → subgraph → after → end", "start → leave"]);
  expect(shown).not.toMatch(/ParentCommand/);
});

test("a node that throws fails its span and takes no edge, and each retry has a span", async () => {
  const { result, tree, paths, shown } = await traced(async (lab) => {
    const retryPolicy = { maxAttempts: 2, initialInterval: 1, jitter: false, logWarning: false };
    const graph = build({ a: [throwing("No stock."), { retryPolicy }], b: idle })
      .addEdge(START, "a")
      .addEdge("a", "b");
    await traceGraph(lab, graph.compile({ name: "g" })).invoke(input);
  });
  expect(result).toMatchObject({ status: "errored", message: expect.stringContaining("No stock.") });
  expect(tree).toEqual(["graph g", "  node a", "  node a"]);
  expect(shown).toMatch(/node a .*No stock/);
  expect(paths).toEqual(["start → a"]);
});

test("a node's error handler is reached by an edge from that node", async () => {
  const { result, paths } = await traced(async (lab) => {
    const errorHandler = () => new Command({ goto: "b" });
    const graph = build({ a: [throwing("No stock."), { errorHandler, ends: ["b"] }], b: idle }).addEdge(START, "a");
    await traceGraph(lab, graph.compile()).invoke(input);
  });
  expect(result.status).toBe("passed");
  expect(paths[0]).toMatch(/^start → a → \S*error_handler\S* → b → end$/);
});

test("an interrupt is a note and no failure, and the resumed run is a graph of its own", async () => {
  const { result, paths, shown } = await traced(async (lab) => {
    const builder = build({ ask: () => ({ messages: [interrupt("Sure?")] }), act: idle })
      .addEdge(START, "ask")
      .addEdge("ask", "act");
    const graph = traceGraph(lab, builder.compile({ checkpointer: new MemorySaver(), interruptBefore: ["act"] }));
    for (const given of [input, new Command({ resume: "yes" }), null]) await graph.invoke(given, thread);
    return (await graph.getState(thread)).values.messages.at(-1).text;
  });
  expect(result).toMatchObject({ status: "passed", answer: "yes" });
  expect(paths).toEqual(["start → ask", "ask → act", "act → end"]);
  expect(shown).toContain('interrupted {"values": ["Sure?"]}');
  expect(shown).toContain('interrupted {"before": "act"}');
  expect(shown).not.toMatch(/GraphInterrupt/);
});

test("a tool's own work is inside its one span, and a call that fails never counts as answered", async () => {
  const { result, tree } = await traced(
    async (lab) => {
      const model = chatModel(lab);
      const tools = [
        ...traceTools(lab, [numeric("expert", async () => (await model.invoke("Help.")).text)]),
        numeric("broken", throwing("Down.")),
        numeric("strict", () => "ran"),
      ];
      const graph = build({
        model: async ({ messages }) => ({ messages: [await model.invoke(messages)] }),
        tools: new ToolNode(tools),
      })
        .addEdge(START, "model")
        .addEdge("model", "tools");
      await traceGraph(lab, graph.compile({ name: "g" })).invoke(input);
    },
    {
      mock: [
        reply.calls([
          ["expert", { n: 1 }],
          ["broken", { n: 1 }],
          ["strict", { n: "one" }],
          ["missing", {}],
        ]),
        reply.text("Helped."),
      ],
      checks: [
        check.calledTool("expert", { n: 1 }, { times: 1 }),
        ...["broken", "strict", "missing"].map((name) => check.calledTool(name)),
      ],
    },
  );
  expect(result.checks.map(({ status }) => status)).toEqual(["passed", "failed", "failed", "failed"]);
  const tools = ["    tool expert", "        model mock", "    tool broken", "    tool strict", "    tool missing"];
  expect(tree.slice(3)).toEqual(["  node tools", ...tools]);
});

test.each([true, false])(
  "an unknown tool or bad arguments are refused, and a tool that ran never is (handleToolErrors: %s)",
  async (handleToolErrors) => {
    const { result } = await traced(
      async (lab) => {
        const strict = numeric("strict", () => "ran");
        const plain = tool(() => "ran", {
          name: "plain",
          description: "p",
          schema: { type: "object", required: ["n"] },
        });
        const tools = [strict, plain, numeric("outer", () => strict.invoke({})), numeric("broken", throwing("Down."))];
        const graph = build({ tools: new ToolNode(tools, { handleToolErrors }) }).addEdge(START, "tools");
        for (const [name, args] of [
          ["missing", {}],
          ["strict", { n: "one" }],
          ["plain", {}],
          ["outer", { n: 1 }],
          ["broken", { n: 1 }],
        ]) {
          const messages = [{ role: "assistant", content: "", tool_calls: [{ id: name, name, args }] }];
          await traceGraph(lab, graph.compile())
            .invoke({ messages })
            .catch(() => {});
        }
      },
      {
        checks: [
          check.that(
            "outcomes",
            ({ toolCalls }) => toolCalls.map(({ outcome }) => outcome).join() === "refused,refused,refused,threw,threw",
          ),
          ...["missing", "strict", "plain", "outer", "broken"].map((name) => check.neverCalled(name)),
        ],
      },
    );
    expect(result.checks.map(({ status }) => status)).toEqual([...Array(4).fill("passed"), "failed", "failed"]);
  },
);

test("every way to run the copy is traced, and the original is not", async () => {
  const { result, tree } = await traced(async (lab) => {
    const original = build({ a: idle }).addEdge(START, "a").compile({ name: "g" });
    const graph = traceGraph(lab, traceGraph(lab, original));
    await original.invoke(input);
    await graph.withConfig({ tags: ["t"] }).batch([input, input]);
    for await (const _ of graph.streamEvents(input, { version: "v2" }));
    for await (const _ of await graph.stream(input));
    for await (const _ of await graph.stream(input, { streamMode: "updates" })) break;
  });
  expect(result.status).toBe("passed");
  expect(tree).toEqual(Array(5).fill(["graph g", "  node a"]).flat());
});

test("a graph that is not compiled is refused with the way to fix it", async () => {
  const { result } = await traced((lab) => traceGraph(lab, build({ a: idle })));
  expect(result.message).toContain("traceGraph(lab, builder.compile())");
});
