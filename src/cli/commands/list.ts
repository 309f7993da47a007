import { RunOutput } from "../../report/terminal.ts";
import { loadChapters } from "../../runner/load-chapters.ts";
import { Workers } from "../../runner/workers.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { resolveSettings } from "../settings/resolve.ts";
import { chooseChapters, loadErrors } from "../settings/selection.ts";
import { interruptible } from "../terminal.ts";

const oneLine = (text: string): string => text.replace(/\s+/g, " ");

export function list(names: string[]): Promise<number> {
  return interruptible(async (signal) => {
    const project = process.cwd();
    const redactor = new Redactor();
    const output = new RunOutput(process.stdout, redactor);
    const { settings } = await resolveSettings(project, { mode: ["mock"] }, process.env, redactor);
    const { files, shipped } = chooseChapters(names, settings, true);
    if (shipped)
      output.warn("There are no chapters here, so these are the ones that ship with agentlab. Each runs by name.");
    const workers = new Workers(settings, redactor);
    const { loaded, unloaded } = await loadChapters(files, settings, workers, signal).finally(() => workers.close());
    for (const { info } of loaded) {
      output.print(
        [`${info.id} · ${oneLine(info.title)}`, ...info.scenarios.map(({ name }) => `  ${oneLine(name)}`)].join("\n"),
      );
    }
    const errors = loadErrors(unloaded, project);
    for (const { message } of errors) output.warn(message);
    return signal.aborted ? 130 : errors.length > 0 && !shipped ? 2 : 0;
  });
}
