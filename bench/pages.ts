import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { median, type Program, secondsOf } from "./measure.ts";
import { CLI, type Projects } from "./projects.ts";
import { realisticModel } from "./realistic.ts";
import { ms, row } from "./row.ts";

async function pageOf(program: Program, name = "cases"): Promise<string> {
  await secondsOf(program);
  return join(program.cwd, "reports", `${name}.html`);
}

/** From the start of navigation to the first frame after the page has loaded. */
async function usableMs(browser: Browser, file: string): Promise<number> {
  const page = await browser.newPage({ viewport: { width: 1400, height: 1000 }, offline: true });
  await page.goto(pathToFileURL(file).href);
  const time = await page.evaluate<number>(
    "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))",
  );
  await page.close();
  return time;
}

export async function pages(projects: Projects): Promise<void> {
  const model = await realisticModel();
  const files = {
    "a realistic agent": await pageOf(projects.realistic(model.flags)).finally(model.close),
    "200 turns": await pageOf(projects.longScenario(200, 2000)),
    "2,000 turns": await pageOf(projects.longScenario(2000, 2000)),
    "a 5 MB tool result": await pageOf(projects.longScenario(2, 5_000_000)),
    "10,000 scenarios": await pageOf(projects.agentlab(10_000)),
  };
  const [short, long] = [statSync(files["200 turns"]).size / 1e6, statSync(files["2,000 turns"]).size / 1e6];
  row("page of 200 turns, in MB", "2 KB tool results", short, 2);
  row("page of 2,000 turns over that", `${long.toFixed(1)} MB`, long / short, 11);

  const ch12 = await pageOf({ cwd: projects.empty(), args: [CLI, "run", "ch12", "--mode", "mock"] }, "ch12_supervisor");
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  try {
    for (const [name, file] of Object.entries(files)) {
      const times: { own: number; ch12: number }[] = [];
      for (let round = 0; round < 7; round++)
        times.push({ own: await usableMs(browser, file), ch12: await usableMs(browser, ch12) });
      const [own, base] = [median(times.map((time) => time.own)), median(times.map((time) => time.ch12))];
      row(`page usable over ch12's, ${name}`, `${ms(own)}; ch12 ${ms(base)}`, own / base, 2);
    }
  } finally {
    await browser.close();
  }
}
