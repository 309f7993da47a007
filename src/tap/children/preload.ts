// Loaded through NODE_OPTIONS into every Node process and thread that a scenario starts.

import { existsSync } from "node:fs";
import { readWatch, reportToWatcher } from "../../trace/tool-runs.ts";
import { listenToAiSdk } from "../ai-sdk.ts";
import { BEDROCK_HOST, problemWith, watchForUnseenCalls } from "../bypass-detector.ts";
import { mayBeModelCall, readFetchCall } from "../fetch-call.ts";
import { installGuard, isBlocked } from "../guard.ts";
import { tapHttp1 } from "../transports/http1.ts";
import { tapHttp2 } from "../transports/http2.ts";
import type { Diversion } from "../transports/serve.ts";
import { watchChildren } from "./environment.ts";
import { forwardingFetch, isForTap } from "./forward.ts";
import { readLink, report } from "./link.ts";

const link = readLink();
const watch = readWatch();
const ours = link && new URL(link.endpoint).host;
const onProblem = (problem: string): void => reportToWatcher({ problem });

if (watch) {
  const lookout = watchForUnseenCalls(onProblem, ours);
  const refusing: typeof fetch = async (input, init) => {
    const { url, method } = readFetchCall(input, init);
    const headers = [...new Headers(init?.headers).keys()].join();
    const way = "from a process or thread that lab.spawn did not start";
    const problem = url.host !== ours && problemWith({ method, host: url.host, path: url.pathname, headers }, way);
    if (!problem) return lookout.network(input, init);
    onProblem(`${problem} It was not sent.`);
    return Response.json({ error: { message: problem } }, { status: 400 });
  };
  const tapped = link ? forwardingFetch(link, refusing, lookout.network) : refusing;
  globalThis.fetch = tapped;
  const diversion: Diversion = {
    wants: (method, url, type) => (link ? isForTap(link, method, url, type) : mayBeModelCall(method, url, "")),
    standsInFor: (url) => BEDROCK_HOST.test(url.hostname) || url.host === ours,
    blocks: (url) => isBlocked(url.hostname, watch.allowHosts),
    letPass: lookout.letPass,
    fetch: tapped,
  };
  tapHttp1(diversion);
  tapHttp2(diversion);
  installGuard({
    allowHosts: () => watch.allowHosts,
    onBlocked: onProblem,
    onAllowed: (_socket, host) => lookout.sawHost(host),
  });
  watchChildren(() => watch, __filename);
}
if (link) {
  listenToAiSdk(
    (news) => existsSync(link.reports) && report(link, { news }),
    // `saveError` needs the package's paths, which this CommonJS bundle cannot find.
    (error) => ({ name: "Error", message: error instanceof Error ? error.message : String(error) }),
  );
}
