import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { ModelClient } from "../agent/model-client.ts";
import type { Host } from "../scenario/running-result.ts";
import { type Environment, type Secret, secretsInEnvironment } from "../secrets/find.ts";
import { type InstallOptions, Switchboard } from "../tap/install.ts";

export interface HostOptions
  extends Omit<InstallOptions, "onSecrets">,
    Pick<Host, "project" | "redactor" | "allowHosts" | "redirect" | "onProgram"> {
  /** Gets each secret that is new, before any event that may hold it. */
  onSecrets?(secrets: Secret[]): void;
}

/** Puts the tap into this process, and makes it ready to run scenarios. */
export function openHost({ onSecrets, outside, scratch, onStray, ...shared }: HostOptions): Host {
  const scanned: Environment = {};

  function changedVariables(): Environment {
    const changed = Object.fromEntries(Object.entries(process.env).filter(([name, value]) => scanned[name] !== value));
    Object.assign(scanned, changed);
    return changed;
  }

  function learn(secrets: Secret[] | "environment"): void {
    const fresh = shared.redactor.add(secrets === "environment" ? secretsInEnvironment(changedVariables()) : secrets);
    if (fresh.length > 0) onSecrets?.(fresh);
  }

  return {
    ...shared,
    learn,
    switchboard: new Switchboard({ outside, scratch, onStray, onSecrets: learn }),
    client: new ModelClient(),
    newFolder: () => mkdtempSync(join(scratch(), "result-")),
  };
}
