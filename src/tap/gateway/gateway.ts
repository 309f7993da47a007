import { randomBytes } from "node:crypto";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LineTail } from "../../base/line-tail.ts";
import { bundlePath } from "../../base/paths.ts";
import type { Environment } from "../../secrets/find.ts";
import { LINK_VARIABLE, type Link, type NetworkRules, type ReportLine } from "../../trace/link.ts";
import type { CheckOutcome } from "../../trace/span.ts";
import { scopes, type Tracer } from "../../trace/tracer.ts";
import type { Network } from "../bypass-detector.ts";
import type { Tap } from "../tap.ts";
import { childEnvironment, passedIn } from "./environment.ts";
import { TOKEN_PREFIX } from "./headers.ts";
import { ProgramSpans } from "./program-spans.ts";
import { type Client, startServer } from "./server.ts";
import { vendorVariables, withoutBedrockKey } from "./vendors.ts";

interface GatewayOptions {
  /** A private folder, asked for when a child process first needs it. */
  scratch(): string;
  network: Network;
  /** Gets a child's problem, and the result that started the child if that result is still running. */
  onProblem(tracer: Tracer | undefined, message: string): void;
}

/** A program that is to join a result. */
export interface Joining extends Pick<NonNullable<Link["joined"]>, "mode" | "model" | "dir"> {
  tap: Tap;
  /** Gives the span that the program's calls and spans go under. */
  span(): number;
  /** The variables that the scenario gives the program. */
  passed: Environment;
  onCheck(outcome: CheckOutcome): void;
}

export interface JoinedProgram {
  /** The program's whole environment. */
  env: Environment;
  /** The variables in `env` that point to the gateway. */
  variables: Record<string, string>;
  /** Reads the reports that the program has written so far. */
  drain(): void;
  /** Ends its requests that are still in flight, and withdraws its token. */
  close(): void;
}

/** The owner of a token: a result, whose plain children share it, or one program that `lab` started. */
interface Holder {
  tracer: Tracer;
  program?: Client & Pick<Joining, "onCheck"> & { spans: ProgramSpans };
}

const randomHex = (): string => randomBytes(16).toString("hex");

/** How child processes reach the results of this process: one server for their requests, and one file for their reports. */
export class Gateway {
  readonly #options: GatewayOptions;
  readonly #holders = new Map<string, Holder>();
  #reports: LineTail<ReportLine> | undefined;
  #server: ReturnType<typeof startServer> | undefined;

  constructor(options: GatewayOptions) {
    this.#options = options;
  }

  /** The link for a child that code under these rules starts. */
  linkFor({ live, allowHosts, redirect }: NetworkRules, tracer: Tracer | undefined): Link {
    this.#reports ??= new LineTail(join(this.#options.scratch(), `reports-${randomHex()}`), (line) => this.#take(line));
    const known = [...this.#holders].find(([, holder]) => holder.tracer === tracer && !holder.program)?.[0];
    return {
      rules: { live, allowHosts, redirect },
      reports: this.#reports.file,
      pid: process.pid,
      token: known ?? (tracer && !tracer.closed ? this.#issue({ tracer }) : undefined),
      stubbedTools: [...(tracer?.toolRuns.stubs.keys() ?? [])],
    };
  }

  async join({ tap, span, passed, onCheck, ...result }: Joining): Promise<JoinedProgram> {
    const { tracer } = tap;
    this.#server ??= scopes.current.exit(() =>
      startServer((token) => this.#holders.get(token)?.program, this.#options.network),
    );
    const { url } = await this.#server;
    const spans = new ProgramSpans(tracer, span);
    const ended = new AbortController();
    const forward: Client["forward"] = (address, init, childSpan) => {
      this.drain();
      const signal = AbortSignal.any([ended.signal, init.signal ?? ended.signal]);
      return tracer.enter(spans.spanFor(childSpan), () => tap.fetch(address, { ...init, signal }));
    };
    const program = { env: {}, forward, spans, onCheck };
    const token = this.#issue({ tracer, program });
    const joined = { ...result, gateway: url, rulesFile: this.#publishRules(tap), originMs: tracer.originMs };
    const link = { ...this.linkFor(tap.rules, tracer), token, joined };
    const env = childEnvironment(process.env, passedIn(passed), link, bundlePath("preload.cjs"));
    program.env = env;
    const noProxy = ["127.0.0.1", env.no_proxy ?? env.NO_PROXY].filter(Boolean).join(",");
    const variables = {
      ...vendorVariables(url, token),
      [LINK_VARIABLE]: env[LINK_VARIABLE] ?? "",
      NODE_OPTIONS: env.NODE_OPTIONS ?? "",
      NO_PROXY: noProxy,
      no_proxy: noProxy,
    };
    tap.learnSecretsIn(env);
    return {
      variables,
      env: { ...withoutBedrockKey(env), ...variables },
      drain: () => this.drain(),
      close: () => {
        this.drain();
        this.#holders.set(token, { tracer });
        ended.abort();
        spans.close();
      },
    };
  }

  /** Reads the reports that child processes and threads have written so far. */
  drain(): void {
    this.#reports?.drain();
  }

  /** Withdraws the tokens of a result that has ended. */
  forget(tracer: Tracer): void {
    for (const [token, holder] of this.#holders) if (holder.tracer === tracer) this.#holders.delete(token);
  }

  close(): void {
    this.#reports?.close();
    void this.#server?.then((server) => server.close());
  }

  #issue(holder: Holder): string {
    const token = TOKEN_PREFIX + randomHex();
    this.#holders.set(token, holder);
    return token;
  }

  /** Keeps the tap's rules in a file. It is replaced whole, since the program may read it at any time. */
  #publishRules(tap: Tap): string {
    const file = join(this.#options.scratch(), `rules-${randomHex()}`);
    tap.followRules((rules) => {
      writeFileSync(`${file}.new`, JSON.stringify(rules));
      renameSync(`${file}.new`, file);
    });
    return file;
  }

  #take(line: ReportLine): void {
    // A child that outlives the result that started it, as in a pool, may be working for any other result.
    const { tracer, program } = this.#holders.get(line.token ?? "") ?? {};
    if ("problem" in line) this.#options.onProblem(tracer, line.problem);
    else if ("ran" in line)
      for (const { toolRuns } of tracer ? [tracer] : scopes.running) toolRuns.untraced.add(line.ran);
    else if ("event" in line) program?.spans.adopt(line.pid, line.event);
    else if ("check" in line)
      program?.onCheck({ ...line.check, span: program.spans.spanFor(`${line.pid}:${line.check.span}`) });
    // A child may be killed inside a tool, so the start of a tool is ignored and only its failure is taken.
    else if ("error" in line.news) tracer?.toolRuns.record(line.news, tracer.now());
  }
}
