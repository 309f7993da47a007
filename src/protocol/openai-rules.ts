// The rules that OpenAI applies to both Chat Completions and Responses.
import { type JsonObject, objectOf } from "../base/json.ts";
import { memoLast } from "../base/memo.ts";
import { cannotStopReasoning, gptVersion, openAiReasons } from "./models.ts";
import type { Received } from "./request.ts";
import type { Part, Problem, Rule } from "./rules.ts";
import { at, atOpenAi, firstProblem, hasType, outOfRange, schemasIn, unionAtTop } from "./rules.ts";

/** The parts of a request that the two dialects share, under common names. */
export interface OpenAiSubject extends Received {
  /** Each function's `name`, `parameters` and `strict`. */
  functions: Part[];
  /** The answer's `type`, `schema` and `strict`. */
  format: Part;
  effort: unknown;
  conversation: unknown;
}

function strictProblem({ value }: Part): Problem {
  if (!hasType(value, "object")) return false;
  if (value.additionalProperties !== false) return "is strict, so it needs additionalProperties: false";
  const optional = Object.keys(objectOf(value.properties)).find((name) => ![value.required].flat().includes(name));
  return optional && `is strict, so "${optional}" must be in required; make it nullable instead`;
}

const schemas = (parts: Part[]): Part[] =>
  parts.flatMap(({ value, place }) => schemasIn(value.parameters ?? value.schema, `${place}'s schema`));

const lacksItems = (schema: JsonObject): boolean => hasType(schema, "array") && !("items" in schema);

const strictSchemaProblem = memoLast((parts: Part[]) => firstProblem(schemas(parts), strictProblem));

const missingItems = memoLast((functions: Part[]) =>
  firstProblem(schemas(functions), ({ value }) => lacksItems(value) && "is an array with no items"),
);

export const OPENAI_RULES: Rule<OpenAiSubject>[] = [
  {
    name: "strict_schema",
    source: "Soju06/codex-lb#495; openai/openai-agents-python#4114",
    only: atOpenAi,
    problem: ({ functions, format }) =>
      strictSchemaProblem([...functions, format].filter(({ value }) => value.strict === true)),
  },
  {
    name: "tool_schema",
    source: "langgenius/dify#32894; langchain-ai/langchainjs#9804",
    only: atOpenAi,
    problem: ({ functions, body }) =>
      missingItems(functions) ??
      firstProblem(functions, ({ value }) => {
        const { type = "object", ...schema } = objectOf(value.parameters);
        // Responses takes a union beside `type: "object"`, unless the tool is strict.
        const takesUnion = !body.messages && !value.strict && "type" in objectOf(value.parameters);
        return (
          (!takesUnion && unionAtTop(schema, ["enum", "not"])) ||
          (type !== "object" && 'needs a schema of type "object"')
        );
      }),
  },
  {
    name: "json_mention",
    source: "ultimatejimmy/xray.koplugin#33; vercel/ai#7913",
    only: (request) => atOpenAi(request) || (at("deepseek", "qwen")(request) && "messages" in request.body),
    problem: ({ format, conversation, body }) =>
      format.value.type === "json_object" &&
      !body.prompt &&
      !/json/i.test(JSON.stringify(conversation)) &&
      `${format.place} is json_object, and no message mentions JSON`,
  },
  {
    name: "parameter_range",
    source: "OpenAI's OpenAPI file, ModelResponseProperties",
    only: atOpenAi,
    problem: ({ body }) => outOfRange(body, "temperature", 2),
  },
  {
    name: "sampling",
    source: "vercel/ai, openai-language-model-capabilities.ts",
    only: atOpenAi,
    problem: ({ model, effort, body }) =>
      openAiReasons(model, effort) &&
      (body.temperature ?? 1) !== 1 &&
      `temperature is set, which ${model} does not take while it reasons`,
  },
  {
    name: "reasoning_effort",
    source: "vercel/ai, openai-language-model-capabilities.ts; genkit-ai/genkit#6303; livekit/agents#7169",
    only: atOpenAi,
    problem: ({ model, effort }) =>
      (effort === "minimal" ? (gptVersion(model) ?? 0) >= 5.6 : effort === "none" && cannotStopReasoning(model)) &&
      `the reasoning effort is "${effort}", which ${model} does not have; its lowest is "${cannotStopReasoning(model) ? "low" : "none"}"`,
  },
];
