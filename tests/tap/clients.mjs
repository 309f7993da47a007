// Each way in which Node code can post JSON. As a program, it takes a client's name and a URL from each line of its input.
import dns from "node:dns";
import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import * as undici from "undici";

const method = "POST";
const headers = { "content-type": "application/json" };

export const CLIENTS = {
  fetch: async (url, body) => (await fetch(url, { method, headers, body })).text(),
  http: async (url, body) => text((await once(http.request(url, { method, headers }).end(body), "response"))[0]),
  async http2(url, body) {
    const session = http2.connect(url).on("error", () => undefined);
    const stream = session.request({ ":method": method, ":path": new URL(url).pathname, ...headers });
    return text(stream.end(body)).finally(() => session.close());
  },
  "undici.request": async (url, body) => (await undici.request(url, { method, headers, body })).body.text(),
  "undici.fetch": async (url, body) => (await undici.fetch(url, { method, headers, body })).text(),
};

if (process.argv[1] === import.meta.filename) {
  const { lookup } = dns;
  dns.lookup = (_host, ...rest) => lookup("127.0.0.1", ...rest);
  process.stdout.write("> ");
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, url, body] = JSON.parse(line);
    process.stdout.write(`${await CLIENTS[name](url, body).catch((error) => error.message)}\n> `);
  }
}
