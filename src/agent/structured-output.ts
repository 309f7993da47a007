import * as z from "zod";
import { isObject, objectOf, parseJson } from "../base/json.ts";
import { describeIssues, isZod, jsonSchemaOf } from "./tool.ts";

const FENCED = /```(?:json)?\s*([\s\S]*)```/i;

/** Adds the JSON Schema to the prompt, because providers disagree on `response_format` and on combining it with tools. */
export function withShape(prompt: string | undefined, schema: z.ZodType): string {
  if (!isZod(schema)) throw new Error("The output of lab.loop must be a zod 4 schema, such as z.object({}).");
  const shape = JSON.stringify(jsonSchemaOf(schema));
  const request = `When you have finished, reply with only a JSON value that fits this JSON Schema: ${shape}`;
  return prompt === undefined ? request : `${prompt}\n\n${request}`;
}

/** Parses a final reply. If it does not fit the schema, returns a message that asks the model to correct it. */
export async function readOutput<Output>(
  text: string,
  schema: z.ZodType<Output>,
): Promise<{ output: Output } | { correction: string }> {
  const json = [text, FENCED.exec(text)?.[1] ?? ""].map((each) => parseJson(each)).find((each) => each !== undefined);
  if (json === undefined) return { correction: "That is not valid JSON. Reply with only the JSON value." };
  const parsed = await z.safeParseAsync(schema, json);
  if (parsed.success) return { output: parsed.data };
  // A small model may echo the schema. A list of missing fields would not help it, so it is shown the expected form.
  const { type, properties } = objectOf(json);
  if (type === "object" && isObject(properties)) {
    const fields = Object.keys(objectOf(jsonSchemaOf(schema).properties)).map((name) => `${JSON.stringify(name)}: ...`);
    return { correction: `That is the schema. Reply with only your answer, in the form {${fields.join(", ")}}` };
  }
  return {
    correction: `That does not fit the schema: ${describeIssues(parsed.error)}. Reply with only the JSON value.`,
  };
}
