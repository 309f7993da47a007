import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Projects, ROOT } from "./projects.ts";
import { row } from "./row.ts";

export async function installSize(projects: Projects): Promise<void> {
  const cwd = projects.empty();
  const run = (command: string, ...args: string[]): string =>
    execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" });
  run("npm", "pack", ROOT);
  const tarballs = readdirSync(cwd).map((name) => `./${name}`);
  writeFileSync(join(cwd, "package.json"), "{}");
  run("npm", "install", ...tarballs);
  row(
    "installed size, in MB",
    "node_modules on disk, without optional peers",
    (Number.parseInt(run("du", "-sk", "node_modules"), 10) * 1024) / 1e6,
    60,
  );
}
