import { countOf, groupBy, type JsonObject, objectOf, objectsOf, plainText, stringOf } from "../../base/json.ts";
import { asCall } from "../conversation.ts";
import { type Assembled, embeddedFailure, endedEarly, errorIn, startOf } from "../failures.ts";
import { asReply, type Finish, type HostedCall, type Reading, sumOf, type Usage, usageOf } from "../reply.ts";
import type { StreamEvent } from "../sse.ts";
import { callsIn, listOf, textIn } from "./read-request.ts";

const FILTERED = /SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|MODEL_ARMOR|LANGUAGE/;
/** Maps a hosted tool's type in a reply to the name under which a request declares the tool. */
const TOOL_TYPES = new Map([["GOOGLE_SEARCH_WEB", "google_search"]]);

const partsOf = (candidate: JsonObject | undefined): JsonObject[] => listOf(objectOf(candidate?.content).parts);

/** Gemini reports `STOP` both for an answer and for tool calls. Any other reason is an early stop. */
function cutOff(reason: string): Finish | undefined {
  if (reason === "STOP" || !reason) return undefined;
  return reason === "MAX_TOKENS" ? "length" : FILTERED.test(reason) ? "content_filter" : "unfinished";
}

/** `candidatesTokenCount` leaves out reasoning tokens, and Gemini omits any count that is 0. */
function readUsage(usage: JsonObject): Usage | undefined {
  const counts = {
    inputTokens: sumOf(usage.promptTokenCount, usage.toolUsePromptTokenCount),
    outputTokens: sumOf(
      usage.candidatesTokenCount,
      usage.thoughtsTokenCount,
      usage.totalTokenCount === undefined ? undefined : 0,
    ),
    cachedTokens: countOf(usage.cachedContentTokenCount),
    reasoningTokens: countOf(usage.thoughtsTokenCount),
  };
  return usageOf(counts, usage.totalTokenCount);
}

function hostedInParts(parts: JsonObject[]): HostedCall[] {
  return parts.flatMap(({ executableCode, toolCall }, at): HostedCall[] => {
    if (!executableCode && !toolCall) return [];
    const { id, code, toolType, args } = objectOf(executableCode ?? toolCall);
    const answers = objectsOf(parts.slice(at).map((part) => (code ? part.codeExecutionResult : part.toolResponse)));
    const answer = answers.find((each) => each.id === id);
    const result = answer && plainText(answer.output ?? answer.response ?? "");
    const name = code ? "code_execution" : (TOOL_TYPES.get(stringOf(toolType)) ?? stringOf(toolType).toLowerCase());
    const error = (answer?.outcome ?? "OUTCOME_OK") === "OUTCOME_OK" ? undefined : result;
    return [{ ...asCall(id, name, code ? { code } : args), result, error }];
  });
}

/** Searches and fetches appear only in a candidate's metadata, unless the request asks for them as parts. */
function hostedIn(candidate: JsonObject): HostedCall[] {
  const { webSearchQueries: queries, groundingChunks } = objectOf(candidate.groundingMetadata);
  const chunks = objectsOf(groundingChunks);
  const urls = objectsOf(objectOf(candidate.urlContextMetadata).urlMetadata).map((each) => each.retrievedUrl);
  const signs: [name: string, args: unknown][] = [
    ["google_search", Array.isArray(queries) && queries.length > 0 && { queries }],
    ["url_context", urls.length > 0 && { urls }],
    ["file_search", chunks.some((chunk) => chunk.retrievedContext) && {}],
    ["google_maps", chunks.some((chunk) => chunk.maps) && {}],
  ];
  const inParts = hostedInParts(partsOf(candidate));
  const inMetadata = signs.filter(([name, args]) => args && !inParts.some((call) => call.name === name));
  return [...inParts, ...inMetadata.map(([name, args]) => ({ ...asCall("", name, args), result: plainText(chunks) }))];
}

