import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { Environment } from "../../secrets/find.ts";
import type { CheckOutcome } from "../../trace/span.ts";
import { WATCH_VARIABLE } from "../../trace/tool-runs.ts";
import type { Tracer } from "../../trace/tracer.ts";
import type { Tap } from "../tap.ts";
import { startEndpoint } from "./endpoint.ts";
import { BRIDGE_KEY_PREFIX, LINK_VARIABLE, type Link } from "./link.ts";
import { ChildReports } from "./reports.ts";
import { vendorVariables, withoutBedrockKey } from "./vendors.ts";

export interface BridgeOptions extends Pick<Link, "mode" | "model" | "dir"> {
  tracer: Tracer;
  tap: Tap;
  /** Gives the span that the child's calls and spans go under. */
  span(): number;
  /** A private folder that ends with the run. */
  scratch: string;
  /** The environment that the child would have had, with the guard in it. */
  env: Environment;
  onCheck(outcome: CheckOutcome): void;
}

export interface Bridge {
  /** What the child needs in its environment. */
  variables: Record<string, string>;
  /** The whole of that environment. */
  env: Environment;
  /** Takes in what the child has reported so far. */
  drain(): void;
  close(): void;
}

/** Joins one child process to a result: an endpoint for its model calls, and a file for its spans. */
export async function openBridge(options: BridgeOptions): Promise<Bridge> {
  const { tracer, tap, env, mode, model, dir } = options;
  const key = BRIDGE_KEY_PREFIX + randomBytes(16).toString("hex");
  const file = join(options.scratch, `reports-${randomBytes(8).toString("hex")}.jsonl`);
  const reports = new ChildReports(file, tracer, options.span, options.onCheck);
  const endpoint = await startEndpoint({
    key,
    env,
    network: tap.network,
    forward: (url, init, span) => {
      reports.drain();
      return tracer.enter(reports.spanFor(span), () => tap.fetch(url, init));
    },
  });
  const link: Link = {
    endpoint: endpoint.url,
    key,
    reports: file,
    stubbed: tap.stubbed,
    recordedBut: tap.recordedBut,
    mode,
    model,
    dir,
    originMs: tracer.originMs,
  };
  const noProxy = ["127.0.0.1", env.no_proxy ?? env.NO_PROXY].filter(Boolean).join(",");
  const variables = {
    ...vendorVariables(endpoint.url, key),
    [LINK_VARIABLE]: JSON.stringify(link),
    [WATCH_VARIABLE]: env[WATCH_VARIABLE] ?? "",
    NODE_OPTIONS: env.NODE_OPTIONS ?? "",
    NO_PROXY: noProxy,
    no_proxy: noProxy,
  };
  return {
    variables,
    env: { ...withoutBedrockKey(env), ...variables },
    drain: () => reports.drain(),
    close: () => {
      endpoint.close();
      reports.close();
    },
  };
}
