// Loaded through NODE_OPTIONS into every Node process and thread that a scenario starts.
import { existsSync } from "node:fs";
import { readWatch, reportToWatcher } from "../../trace/tool-runs.ts";
import { listenToAiSdk } from "../ai-sdk.ts";
import { readFetchCall } from "../fetch-call.ts";
import { installGuard } from "../guard.ts";
import { problemWith, watchForUnseenCalls } from "../unseen.ts";
import { watchChildren } from "./environment.ts";
import { forwardingFetch, readLink, report } from "./link.ts";

const link = readLink();
const watch = readWatch();
const ours = link && new URL(link.endpoint).host;
const onProblem = (problem: string): void => reportToWatcher({ problem });

if (watch) {
  const lookout = watchForUnseenCalls(onProblem, ours);
  globalThis.fetch = async (input, init) => {
    const { url, method } = readFetchCall(input, init);
    const headers = [...new Headers(init?.headers).keys()].join();
    const way = "from a process or thread that lab.spawn did not start";
    const problem = url.host !== ours && problemWith({ method, host: url.host, path: url.pathname, headers }, way);
    if (!problem) return lookout.network(input, init);
    onProblem(`${problem} It was not sent.`);
    return Response.json({ error: { message: problem } }, { status: 400 });
  };
  installGuard({
    allowHosts: () => watch.allowHosts,
    onBlocked: onProblem,
    onAllowed: (_socket, host) => lookout.sawHost(host),
  });
  watchChildren(() => watch, __filename);
}
if (link) {
  globalThis.fetch = forwardingFetch(link, globalThis.fetch);
  listenToAiSdk(
    (news) => existsSync(link.reports) && report(link, { news }),
    // `saveError` needs the package's paths, which this CommonJS bundle cannot find.
    (error) => ({ name: "Error", message: error instanceof Error ? error.message : String(error) }),
  );
}
