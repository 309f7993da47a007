// How the files in templates/ are imported, for the build and for the tests alike.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";
import Handlebars from "handlebars";

const FOLDER = join(import.meta.dirname, "..", "templates");

function precompile(path) {
  const options = { preventIndent: true, knownHelpersOnly: true, data: false };
  return Handlebars.precompile(readFileSync(path, "utf8"), options);
}

/** The module `templates/?all`, whose default export has every precompiled template by name. */
export function allTemplatesModule() {
  const files = readdirSync(FOLDER).filter((file) => file.endsWith(".hbs"));
  const fields = files.map((file) => `"${basename(file, ".hbs")}": ${precompile(join(FOLDER, file))}`);
  return `export default { ${fields.join(", ")} };`;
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
    plugin.onResolve({ filter: /templates\/\?all$/ }, () => ({ path: "all", namespace: "templates" }));
    plugin.onLoad({ filter: /^all$/, namespace: "templates" }, () => ({ contents: allTemplatesModule() }));
    plugin.onLoad({ filter: /\.hbs$/ }, ({ path }) => ({ contents: `export default ${precompile(path)}` }));
    plugin.onLoad({ filter: /\.(ts|css)$/ }, async ({ path, suffix }) =>
      suffix === "?bundle" ? { contents: await bundleModule(path) } : undefined,
    );
  },
};
