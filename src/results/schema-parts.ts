// What the schemas of runs and of recordings share.

import * as z from "zod";
import { toDotPath } from "zod/v4/core";

export const [text, number, flag, index] = [z.string(), z.number(), z.boolean(), z.int().min(0)];
/** Every field that is named may be absent. */
export const some = <Shape extends z.core.$ZodShape>(shape: Shape) => z.object(shape).partial();

export const times = some({ providerMs: number, firstTokenMs: number });
export const numbers = z.record(text, text);
const event = some({ event: text, numbers, around: z.tuple([text, text]) }).extend({ atMs: number });
export const body = some({ text, numbers, before: text, events: z.array(event) });
export const status = z.int().min(100).max(999);
export const order = some({ after: index, gapMs: number, tookMs: number }).extend({ place: index });
export const httpExchange = some({
  order,
  returned: z.record(text, z.array(text)),
  echoed: z.record(text, text),
  response: some({ statusText: text, url: text, text, base64: text }).extend({
    status: status.min(200),
    headers: z.record(text, z.union([text, z.array(text)])),
  }),
  lost: z.object({ message: text }),
  givenUpMs: number,
}).extend({ request: z.object({ method: text, url: text }) });

/** What is wrong with stored data, if anything is. */
export function problemIn(schema: z.ZodType, value: unknown): string | undefined {
  const [issue] = schema.safeParse(value).error?.issues ?? [];
  return issue && `${toDotPath(issue.path) || "it"}: ${issue.message}`;
}