export function readReply(body: unknown): Reading {
  // Without `alt=sse`, a stream is a JSON list.
  if (Array.isArray(body)) return readReply(assemble(body.map((data) => ({ data }))).body);
  const { candidates, usageMetadata, promptFeedback } = objectOf(body);
  const usage = readUsage(objectOf(usageMetadata));
  const [candidate, ...others] = objectsOf(candidates);
  const blocked = stringOf(objectOf(promptFeedback).blockReason);
  if (blocked) return { usage, reply: { text: "", calls: [], finish: "content_filter", rawFinish: blocked } };
  if (!candidate) return { usage, failure: { message: `The reply has no candidate: ${startOf(body)}` } };
  const parts = partsOf(candidate);
  const reply = asReply({
    text: textIn(parts, false),
    reasoning: textIn(parts, true),
    calls: callsIn(parts),
    hosted: hostedIn(candidate),
    otherCalls: callsIn(others.flatMap(partsOf)),
    cutOff: cutOff(stringOf(candidate.finishReason)),
    rawFinish: stringOf(candidate.finishReason),
  });
  return { reply, usage };
}

/** Puts a piece of a streamed argument at its path, such as `$.items[0].name`. */
function addPiece(args: JsonObject, { jsonPath, stringValue, numberValue, boolValue }: JsonObject): void {
  const steps = [...stringOf(jsonPath).matchAll(/\.([^.[]+)|\[(\d{1,4})\]|\['([^']*)'\]/g)];
  let holder = args;
  for (const [at, [, name, index, quoted]] of steps.entries()) {
    const key = name ?? index ?? quoted ?? "";
    const sofar = Object.hasOwn(holder, key) ? holder[key] : undefined;
    const next = steps[at + 1];
    const leaf = typeof stringValue === "string" ? stringOf(sofar) + stringValue : (numberValue ?? boolValue ?? null);
    const value = next ? Object(sofar ?? (next[2] ? [] : {})) : leaf;
    Object.defineProperty(holder, key, { value, enumerable: true, writable: true, configurable: true });
    holder = value;
  }
}

/** A call comes whole, or as its name and then pieces of its arguments. */
function joinParts(pieces: JsonObject[]): JsonObject[] {
  const parts: JsonObject[] = [];
  let args: JsonObject = {};
  for (const part of pieces) {
    const { name, partialArgs, ...call } = objectOf(part.functionCall);
    if (name) args = structuredClone(objectOf(call.args));
    for (const piece of objectsOf(partialArgs)) addPiece(args, piece);
    if (name) parts.push({ ...part, functionCall: { id: call.id, name, args } });
    else if (!part.functionCall) parts.push(part);
  }
  return parts;
}

const mergeObjects = (pieces: unknown[]): JsonObject | undefined =>
  pieces.some(Boolean) ? Object.assign({}, ...objectsOf(pieces)) : undefined;

export function assemble(events: StreamEvent[]): Assembled {
  const chunks = events.map(({ data }) => objectOf(data));
  const byIndex = groupBy(
    chunks.flatMap((chunk) => objectsOf(chunk.candidates)),
    ({ index }) => String(index ?? 0),
  );
  const candidates = [...byIndex.values()].map((pieces) => ({
    ...Object.assign({}, ...pieces),
    // Each chunk may have only some of this metadata, or an empty object.
    groundingMetadata: mergeObjects(pieces.map((piece) => piece.groundingMetadata)),
    urlContextMetadata: mergeObjects(pieces.map((piece) => piece.urlContextMetadata)),
    content: { role: "model", parts: joinParts(pieces.flatMap(partsOf)) },
  }));
  const usageMetadata = chunks.findLast(
    (chunk) => objectOf(chunk.usageMetadata).totalTokenCount !== undefined,
  )?.usageMetadata;
  const { promptFeedback } = chunks.find((chunk) => objectOf(chunk.promptFeedback).blockReason) ?? {};
  const body = { candidates, usageMetadata, promptFeedback };
  const error = chunks.map(errorIn).find(Boolean);
  if (error) return { body, failure: embeddedFailure(error) };
  if (candidates[0]?.finishReason || promptFeedback) return { body };
  return endedEarly(body, "with no finish reason");
}

export const hasToken = ({ data }: StreamEvent): boolean =>
  partsOf(objectsOf(objectOf(data).candidates)[0]).some((part) => part.text || part.functionCall);
