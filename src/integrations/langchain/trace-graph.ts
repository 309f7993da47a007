import type { Runnable, RunnableConfig } from "@langchain/core/runnables";
import type { CompiledStateGraph } from "@langchain/langgraph";
import { isGraphBubbleUp, isGraphInterrupt, isParentCommand, START } from "@langchain/langgraph";
import type { Lab, OpenSpan } from "../../library.ts";
import { chosenBy, chosenIn, type Edge, edgesFrom, type Write } from "./edges.ts";
import { copyWith, isToolNode, toolTracer, traceToolNode } from "./trace-tools.ts";

type Graph = CompiledStateGraph<unknown, unknown, string>;
type GraphNode = Graph["nodes"][string];
type RunOptions = Parameters<Graph["_streamIterator"]>[1];

const TRACED = Symbol("traced");

const isGraph = (value: object): value is Graph => "lg_is_pregel" in value && "builder" in value;

/** LangGraph puts quotes around a node named `subgraph`, because that is a keyword in its Mermaid diagrams. */
const nameOf = (id: string): string => (id === '"subgraph"' ? "subgraph" : id);

async function shapeOf(graph: Graph): Promise<{ nodes: string[]; edges: Edge[] }> {
  const { nodes, edges } = await graph.getGraphAsync();
  return {
    nodes: Object.keys(nodes).map(nameOf),
    edges: edges.map(({ source, target, conditional }) => ({ from: nameOf(source), to: nameOf(target), conditional })),
  };
}

/** LangGraph throws to signal an interrupt or a Command for the parent graph. Neither is a failure. */
function endWithError(span: OpenSpan, error: unknown): void {
  if (isGraphBubbleUp(error)) span.end();
  else span.fail(error);
}

/**
 * A copy of the graph for one run, which adds the name of each node that runs to `nodesRun`.
 * The nodes are wrapped because a callback cannot make a span current for the code that follows.
 */
function withTracedNodes(lab: Lab, graph: Graph, graphSpan: OpenSpan, options: RunOptions, nodesRun: string[]): Graph {
  function traceNode(name: string, node: GraphNode): GraphNode {
    const inner = copyWith(node, { bound: traceBody(node.bound) });
    const getNode = (): Runnable | undefined => {
      const task = inner.getNode();
      const invoke = (input: unknown, config: RunnableConfig): Promise<unknown> =>
        runNode(name, config, async (own) => task?.invoke(input, own));
      return task && copyWith(task, { invoke });
    };
    return copyWith(inner, { getNode });
  }

  function traceBody(body: Runnable): Runnable {
    if (isGraph(body)) return traceGraph(lab, body);
    return isToolNode(body) ? traceToolNode(lab, body) : body;
  }

  async function runNode(
    name: string,
    config: RunnableConfig,
    run: (config: RunnableConfig) => unknown,
  ): Promise<unknown> {
    const span = name === START ? undefined : lab.startSpan(name, { kind: "node", parent: graphSpan });
    if (span) nodesRun.push(name);
    const writes: Write[] = [];
    const __pregel_send = (more: Write[]): unknown => {
      writes.push(...more);
      return config.configurable?.__pregel_send(more);
    };
    const failed = config.configurable?.__pregel_node_error?.node;
    if (failed && graph.nodes[name]?.isErrorHandler) graphSpan.took({ from: failed, to: name, conditional: true });
    try {
      const own = { ...config, configurable: { ...config.configurable, __pregel_send } };
      const output = await (span ?? graphSpan).enter(() => run(own));
      span?.end();
      noteEdges(name, chosenIn(writes));
      return output;
    } catch (error) {
      if (isGraphInterrupt(error)) span?.note("interrupted", { values: error.interrupts.map(({ value }) => value) });
      if (isParentCommand(error) && error.command.graph === config.configurable?.checkpoint_ns)
        noteEdges(name, chosenBy(error.command));
      if (span) endWithError(span, error);
      throw error;
    }
  }

  function noteEdges(name: string, chosen: string[]): void {
    const { interruptBefore = graph.interruptBefore, interruptAfter = graph.interruptAfter } = options ?? {};
    const pausesAt = (names: typeof interruptBefore, node: string): boolean =>
      node !== START && node in graph.nodes && (names === "*" || Boolean(names?.includes(node)));
    if (pausesAt(interruptAfter, name)) graphSpan.note("interrupted", { after: name });
    for (const edge of edgesFrom(graph.builder, name, chosen)) {
      graphSpan.took(edge);
      if (pausesAt(interruptBefore, edge.to)) graphSpan.note("interrupted", { before: edge.to });
    }
  }

  const nodes = Object.fromEntries(Object.entries(graph.nodes).map(([name, node]) => [name, traceNode(name, node)]));
  return copyWith(graph, { nodes });
}

/**
 * A copy of a compiled StateGraph whose every run is a graph span, with its nodes, the edges taken, its tools and its
 * subgraphs. It runs as the original does, and stops with `lab.signal`.
 */
export function traceGraph<Compiled extends Runnable>(lab: Lab, graph: Compiled): Compiled {
  if (!graph || !isGraph(graph))
    throw new TypeError("traceGraph takes the lab and a compiled StateGraph: traceGraph(lab, builder.compile()).");
  if (TRACED in graph) return graph;
  const { _streamIterator: stream, withConfig } = Object.getPrototypeOf(graph) as Graph;

  const members = {
    [TRACED]: true,
    withConfig(this: Graph, config: RunnableConfig): Graph {
      return Object.assign(withConfig.call(this, config), members);
    },
    // `invoke`, `stream`, `streamEvents` and `batch` all come through here.
    async *_streamIterator(this: Graph, input: unknown, options: RunOptions): AsyncGenerator<unknown> {
      const span = lab.startSpan(options?.runName ?? this.getName(), { kind: "graph", graph: await shapeOf(this) });
      const nodesRun: string[] = [];
      const traced = withTracedNodes(lab, this, span, options, nodesRun);
      const signal = AbortSignal.any([lab.signal, options?.signal ?? this.config?.signal ?? lab.signal]);
      try {
        yield* stream.call(traced, input, { ...options, signal });
      } catch (error) {
        endWithError(span, error);
        throw error;
      } finally {
        span.note("nodes_run", { nodes: nodesRun });
        span.end();
      }
    },
  };
  // The copy is of the original's class.
  return members.withConfig.call(graph, { callbacks: [toolTracer(lab)] }) as Runnable as Compiled;
}
