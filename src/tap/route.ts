// Where a request goes. Every transport asks `routeOf`, in a scenario's own process and in the programs that it starts.

import { isAllowed, isThisMachine } from "../base/hosts.ts";
import { endpointOf, mayBeOtherFormat } from "../protocol/dialects.ts";
import { isProviderHost } from "../protocol/models.ts";
import { isForSettings } from "../protocol/providers.ts";
import type { NetworkRules } from "../trace/link.ts";
import { type BuiltInAnswer, builtInAnswerFor, listModels, MODELS_PATH } from "./built-in-answers.ts";
import { pathOf } from "./fetch-call.ts";

/** What is known of a request before its body has been read. */
export interface RequestHead {
  method: string;
  url: URL;
  contentType?: string;
  /** Set to false once the body has shown that a request which looked like a model call is not one. */
  isModelCall?: false;
  /** It is known to be for a model's provider, though its host may not say so. */
  isForProvider?: boolean;
}

export type Route =
  /** The mode answers: the script, the recording or the provider. */
  | { to: "model" }
  | { to: "stub"; prefix: string }
  | { to: "built-in"; answer: BuiltInAnswer["answer"] }
  /** Offline the recording answers. Under live the request is sent, and kept for the recording. */
  | { to: "recording" }
  /** The tap sends it on, though other requests are offline. */
  | { to: "provider" }
  | { to: "pass" }
  | { to: "block" };

/** Bedrock's client opens its HTTP/2 connection before it has a request to send. */
export const BEDROCK_HOST: RegExp = /(^|\.)bedrock-runtime[.-]/;
/** A recording would lose gRPC's trailers. */
const GRPC = /^application\/grpc(?!-web)/;

/** JSON for another machine may be a model call in an unknown format. A local server's own model calls are seen later. */
export const isForeignJson = ({ url, contentType = "" }: RequestHead): boolean =>
  /json/.test(contentType) && !isThisMachine(url.hostname);

/** Whether the rules forbid a connection to this host. */
export const isBlocked = (host: string, { live, allowHosts }: NetworkRules): boolean =>
  !live && !isAllowed(host, allowHosts);

/** Whether programs get real keys, and not dummies. */
export const hasKeys = ({ live, keepsKeys = false }: NetworkRules): boolean => live || keepsKeys;

/** Whether the requests to this host go into a recording, or are answered from one. */
export const isRecorded = (host: string, { usesRecording, allowHosts }: NetworkRules): boolean =>
  Boolean(usesRecording) && !isAllowed(host, allowHosts);

/** Whether a stub may answer some request to this origin. */
export const hasStubAt = ({ origin }: URL, { stubs = [] }: NetworkRules): boolean =>
  stubs.some((prefix) => prefix.startsWith(origin) || origin.startsWith(prefix));

/** A provider's list of models is never recorded, since programs cache it and so ask only in some runs. */
function routeOfModelList({ url, isForProvider }: RequestHead, rules: NetworkRules): Route | undefined {
  const builtIn: Route = { to: "built-in", answer: listModels };
  if (isForSettings(url)) return builtIn;
  if (isForProvider || isProviderHost(url.hostname)) return rules.live && !rules.redirect ? { to: "pass" } : builtIn;
  // A shop may list its models too. So at an unknown host, agentlab answers only what it would otherwise block.
  const wouldBlock = isBlocked(url.hostname, rules) && !rules.usesRecording;
  return wouldBlock && /\/v1(beta)?\/models\/?$/.test(url.pathname) ? builtIn : undefined;
}

export function routeOf(head: RequestHead, rules: NetworkRules): Route {
  const { method, url, contentType = "" } = head;
  // The chapter's server is the agent, even if its own API looks like a model's.
  if (!url.protocol.startsWith("http") || url.origin === rules.server) return { to: "pass" };
  const path = pathOf(url);
  const isModelPath = endpointOf(method, path) !== undefined;
  const mayBeModelCall =
    head.isModelCall ?? (isModelPath || (method === "POST" && (mayBeOtherFormat(path) || isForeignJson(head))));

  const prefix = rules.stubs?.find((each) => url.href.startsWith(each));
  // A stub for `https://api.openai.com/` is meant for files or moderation. It takes model calls only if it names their path.
  if (prefix !== undefined && (!mayBeModelCall || !isModelPath || endpointOf(method, prefix)))
    return { to: "stub", prefix };

  const builtIn = builtInAnswerFor(url);
  if (builtIn) {
    if (builtIn.isLogin && rules.keepsKeys && !rules.live) return { to: "provider" };
    const isAnswered = rules.live
      ? rules.redirect && builtIn.whenRedirected
      : builtIn.always || isBlocked(url.hostname, rules);
    if (isAnswered) return { to: "built-in", answer: builtIn.answer };
  }

  if (mayBeModelCall) return { to: "model" };
  const forModels = method === "GET" && MODELS_PATH.test(path) && routeOfModelList(head, rules);
  if (forModels) return forModels;
  if (isRecorded(url.hostname, rules) && !builtIn && !GRPC.test(contentType)) return { to: "recording" };
  return { to: isBlocked(url.hostname, rules) ? "block" : "pass" };
}

/** Whether a transport must hand a request to the tap. A blocked one goes on to its socket, where the guard stops it. */
export const needsTap = (to: Route["to"]): boolean => to !== "pass" && to !== "block";

/** Whether a connection must wait until a request shows what it is for, since the tap may answer that request. */
export const mayNeedTap = (url: URL, rules: NetworkRules): boolean =>
  hasStubAt(url, rules) || (!rules.live && isRecorded(url.hostname, rules)) || BEDROCK_HOST.test(url.hostname);
