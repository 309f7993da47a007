// One report with every kind of thing that a page shows, made once for the tests that only read it.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { asks, chunk, doubler, fakeProvider, says, streams, toolCall } from "../support/fake-provider.ts";
import { chapter, Project } from "../support/project.ts";

export const AWKWARD = `it's "$(echo no)" \`echo no\` \\ JSON\nJSON\n<b>é😀</b>`;

const shop = chapter(
  [
    `{ name: "agrees", claim: "The model doubles with the tool.", mock: [reply.call("double", { n: 4 }), reply.text("It is 8.")],
       run: (lab) => ask(lab, { system: ${JSON.stringify(AWKWARD)} }), checks: [check.calledTool("double"), check.answer("8")] }`,
    `{ name: "batches", mock: [reply.call("double", { n: 4 }), reply.call("ping", {}), reply.text("Both done.")],
       run: (lab) => ask(lab, { prompt: "Do both." }) }`,
    `{ name: "guesses", claim: "The model never guesses.", mock: [reply.call("double", { n: 4 }), reply.text("It is 8.")],
       run: (lab) => ask(lab, { prompt: "Guess." }), checks: [check.calledTool("double"), check.answer("8")] }`,
    `{ name: "streams", mock: [reply.text("Hello there.")], run: (lab) => lab.loop({ prompt: "Stream.", stream: true }) }`,
    `{ name: "forgets", modes: ["mock"], mock: [reply.text("A cat."), reply.text("Gone.")], run: async (lab) => {
         const image = { type: "image_url", image_url: { url: "data:image/png;base64," + "A".repeat(4000) } };
         const { message } = await lab.callModel({ messages: [{ role: "user", content: [{ type: "text", text: "What is it?" }, image] }] });
         const messages = [{ role: "user", content: "[picture dropped]" }, message, { role: "user", content: "And now?" }];
         return lab.callModel({ messages, tools: [ping] });
       } }`,
    `{ name: "routes", modes: ["mock"], mock: [], run: (lab) => {
         const edges = [{ from: "__start__", to: "sort" }, { from: "sort", to: "refund", conditional: true },
           { from: "sort", to: "__end__", conditional: true }, { from: "refund", to: "sort" }];
         const graph = lab.startSpan("desk", { kind: "graph", graph: { nodes: ["__start__", "sort", "refund", "__end__"], edges } });
         graph.took(edges[0]);
         lab.startSpan("sort", { kind: "node", parent: graph }).end();
         graph.took(edges[2]);
         graph.end();
         appendFileSync(lab.dir + "/a #1.txt", "kept");
         lab.note("saved", { file: lab.dir + "/a #1.txt" });
         console.log("printed by the scenario");
       } }`,
    `{ name: "refused", modes: ["mock"], mock: [reply.error(400, { message: "The context is too long." })], run: (lab) => ask(lab) }`,
  ],
  { fields: 'about: "Every kind of step.",' },
);

// This agent swallows every error.
const careless = chapter(
  `{ name: "careless", mock: [reply.text("It is 8.")], checks: [check.answer("8")], waive: { bad_gateway: "A proxy retries." },
     run: async (lab) => {
       const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "Double 4." }] });
       const asked = fetch(lab.model.baseURL + "/chat/completions", { method: "POST", body });
       return asked.then(async (response) => (await response.json()).choices[0].message.content).catch(() => "All is well.");
     } }`,
);

function model(body) {
  const [prompt, answered] = [
    body.messages.find(({ role }) => role === "user").content,
    body.messages.at(-1).role === "tool",
  ];
  if (prompt === "Guess.") return says("Probably 9.");
  if (prompt === "Do both.")
    return answered ? says("Done.") : asks(toolCall("ping", {}, "a"), toolCall("double", { n: 4 }, "b"));
  if (prompt !== "Stream.") return { ...doubler(body), headers: { "x-served-by": "only-in-a-header" } };
  return streams([
    chunk({ reasoning_content: "A greeting will do." }),
    chunk({ content: "Hi." }),
    chunk({}, "stop"),
    "[DONE]",
  ]);
}

const sampleProject = new Project(mkdtempSync(join(tmpdir(), "agentlab sample ")));
afterAll(() => rmSync(sampleProject.dir, { recursive: true, force: true }));

async function make() {
  const { url } = await fakeProvider(model);
  sampleProject.write({ "chapters/shop.ts": shop, "chapters/sweep.ts": careless });
  const swept = await sampleProject.agentlab(["run", "sweep", "--faults"]);
  const ran = await sampleProject.agentlab(["run", "shop", "--model", "fake", "--base-url", url], {
    AGENTLAB_API_KEY: "sk-sample-key",
  });
  return { project: sampleProject, ran, swept, file: (name) => sampleProject.path(`reports/${name}.html`) };
}

let made;

export function sample() {
  made ??= make();
  return made;
}
