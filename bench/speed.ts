import { LARGE } from "./agent.ts";
import { peakMegabytes, race, secondsOf } from "./measure.ts";
import { CLI, type Projects } from "./projects.ts";
import { ms, row, seconds } from "./row.ts";

const SIZES = [
  { count: 1, rounds: 9, atMost: 0.9 },
  { count: 1000, rounds: 5, atMost: 1 },
  { count: 10_000, rounds: 3, atMost: 0.8 },
];

export async function throughput(projects: Projects): Promise<void> {
  const ours: number[] = [];
  for (const { count, rounds, atMost } of SIZES) {
    const [agentlab = 0, vitest = 0, floor] = await race(
      [projects.agentlab(count), projects.vitest(count), projects.floor(count)],
      rounds,
    );
    ours.push(agentlab);
    row(
      `time over vitest's, N = ${count}`,
      `${seconds(agentlab)}; vitest ${seconds(vitest)}; floor ${seconds(floor)}`,
      agentlab / vitest,
      atMost,
    );
  }
  row("time for ten times the scenarios", "10,000 over 1,000", (ours[2] ?? 0) / (ours[1] ?? 0), 11);
}

export async function largeAgent(projects: Projects): Promise<void> {
  for (const count of [30, 300]) {
    const programs = [projects.agentlab(count, LARGE), projects.vitest(count, LARGE), projects.floor(count, LARGE)];
    const [agentlab = 0, vitest = 0, floor] = await race(programs, 5);
    const detail = `${seconds(agentlab)}; vitest ${seconds(vitest)}; floor ${seconds(floor)}`;
    row(`time over vitest's with a large agent, N = ${count}`, detail, agentlab / vitest);
  }
}

export async function memory(projects: Projects): Promise<void> {
  const [agentlab, vitest] = [
    await peakMegabytes(projects.agentlab(10_000)),
    await peakMegabytes(projects.vitest(10_000)),
  ];
  row(
    "peak memory over vitest's, N = 10000",
    `${agentlab.toFixed(0)} MB; vitest ${vitest.toFixed(0)} MB`,
    agentlab / vitest,
    1,
  );
}

export async function bytes(projects: Projects): Promise<void> {
  const [small = 0, large = 0] = await race([projects.longScenario(200, 2000), projects.longScenario(200, 20_000)], 3);
  row(
    "time for ten times the bytes",
    `200 turns of 20 KB ${seconds(large)}; of 2 KB ${seconds(small)}`,
    large / small,
    11,
  );
}

export async function startUp(projects: Projects): Promise<void> {
  const run = projects.agentlab(1);
  await secondsOf(run);
  const commands = [["--help"], ["show", "cases"], ["report"]];
  const programs = [["-e", ""], ...commands.map((args) => [CLI, ...args])].map((args) => ({ cwd: run.cwd, args }));
  const [bare = 0, ...times] = await race(programs, 21);
  for (const [at, time] of times.entries()) {
    row(`\`${commands[at]?.[0]}\` over bare Node`, `${ms(time * 1000)}; Node ${ms(bare * 1000)}`, time / bare, 3);
  }
}

export async function history(projects: Projects): Promise<void> {
  const used = projects.agentlab(1);
  for (let n = 0; n < 200; n++) await secondsOf(used);
  const [fresh = 0, after = 0] = await race([projects.agentlab(1), used], 9);
  row("`run` after 200 runs, over a fresh one", `${seconds(after)}; fresh ${seconds(fresh)}`, after / fresh, 1.05);
}
