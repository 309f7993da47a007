// In Node 20, `{ ...a, b }` gives every object a hidden class of its own, which slows it and all code that reads it.
// `{ ...null, ...a, b }` means the same and does not, so this esbuild plugin writes the one as the other.
import { readFileSync } from "node:fs";
import { parse } from "@babel/parser";

function rewritten(source) {
  const { tokens } = parse(source, { sourceType: "module", plugins: ["typescript"], tokens: true });
  const places = tokens.filter(({ type }, at) => type.label === "..." && tokens[at - 1].type.label === "{");
  return [{ start: 0 }, ...places].map(({ start }, at) => source.slice(start, places[at]?.start)).join("...null, ");
}

export const sharedShapes = {
  name: "shared-shapes",
  setup(plugin) {
    plugin.onLoad({ filter: /[\\/]src[\\/].*\.ts$/ }, ({ path }) => {
      const source = readFileSync(path, "utf8");
      return /\{\s*\.\.\./.test(source) ? { contents: rewritten(source), loader: "ts" } : undefined;
    });
  },
};
