// An agent that knows nothing of agentlab, and the parts that its scenarios share.
import { AsyncResource } from "node:async_hooks";
import { reply } from "agentlab";
import { CHOSEN_MODEL_URL } from "../../src/protocol/providers.ts";
import { asks, says, toolCall } from "../support/fake-provider.ts";

export const post = async (url, body, init = {}) =>
  (await fetch(url, { method: "POST", body: JSON.stringify(body), ...init })).json();

export const user = (content) => [{ role: "user", content }];

export const complete = (fields = {}, url = CHOSEN_MODEL_URL) =>
  post(`${url}/chat/completions`, { model: "own", messages: user("Refund 5."), ...fields });

export const declare = (name) => ({
  type: "function",
  function: { name, parameters: { type: "object", properties: { pounds: { type: "number" } }, required: ["pounds"] } },
});

/** Declares `refund`, and answers every call with what `runTool` gives. After `steps` it stops with "Stopped." */
export async function ownAgent(runTool = () => "ok", { url, steps = 5, prompt = "Refund 5." } = {}) {
  const messages = user(prompt);
  for (let step = 0; step < steps; step++) {
    const { message } = (await complete({ messages, tools: [declare("refund")] }, url)).choices[0];
    if (!message.tool_calls) return message.content;
    messages.push(message);
    for (const { id, function: call } of message.tool_calls)
      messages.push({ role: "tool", tool_call_id: id, content: await runTool(JSON.parse(call.arguments)) });
  }
  return "Stopped.";
}

export const REFUNDS = [reply.call("refund", { pounds: 5 }), reply.text("Done.")];

/** A provider that does what `REFUNDS` does. */
export const refunder = ({ messages }) =>
  messages.at(-1).role === "tool" ? says("Done.") : asks(toolCall("refund", { pounds: 5 }));

/** The flags of `runInMemory` that send every call to this provider. */
export const liveAt = ({ url }, more = {}) => ({ mode: ["live"], model: ["fake"], baseUrl: url, ...more });

/** Scenarios from a table by name, each with the shared fields. */
export const scenarios = (table, shared = {}) =>
  Object.entries(table).map(([name, fields]) => ({ name, ...shared, ...fields }));

/** A status for each scenario, as `statuses` has them. */
export const all = (list, status) => Object.fromEntries(list.map(({ name }) => [name, status]));

/** A promise with its `open`, which orders two pieces of work with no clock. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

/** Runs jobs outside any scenario's context, as a queue that was started at import does. */
export function jobQueue() {
  const outside = new AsyncResource("queue");
  return (job) => outside.runInAsyncScope(job);
}
