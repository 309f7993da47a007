// How the files in templates/ are imported, for the build and for the tests alike.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { build } from "esbuild";
import Handlebars from "handlebars";

/** A module whose default is the template's precompiled spec. */
export function templateModule(path) {
  const options = { preventIndent: true, knownHelpersOnly: true, data: false };
  return `export default ${Handlebars.precompile(readFileSync(path, "utf8"), options)}`;
}

/** A module that has a script's or a style's bundle for the browser, and its hash. */
export async function bundleModule(path) {
  const options = { entryPoints: [path], bundle: true, minify: true, write: false, plugins: [templates] };
  const [{ text }] = (await build(options)).outputFiles;
  const sha256 = createHash("sha256").update(text).digest("base64");
  return `export default ${JSON.stringify(text)}; export const sha256 = "${sha256}";`;
}

export const templates = {
  name: "templates",
  setup(plugin) {
    plugin.onLoad({ filter: /\.hbs$/ }, ({ path }) => ({ contents: templateModule(path) }));
    plugin.onLoad({ filter: /\.(ts|css)$/ }, async ({ path, suffix }) =>
      suffix === "?bundle" ? { contents: await bundleModule(path) } : undefined,
    );
  },
};
