import { SourceMap } from "node:module";
import { expect, onTestFinished, test } from "vitest";
import { eventually, execute, project } from "../support/project.ts";

const CHAPTER = `import { defineChapter } from "agentlab";

interface Order {
  pounds: number;
}

export default defineChapter({
  title: "Debugging",
  scenarios: [{ name: "s", mock: [], timeoutMs: 1, async run() {
    const order: Order = { pounds: 24 };
    debugger;
    await new Promise((resolve) => setTimeout(resolve, 50));
    return String(order.pounds);
  } }],
});
`;

// Attaches as an editor does, and prints where it stopped in the chapter.
const DEBUGGER = `const socket = new WebSocket(process.argv[1]);
const send = (method, params, id = 1) => socket.send(JSON.stringify({ id, method, params }));
const scripts = {};
let stop;
socket.onopen = () => ["Debugger.enable", "Runtime.runIfWaitingForDebugger"].map((method) => send(method));
socket.onmessage = ({ data }) => {
  const { id, method, params, result } = JSON.parse(data);
  if (method === "Debugger.scriptParsed") scripts[params.scriptId] = params;
  if (id === 2) console.log(JSON.stringify({ ...stop, pounds: result.result.value })), send("Debugger.resume");
  if (method !== "Debugger.paused") return;
  const [{ callFrameId, location }] = params.callFrames;
  stop = { ...scripts[location.scriptId], ...location };
  if (stop.url.endsWith("c.ts")) send("Debugger.evaluateOnCallFrame", { callFrameId, expression: "order.pounds" }, 2);
  else send("Debugger.resume");
};`;

test("--inspect-brk waits for a debugger, which stops at the line of the TypeScript, with no timeout", async () => {
  const running = project({ "chapters/c.ts": CHAPTER }).agentlab(["run", "--inspect-brk=127.0.0.1:0"]);
  onTestFinished(() => running.child.kill());
  const address = () => /ws:\/\/\S+/.exec(running.seen.stdout + running.seen.stderr)?.[0];
  await eventually(address, "an address");
  const attached = await execute(process.execPath, ["--experimental-websocket", "-e", DEBUGGER, address()]);
  const { sourceMapURL, lineNumber, columnNumber, pounds } = JSON.parse(attached.stdout);
  const map = new SourceMap(JSON.parse(Buffer.from(sourceMapURL.split(",")[1], "base64").toString()));
  const { originalSource, originalLine } = map.findEntry(lineNumber, columnNumber);
  expect([originalSource, CHAPTER.split("\n")[originalLine].trim(), pounds]).toEqual([
    expect.stringMatching(/chapters\/c\.ts$/),
    "debugger;",
    24,
  ]);
  expect((await running).exitCode).toBe(0);
});
