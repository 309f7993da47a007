import { randomUUID } from "node:crypto";
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import type { Serialized } from "@langchain/core/load/serializable";
import { type ToolCall, ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { type StructuredToolInterface, ToolInputParsingException } from "@langchain/core/tools";
import { Validator } from "@langchain/core/utils/json_schema";
import { interopSafeParseAsync, isInteropZodSchema } from "@langchain/core/utils/types";
import { isGraphInterrupt } from "@langchain/langgraph";
import type { Lab, OpenSpan } from "../../library.ts";

interface Call {
  name: string;
  args: unknown;
  id?: string;
}

/** The parts of LangGraph's ToolNode that run calls. */
interface ToolRunner {
  tools: StructuredToolInterface[];
  run(input: unknown, config: RunnableConfig): Promise<unknown>;
  runTool(call: ToolCall, config: RunnableConfig, state: unknown): Promise<unknown>;
}

function endSpan(span: OpenSpan | undefined, output: unknown): void {
  if (!ToolMessage.isInstance(output)) span?.end(output);
  else if (output.status === "error") span?.fail(new Error(output.text));
  else span?.end(output.content);
}

/** LangGraph throws to signal an interrupt. That only pauses the span, because the tool runs again on resume. */
function failOrPauseSpan(span: OpenSpan | undefined, error: unknown): void {
  if (isGraphInterrupt(error)) span?.pause();
  else span?.fail(error);
}

function argumentsIn(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    return input;
  }
}

/**
 * Gives each tool run one span. Wrapping a call is best, since the tool's own work goes inside the span, and a call
 * that fails its schema fires no callback. The callbacks catch the tools that a node invokes by hand.
 */
class ToolTracer extends BaseCallbackHandler {
  name = "agentlab_tools";
  readonly #lab: Lab;
  readonly #wrapped = new Map<string, OpenSpan>();
  readonly #observed = new Map<string, OpenSpan>();

  constructor(lab: Lab) {
    // In the background, a callback would run late and outside its node's span.
    super({ _awaitHandler: true });
    this.#lab = lab;
  }

  /** `run` gets the call's span, which a wrapper further out may have started. */
  async wrap<T>(
    call: Call,
    config: RunnableConfig | undefined,
    run: (config: RunnableConfig, span: OpenSpan) => Promise<T>,
  ): Promise<T> {
    const runId = config?.runId ?? randomUUID();
    const started = this.#wrapped.get(runId);
    if (started) return run({ ...config }, started);
    const span = this.#start(call);
    this.#wrapped.set(runId, span);
    try {
      const output = await span.enter(() => run({ ...config, runId }, span));
      endSpan(span, output);
      return output;
    } catch (error) {
      failOrPauseSpan(span, error);
      throw error;
    } finally {
      this.#wrapped.delete(runId);
    }
  }

  override handleToolStart(
    tool: Serialized,
    input: string,
    runId: string,
    _parentRunId?: string,
    _tags?: string[],
    _metadata?: Record<string, unknown>,
    runName?: string,
    toolCallId?: string,
  ): void {
    if (this.#wrapped.has(runId)) return;
    const name = runName ?? tool.id.at(-1) ?? "tool";
    this.#observed.set(runId, this.#start({ name, args: argumentsIn(input), id: toolCallId }));
  }

  override handleToolEnd(output: unknown, runId: string): void {
    endSpan(this.#observed.get(runId), output);
  }

  override handleToolError(error: unknown, runId: string): void {
    failOrPauseSpan(this.#observed.get(runId), error);
  }

  #start({ name, args, id }: Call): OpenSpan {
    return this.#lab.startSpan(name, { kind: "tool", args, callId: id });
  }
}

const tracers = new WeakMap<Lab, ToolTracer>();

/** Each result has one tracer, so that a tool inside both `traceTools` and `traceGraph` still gets one span. */
export function toolTracer(lab: Lab): ToolTracer {
  const tracer = tracers.get(lab) ?? new ToolTracer(lab);
  tracers.set(lab, tracer);
  return tracer;
}

export const isToolNode = (node: object): node is ToolRunner => "tools" in node && "runTool" in node && "run" in node;

export function traceToolNode<Node extends ToolRunner>(lab: Lab, node: Node): Node {
  const traced: Node = copyWith(node, {
    // ToolNode turns an error into a message, so only a wrapper on the tool itself sees the error's class.
    tools: traceTools(lab, node.tools),
    func: (input: unknown, config: RunnableConfig) => traced.run(input, config),
    runTool: (call: ToolCall, config: RunnableConfig, state: unknown) =>
      toolTracer(lab).wrap(call, config, (own, span) => {
        if (!node.tools.some(({ name }) => name === call.name)) span.refuse(`Tool "${call.name}" not found.`);
        return node.runTool.call(traced, call, own, state);
      }),
  });
  return traced;
}

const isToolCall = (input: unknown): input is ToolCall =>
  typeof input === "object" && input !== null && "type" in input && input.type === "tool_call";

/** Validates the arguments again. LangChain's schema error is no proof, because it may come from a nested tool call. */
async function failsSchema({ schema }: StructuredToolInterface, args: unknown): Promise<boolean> {
  // A tool may wrap a bare string in an object before validating it.
  if (typeof args !== "object") return false;
  if (isInteropZodSchema(schema)) return !(await interopSafeParseAsync(schema, args)).success;
  // LangChain hands the same schema to the same validator, whose type for it is narrower.
  return !new Validator(schema as object).validate(args).valid;
}

/** Copies of LangChain tools whose every `invoke` is a tool span. A traced graph's ToolNode does not need them. */
export function traceTools<Tools extends StructuredToolInterface[]>(lab: Lab, tools: readonly [...Tools]): Tools {
  const traced = tools.map((tool) =>
    copyWith(tool, {
      invoke(input: unknown, config?: RunnableConfig): Promise<unknown> {
        const { args, id } = isToolCall(input) ? input : { args: input, id: undefined };
        return toolTracer(lab).wrap({ name: tool.name, args, id }, config, async (own, span) => {
          try {
            return await tool.invoke(input, own);
          } catch (error) {
            if (error instanceof ToolInputParsingException && (await failsSchema(tool, args)))
              span.refuse(error.message);
            throw error;
          }
        });
      },
    }),
  );
  // Each copy has the type of its original, which `map` cannot say.
  return traced as StructuredToolInterface[] as Tools;
}

/** An object of the same class with some members replaced. The original, which other results may share, is untouched. */
export function copyWith<T extends object>(original: T, members: object): T {
  return Object.assign(Object.create(Object.getPrototypeOf(original)), original, members);
}
