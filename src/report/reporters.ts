// The outputs of a run. The heavier ones load when they are needed.

import type { Reporter } from "../results/reporter.ts";
import type { Drafts } from "./html/drafts.ts";
import { jsonOf } from "./json.ts";
import { openPage, TerminalReporter } from "./terminal.ts";

export interface OutputOptions {
  junit?: string;
  json?: boolean;
  open?: boolean;
}

/** Ends the stored run, with the errors that it has had so far. */
export const storeReporter = (): Reporter => ({
  end({ writer, errors, durationMs, interrupted, inputs }) {
    for (const error of errors) writer?.addToRun({ error });
    writer?.addToRun({ end: { durationMs, interrupted, ...inputs } });
  },
});

export function pagesReporter(): Reporter {
  let drafts: Promise<Drafts> | undefined;
  return {
    planned(keys, chapter) {
      drafts ??= import("./html/drafts.ts").then(({ Drafts }) => new Drafts());
      if (chapter) void drafts.then((own) => own.expect(chapter, keys));
    },
    result: (_result, _amended, stored) => void (stored && drafts?.then((own) => own.add(stored))),
    end: async (outcome, all) =>
      outcome.writer && (await import("./pages.ts")).publishRun(outcome.writer, outcome, all, await drafts),
  };
}

/** In the order in which they end: each sees the problems of those before it. */
export function reportersFor({ junit, json, open }: OutputOptions): Reporter[] {
  const github = Boolean(process.env.GITHUB_ACTIONS);
  return [
    storeReporter(),
    pagesReporter(),
    { end: async (outcome) => github && (await import("./github.ts")).reportToGithub(outcome) },
    { end: async (outcome) => junit && (await import("./junit.ts")).writeJunit(junit, outcome) },
    new TerminalReporter(json ? process.stderr : process.stdout),
    { end: ({ pages }, all) => open && pages && openPage(pages.first, (text) => all.warning?.(text)) },
    { end: (outcome) => json && process.stdout.write(`${jsonOf(outcome)}\n`) },
  ];
}
