import { isObject } from "../protocol/json.ts";
import { plainData, plainText } from "../trace/plain-data.ts";
import { saveError } from "../trace/saved-error.ts";
import { currentTracer, type Tracer } from "../trace/tracer.ts";

const wrappedAtImport = new Set<string>();

/** The names wrapped for the whole process or by this result. A call to one of them that has no span did not run. */
export const tracedToolsOf = (tracer: Tracer): ReadonlySet<string> =>
  new Set([...wrappedAtImport, ...tracer.wrappedTools]);

/**
 * Wraps a tool of your own agent, so that its span shows what really ran, for how long, and what it threw.
 * Outside a scenario the wrapper only calls `fn`.
 */
export function traceTool<Args extends unknown[], Value>(
  name: string,
  fn: (...args: Args) => Value,
): (...args: Args) => Value {
  (currentTracer()?.wrappedTools ?? wrappedAtImport).add(name);
  return function traced(this: unknown, ...args: Args): Value {
    const tracer = currentTracer();
    const around = tracer?.trace.spans[tracer.current];
    // A loop that traces its tools has made this call's span already.
    if (!tracer || (around?.kind === "tool" && around.name === name && around.callId)) return fn.apply(this, args);
    // Frameworks pass the model's arguments first, and a context of their own after them.
    const id = tracer.start({
      kind: "tool",
      name,
      args: plainData(isObject(args[0]) ? args[0] : args.length > 0 ? args : {}),
    });
    const returned = <T>(value: T): T => {
      tracer.end(id, { outcome: "returned", result: plainText(value) });
      return value;
    };
    const threw = (error: unknown): never => {
      tracer.end(id, { outcome: "threw", error: saveError(error) });
      throw error;
    };
    try {
      const value = tracer.enter(id, () => fn.apply(this, args));
      // A promise stays a promise of the same value.
      return value instanceof Promise ? (value.then(returned, threw) as Value) : returned(value);
    } catch (error) {
      return threw(error);
    }
  };
}
