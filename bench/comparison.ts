import { type Stratum, stratifiedTest } from "../src/results/statistics.ts";
import { ms, row } from "./row.ts";

/** The test behind a comparison's verdict, where no scenario can be left out: each has mixed results. */
export function comparison(): void {
  for (const of of [1, 5]) {
    const strata = Array.from(
      { length: 10_000 },
      (_, n): Stratum => [
        { passed: n % (of + 1), of },
        { passed: (n + 1) % (of + 1), of },
      ],
    );
    const startMs = performance.now();
    stratifiedTest(strata);
    const tookMs = performance.now() - startMs;
    row(`seconds to compare 10,000 scenarios, \`--repeat ${of}\``, ms(tookMs), tookMs / 1000, 1);
  }
}
