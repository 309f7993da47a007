import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { Host } from "../scenario/running-result.ts";
import { type Environment, type Secret, secretsInEnvironment } from "../secrets/find.ts";
import { HandedOut } from "../tap/handed-out.ts";
import { type InterceptorOptions, Interceptors } from "../tap/interceptors.ts";

export interface HostOptions
  extends Omit<InterceptorOptions, "onSecrets">,
    Pick<Host, "redactor" | "allowHosts" | "redirect" | "onProgram"> {
  /** Gets each newly found secret, before any event that may contain it is sent. */
  onSecrets?(secrets: Secret[]): void;
}

/** Puts the tap into this process, and makes it ready to run scenarios. */
export function openHost({
  onSecrets,
  outside,
  isOtherTest,
  scratch,
  onStray,
  sendForSetup,
  ...shared
}: HostOptions): Host {
  const scanned: Environment = {};
  const keptTokens = new Set<string>();

  function changedVariables(): Environment {
    const changed: Environment = {};
    // This runs for every result, and reading `process.env` is slow. `Object.entries` would read each name twice.
    for (const name of Object.getOwnPropertyNames(process.env)) {
      const value = process.env[name];
      if (value !== scanned[name]) changed[name] = value;
    }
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
    interceptors: new Interceptors({
      project: shared.project,
      outside,
      isOtherTest,
      scratch,
      onStray,
      sendForSetup,
      onSecrets: learn,
    }),
    newHandedOut: () => new HandedOut(keptTokens, (token) => shared.redactor.text(token) !== token),
    newFolder: () => mkdtempSync(join(scratch(), "result-")),
  };
}
