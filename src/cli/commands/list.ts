import type { Terminal } from "../../report/terminal.ts";
import { ProcessPool } from "../../runner/pool/process-pool.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { oneLine } from "../../view/wording.ts";
import { interruptible } from "../interrupt.ts";
import { resolveSettings } from "../settings/resolve.ts";
import { chooseChapters, loadErrors } from "../settings/selection.ts";

export function list(names: string[], terminal: Terminal): Promise<number> {
  return interruptible(async (signal) => {
    const project = process.cwd();
    const redactor = new Redactor();
    const { settings } = resolveSettings(project, { mode: ["mock"] }, process.env, redactor);
    const { files, shipped } = chooseChapters(names, settings, true);
    if (shipped)
      terminal.warn("There are no chapters here, so these are the ones that ship with agentlab. Each runs by name.");
    const pool = new ProcessPool(settings, redactor);
    const { loaded, unloaded } = await pool.load(files, signal).finally(() => pool.close());
    for (const { info } of loaded) {
      const scenarios = info.scenarios.map(({ name }) => `  ${oneLine(name)}`);
      terminal.print(redactor.text([`${info.id} · ${oneLine(info.title)}`, ...scenarios].join("\n")));
    }
    const errors = signal.aborted ? [] : loadErrors(unloaded, project);
    for (const { message } of errors) terminal.warn(redactor.text(message));
    return signal.aborted ? 130 : errors.length > 0 && !shipped ? 2 : 0;
  });
}
