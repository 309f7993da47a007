import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { connect } from "node:net";
import { BedrockRuntimeClient, ConverseCommand } from "@aws-sdk/client-bedrock-runtime";
import { check, reply } from "agentlab";
import nodeFetch from "node-fetch";
import { expect, onTestFinished, test } from "vitest";
import { resolveToLoopback } from "../support/elsewhere.ts";
import { fakeProvider, says } from "../support/fake-provider.ts";
import { doing, runInMemory } from "../support/in-process.ts";

const HI = { model: "m", messages: [{ role: "user", content: "Hi" }] };

const post = (url, body, agent) =>
  nodeFetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    agent,
  });

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

test.each([409, 999])("a tool's JSON POST gets the server's status %d and its words", async (status) => {
  resolveToLoopback();
  const port = await portOf(
    http.createServer((_request, response) => response.writeHead(status, "Sold Out").end("no")),
  );
  const run = async () => {
    const response = await post(`http://shop.invalid:${port}/orders`, {});
    return `${response.status} ${response.statusText}: ${await response.text()}`;
  };
  const { named } = await runInMemory(doing("s", run), { mode: ["live"] });
  expect(named.s.answer).toBe(`${status} Sold Out: no`);
});

test.each([
  ["no agent", undefined, 1],
  ["its own agent", new http.Agent(), 0],
])("a live node:http client with %s follows the proxy variable, or that agent", async (_name, agent, tunnels) => {
  resolveToLoopback();
  const [server, seen] = [await fakeProvider([says("Hello")]), []];
  const proxy = http.createServer().on("connect", (request, socket) => {
    seen.push(request.url);
    const onward = connect(server.port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const each of [socket, onward]) each.on("error", () => undefined);
    socket.pipe(onward).pipe(socket);
  });
  const shell = { HTTP_PROXY: `127.0.0.1:${await portOf(proxy)}`, NO_PROXY: "" };
  const run = async () => (await post(`http://models.invalid:${server.port}/v1/chat/completions`, HI, agent)).text();
  const { statuses } = await runInMemory(
    { name: "s", run, checks: [check.answer("Hello")] },
    { shell, mode: ["live"] },
  );
  expect(statuses).toEqual({ s: "passed" });
  expect(seen).toHaveLength(tunnels);
});

test("a Bedrock client with an endpoint of its own is answered by the script", async () => {
  resolveToLoopback();
  const run = async () => {
    const credentials = { accessKeyId: "made-up", secretAccessKey: "made-up-secret" };
    const client = new BedrockRuntimeClient({ region: "us-east-1", endpoint: "https://models.invalid", credentials });
    const messages = [{ role: "user", content: [{ text: "Hi" }] }];
    return (await client.send(new ConverseCommand({ modelId: "m", messages }))).output.message.content[0].text;
  };
  const { named } = await runInMemory({ name: "s", mock: [reply.text("Hello")], run, checks: [check.answer("Hello")] });
  expect(named.s).toMatchObject({ status: "passed" });
});

test.each([
  ["a connection", (session) => session],
  ["a request", (session) => session.request({ ":path": "/orders" })],
])("%s by HTTP/2 that is no model call is blocked offline", async (_name, use) => {
  resolveToLoopback();
  const run = () => once(use(http2.connect("https://shop.invalid")), "error");
  const { named } = await runInMemory(doing("s", run));
  expect(named.s).toMatchObject({ status: "errored", message: expect.stringContaining("shop.invalid was blocked") });
});

test("a live request to a model's host that is plainly no model call errors nothing", async () => {
  resolveToLoopback();
  const server = await fakeProvider([{ json: { indexes: [] } }]);
  const run = async () =>
    (await nodeFetch(`http://invalid-aiplatform.googleapis.com:${server.port}/v1/indexes`)).text();
  const { named } = await runInMemory(doing("s", run), { mode: ["live"] });
  expect(named.s).toMatchObject({ status: "passed", answer: '{"indexes":[]}' });
});
