import type { ZodType } from "zod";
import type { Ending } from "../trace/span.ts";
import { type Check, createCheck, finding, quoted, skipped, truth } from "./check-type.ts";
import type { Evidence } from "./evidence.ts";
import { rubric } from "./rubric.ts";
import { describeSubset, fits } from "./subset.ts";
import { calledInOrder, calledTool, describeCalls, neverCalled } from "./tool-checks.ts";

/** The answer contains the text, or matches the pattern. */
function answer(wanted: string | RegExp): Check {
  if (!wanted) throw new Error("check.answer needs some text or a RegExp; an empty one would always pass.");
  const how = `${typeof wanted === "string" ? "contains" : "matches"} ${quoted(wanted)}`;
  return createCheck(`the answer ${how}`, ({ answer: text, modelCalls }) => {
    const ok = text !== undefined && (typeof wanted === "string" ? text.includes(wanted) : text.search(wanted) >= 0);
    return finding(
      ok,
      `an answer that ${how}`,
      text === undefined ? "no answer" : quoted(text),
      modelCalls.at(-1)?.span,
    );
  });
}

/** What `run` returned fits the schema. */
function value(schema: ZodType): Check {
  return createCheck("the value fits its schema", async (evidence) => {
    const { error } = await schema.safeParseAsync(evidence.value);
    const problems = error?.issues.map(({ path, message }) => `; ${path.join(".") || "the value"}: ${message}`) ?? [];
    return finding(!error, "a value that fits the schema", quoted(evidence.value) + problems.join(""));
  });
}

/** A note of this name was made, with at least this data. A RegExp stands for any string that it matches. */
function noted(name: string, data: Record<string, unknown> = {}): Check {
  const wanted = Object.keys(data).length > 0 ? `${name} with ${describeSubset(data)}` : name;
  return createCheck(`notes ${wanted}`, ({ notes }) => {
    const named = notes.filter((note) => note.name === name);
    const hit = named.find((note) => fits(data, note.data));
    const seen = (hit ? [hit] : named.slice(-3)).map((note) => quoted(note.data)).join("; ");
    const others = [...new Set(notes.map((note) => note.name))].join(", ") || "none";
    return finding(hit !== undefined, `a note ${wanted}`, seen || `no such note. The notes are: ${others}`);
  });
}

/** Every outermost `lab.loop` ended for one of these reasons. Without this check, only `no_tool_calls` passes. */
export function ended(...reasons: Ending[]): Check {
  const wanted = reasons.join(" or ");
  const judge: Check["judge"] = ({ endings, modelCalls }) => {
    const ok = endings.length > 0 && endings.every((ending) => reasons.includes(ending));
    return finding(
      ok,
      `ended: ${wanted}`,
      endings.length > 0 ? `ended: ${endings.join(", ")}` : "no lab.loop ran",
      modelCalls.at(-1)?.span,
    );
  };
  return createCheck(`the loop ends with ${wanted}`, judge, true);
}

/** Your own predicate returns `true`. Name the type of the value, as in `check.that<Order>(...)`, to read it. */
function that<Value = unknown>(label: string, holds: (evidence: Evidence<Value>) => boolean | Promise<boolean>): Check {
  return createCheck(label, async (evidence) => {
    // The caller vouches for what its own `run` returns.
    const ok: unknown = await holds(evidence as Evidence<Value>);
    if (ok === true) return { status: "passed" };
    const seen = `the answer was ${quoted(evidence.answer)}, and the calls: ${describeCalls(evidence.toolCalls, "none")}`;
    return finding(false, "true", `${truth(ok)}; ${seen}`);
  });
}

/** At most this many model calls, those of sub-agents included. */
function maxTurns(limit: number): Check {
  return createCheck(`takes at most ${limit} ${limit === 1 ? "turn" : "turns"}`, ({ modelCalls }) =>
    finding(modelCalls.length <= limit, `at most ${limit}`, `${modelCalls.length} turns`, modelCalls[limit]?.span),
  );
}

/** At most this many tokens, in and out together. It is skipped where the counts are unknown, as under mock. */
function maxTokens(limit: number): Check {
  return createCheck(`uses at most ${limit} tokens`, ({ usage: { inputTokens, outputTokens, partial } }) => {
    const used = (inputTokens ?? 0) + (outputTokens ?? 0);
    const unknown = partial || (inputTokens ?? outputTokens) === undefined;
    if (unknown && used <= limit) return skipped("not every call reported its tokens");
    return finding(used <= limit, `at most ${limit}`, `${used} tokens`);
  });
}

/** Builds the items of a scenario's `checks`. All of them run, and all include sub-agents. */
export const check = {
  calledTool,
  neverCalled,
  calledInOrder,
  answer,
  value,
  noted,
  ended,
  that,
  maxTurns,
  maxTokens,
  rubric,
};
