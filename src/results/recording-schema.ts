import * as z from "zod";
import { body, flag, httpExchange, number, numbers, order, some, status, text, times } from "./schema-parts.ts";

const secretSource = z.union([
  z.object({ kind: z.enum(["environment", "pattern", "look", "jwt", "signature"]) }),
  z.object({ kind: z.literal("place"), field: text }),
]);

export const recordingFileSchema: z.ZodType = z.object({
  scenario: text,
  file: text.optional(),
  model: text.optional(),
  otherModels: z.array(text).optional(),
  secrets: z.record(text, secretSource).optional(),
  server: text.optional(),
  failed: flag.optional(),
  recordedAt: text,
  durationMs: number,
  calls: z.array(
    times.extend({
      dialect: text.optional(),
      ...some({ service: text, heldId: text, stream: flag, fittedTo: text, model: text, askedFor: text, numbers })
        .shape,
      inside: z.array(z.union([z.object({ agent: text }), z.object({ tool: text, callId: text })])).optional(),
      order: order.optional(),
      request: z.record(text, z.unknown()),
      response: body.extend({ status: status.min(200).max(599), headers: z.record(text, text) }).optional(),
    }),
  ),
  http: z.array(httpExchange).optional(),
  hasEditsAsHttp: flag.optional(),
  tools: z.array(z.object({ name: text, order: order.optional() })).optional(),
  setup: text.optional(),
});
