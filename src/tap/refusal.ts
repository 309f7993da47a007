// Refuses the model calls that no mode can answer.

import type { NetworkRules } from "../trace/link.ts";
import type { Network } from "./bypass-detector.ts";
import type { FetchCall } from "./fetch-call.ts";
import { finalRoute } from "./recognise.ts";
import { errorAnswer, type ModelRequest } from "./responder.ts";

/** A 400, which no client retries. */
export function refusal(request: ModelRequest | undefined, message: string): Response {
  const { status, headers, body } = errorAnswer(request?.dialect, 400, message);
  return new Response(String(body), { status, headers });
}

/** The fetch of code that belongs to no running result. Its model calls are refused with `reason`. */
export async function fetchWithoutResult(
  call: FetchCall,
  rules: NetworkRules,
  network: Network,
  reason: string,
  onRefused: (message: string) => void,
): Promise<Response> {
  const route = await finalRoute(call, rules);
  if (route.to === "built-in") return Response.json(route.answer(call.url));
  // A request that is blocked goes on to its socket, where the guard stops it.
  if (route.to !== "model" && route.to !== "unreadable") return network(call.input, call.init);
  const message = route.to === "model" ? reason : route.problem;
  onRefused(message);
  return refusal(route.to === "model" ? route.request : undefined, message);
}
