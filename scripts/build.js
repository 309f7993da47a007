// Bundles the package into dist/. One bundle per process saves most of the start-up time.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { sharedShapes } from "./shared-shapes.js";
import { templates } from "./templates.js";

const shared = { bundle: true, platform: "node", target: "node20.12", metafile: true, logLevel: "warning" };

/** The licences of the packages whose code the bundles hold. */
function notices(inputs) {
  const folders = new Set(inputs.flatMap((file) => file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
  return [...folders].sort().flatMap((folder) => {
    // A package may hold code of another, with its licence beside it, as openai does with qs.
    const files = readdirSync(folder, { recursive: true }).filter(
      (path) => /(^|[\\/])licen[cs]e(\.md|\.txt|-mit)?$/i.test(path) && !path.includes("node_modules"),
    );
    if (files.length === 0) {
      const { license, author } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
      return `# ${folder.split("node_modules/").at(-1)}\n\nUnder the ${license} licence, by ${author?.name ?? author}.\n`;
    }
    return files.map(
      (path) =>
        `# ${join(folder, dirname(path)).split("node_modules/").at(-1)}\n\n${readFileSync(join(folder, path), "utf8")}`,
    );
  });
}

process.chdir(dirname(import.meta.dirname));
rmSync("dist", { recursive: true, force: true });
const modules = {
  ...shared,
  outdir: "dist",
  format: "esm",
  splitting: true,
  // Prefers a library's ES module build, which esbuild can tree-shake.
  mainFields: ["module", "main"],
  minifyWhitespace: true,
  sourcemap: "linked",
  // The package has src/, and a bundled library is rarely stepped into.
  sourcesContent: false,
  external: ["open", "tsx", "undici", "zod", "vitest", "@langchain/*", "@modelcontextprotocol/*"],
  // CommonJS dependencies require Node's own modules.
  banner: { js: 'import { createRequire as __cr } from "node:module"; const require = __cr(import.meta.url);' },
};
const builds = await Promise.all([
  // The CLI never shares a process with the library, and built apart each has far fewer files to load.
  build({
    ...modules,
    entryPoints: { cli: "src/cli/main.ts", vitest: "src/integrations/vitest/index.ts" },
    chunkNames: "cli-[hash]",
    // It only validates files with zod, of which no object leaves it, and loading the package doubles its start-up.
    external: modules.external.filter((name) => name !== "zod"),
    plugins: [templates, sharedShapes],
  }),
  build({
    ...modules,
    entryPoints: {
      worker: "src/runner/worker/main.ts",
      "blocking-thread": "src/tap/gateway/blocking-thread.ts",
      register: "src/runner/loading/register.ts",
      index: "src/index.ts",
      library: "src/library.ts",
      test: "src/integrations/test/index.ts",
      "vitest-setup": "src/integrations/vitest/setup.ts",
      mcp: "src/integrations/mcp/index.ts",
      langchain: "src/integrations/langchain/index.ts",
    },
    plugins: [sharedShapes],
  }),
  // A worker waits while Node loads the hooks on their own thread, so each is one file, with its part of tsx.
  build({
    ...modules,
    entryPoints: { "adapter-hooks": "src/adapters/hooks.ts", hooks: "src/runner/loading/hooks.ts" },
    splitting: false,
    external: [],
    alias: { esbuild: "./scripts/lazy-esbuild.js" },
  }),
  build({
    ...shared,
    entryPoints: ["src/tap/gateway/preload.ts", "src/tap/gateway/authority.ts"],
    outdir: "dist",
    outExtension: { ".js": ".cjs" },
    minifyWhitespace: true,
    format: "cjs",
    define: { "import.meta.url": "__filename" },
    external: ["undici"],
  }),
]);
cpSync("src/tap/gateway/python", "dist/python", { recursive: true, filter: (path) => !path.includes("__pycache__") });
writeFileSync("dist/THIRD-PARTY-LICENSES", notices(builds.flatMap((b) => Object.keys(b.metafile.inputs))).join("\n"));
writeFileSync(
  "dist/offline-login.json",
  JSON.stringify({ type: "authorized_user", client_id: "offline", client_secret: "offline", refresh_token: "offline" }),
);
