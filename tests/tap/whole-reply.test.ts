import { reply } from "agentlab";
import fc from "fast-check";
import { expect, test } from "vitest";
import { runInMemory } from "../support/in-process.ts";

const headers = { "content-type": "application/json" };
const post = (fields = {}, own = {}) =>
  fetch("https://api.openai.com/v1/chat/completions", {
    method: "POST",
    headers: { ...headers, ...own },
    body: JSON.stringify({ model: "m", messages: [{ role: "user", content: "Hi." }], ...fields }),
  });

const READS = {
  text: (response) => response.text(),
  json: (response) => response.json(),
  bytes: async (response) => [...new Uint8Array(await response.arrayBuffer())],
  blob: async (response) => (await response.blob()).type,
  used: (response) => response.bodyUsed,
  locked: (response) => response.body.locked,
  stream: (response) => new Response(response.body, response).text(),
  clone: (response) => response.clone().text(),
  borrowed: (response) => Response.prototype.text.call(response),
  proxied: (response) => new Proxy(response, {}).text(),
  rebuilt: (response) => new response.constructor(response.body, response).text(),
  cancel: (response) => response.body.cancel(),
  head: (response) => [response instanceof Response, response.ok, response.status, [...response.headers]],
};

async function outcomesOf(response, reads) {
  const outcomes = [];
  for (const name of reads)
    outcomes.push(await (async () => READS[name](response))().catch((error) => `threw a ${error.name}`));
  return outcomes;
}

test("a scripted reply can be read in every way and order that Node's own Response can", async () => {
  const bodies = fc.constantFrom('{"a":"é😀"}', '\uFEFF{"a":1}', "half a pair \ud83d", "");
  const cases = fc.sample(fc.tuple(bodies, fc.array(fc.constantFrom(...Object.keys(READS)), { maxLength: 4 })), {
    seed: 1,
    numRuns: 300,
  });
  const seen = [];
  await runInMemory({
    name: "s",
    mock: cases.map(([body]) => reply.raw(body)),
    async run() {
      for (const [, reads] of cases) seen.push(await outcomesOf(await post(), reads));
    },
  });
  const expected = cases.map(([body, reads]) => outcomesOf(new Response(body, { headers }), reads));
  expect(seen).toEqual(await Promise.all(expected));
});

test("a request is searched and checked anew when only a header, a setting or a tool differs from the last", async () => {
  const [key, token] = ["k7Qm2Zp9Xw4Rt6Yb", "t3Hn8Vc5Lj1Df0Gs"];
  const tools = (list) => [{ type: "function", function: { name: "t", parameters: { properties: { list } } } }];
  const statuses = [];
  const { results } = await runInMemory({
    name: "s",
    mock: Array(4).fill(reply.text("Hello.")),
    async run() {
      await post({ mcp: { authorization: "none" } }, { "x-api-key": "none" });
      await post({ mcp: { authorization: token } }, { "x-api-key": key });
      for (const list of [{ type: "array", items: {} }, { type: "array" }, { type: "array", items: {} }])
        statuses.push((await post({ tools: tools(list) })).status);
      return `${key} ${token}`;
    },
  });
  expect(statuses).toEqual([200, 400, 200]);
  expect(results[0].answer).toMatch(/^\[redacted x-api-key header.*\] \[redacted authorization field\]$/);
});
