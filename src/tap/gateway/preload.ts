// Loaded through NODE_OPTIONS into every Node process and thread that a scenario starts.

import { existsSync, readFileSync } from "node:fs";
import { type Link, type NetworkRules, readLink, reportToParent } from "../../trace/link.ts";
import { listenToAiSdk } from "../ai-sdk.ts";
import { bypassMessage } from "../bypass-detector.ts";
import { readFetchCall } from "../fetch-call.ts";
import { headOf } from "../recognise.ts";
import { fetchWithoutResult } from "../refusal.ts";
import { needsTap, routeOf } from "../route.ts";
import { Transports } from "../transports/transports.ts";
import { GatewayClient } from "./client.ts";
import { linkChildren } from "./environment.ts";
import { SPAN_HEADER } from "./headers.ts";

const NOT_JOINED = "from a process or thread that lab.spawn did not start";

function intercept(link: Link): void {
  const { joined } = link;
  const onProblem = (problem: string): void => reportToParent({ problem }, link);
  const rules = (): NetworkRules =>
    joined && existsSync(joined.rulesFile) ? JSON.parse(readFileSync(joined.rulesFile, "utf8")) : link.rules;

  const transports: Transports = new Transports({
    rules,
    gateway: joined?.gateway,
    onBlocked: onProblem,
    onBypass: onProblem,
    async fetch(input, init) {
      const call = readFetchCall(input, init);
      if (!client) {
        const reason = `${bypassMessage(call.url.host + call.url.pathname, NOT_JOINED)} It was not sent.`;
        return fetchWithoutResult(call, link.rules, transports.network, reason, onProblem);
      }
      const { to } = routeOf(headOf(call), rules());
      // `joinLab` marks its requests, so that each shows under its span even if it only passes.
      const isMarked = SPAN_HEADER in call.headers && call.url.protocol.startsWith("http");
      return isMarked || needsTap(to) ? client.send(call) : transports.network(input, init);
    },
  });
  const client = joined && new GatewayClient(link.token ?? "", joined.gateway, transports.network);
  linkChildren(() => link, __filename);
  if (!joined) return;
  transports.interceptUndici();
  listenToAiSdk(
    (news) => reportToParent({ news }, link),
    // `saveError` needs the package's paths, which this CommonJS bundle cannot find.
    (error) => ({ name: "Error", message: error instanceof Error ? error.message : String(error) }),
  );
}

const link = readLink();
if (link) intercept(link);
