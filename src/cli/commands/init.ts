import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { writing } from "../../base/errors.ts";
import type { Terminal } from "../../report/terminal.ts";
import { asChapters, filesAt } from "../../runner/loading/discover.ts";

const FIRST_CHAPTER = `import { check, defineChapter, defineTool, reply, z } from "agentlab";

const priceOf = defineTool({
  name: "price_of",
  description: "The shelf price of an item, in pounds.",
  input: z.object({ item: z.string() }),
  run: ({ item }) => \`1.20 for \${item}\`,
});

export default defineChapter({
  title: "Prices",
  scenarios: [
    {
      name: "looks_up_the_price",
      claim: "The model asks for the price instead of guessing it.",
      // Under mock these replies stand in for the model. The tool really runs.
      mock: [reply.call(priceOf, { item: "milk" }), reply.text("Milk is 1.20.")],
      // To test an agent that you already have, call it here: run: () => myAgent("How much is milk?")
      run: (lab) => lab.loop({ system: "Answer briefly.", prompt: "How much is milk?", tools: [priceOf] }),
      checks: [check.calledTool(priceOf, { item: /milk/i }), check.answer(/1\\.20/)],
    },
  ],
});
`;

const FILES = { "chapters/prices.ts": FIRST_CHAPTER, "agentlab.config.json": '{\n  "allowHosts": []\n}\n' };

export function init(project: string, terminal: Terminal): number {
  const idTaken = asChapters(project, filesAt(project, "chapters")).some(({ id }) => id === "prices");
  for (const [name, text] of Object.entries(FILES)) {
    const file = join(project, name);
    writing(name, () => {
      mkdirSync(dirname(file), { recursive: true });
      const there = lstatSync(file, { throwIfNoEntry: false }) || (text === FIRST_CHAPTER && idTaken);
      if (!there) writeFileSync(file, text, { flag: "wx" });
      terminal.print(there ? `Kept the existing ${name}` : `Wrote ${name}`);
    });
  }
  terminal.print(
    "\nNext: `agentlab run --open`. For a live column, add --model PROVIDER:NAME.\nKeep reports/ and .env out of git.",
  );
  return 0;
}
