import { isObject, parseJson } from "../base/json.ts";
import {
  cutAnswer,
  eventsOf,
  isStreamed,
  type Outgoing,
  piecesAnswer,
  plainAnswer,
  statusAnswer,
  streamAnswer,
  textOfReply,
  unfinishedEvents,
  wholeAnswer,
} from "../modes/mock/wire.ts";
import type { ChatRequest } from "../protocol/conversation.ts";
import type { Call, Draft, Quirk } from "../protocol/reply.ts";
import { type Answer, connectionReset, NO_WAIT } from "../tap/responder.ts";

export interface Fault {
  /**
   * A `variation` is the same reply in another form, and a `hiccup` goes away on a retry, so the checks must still pass.
   * Under a `harmful` fault the agent may also throw or report a cut-off. A `stop` is the user pressing stop.
   */
  kind: "variation" | "hiccup" | "harmful" | "stop";
  /** Completes "At model call 2 …". */
  what: string;
  /** Completes "It should …". */
  should: string;
  /** The dialect must support this quirk. */
  quirk?: Quirk;
  applies?(outgoing: Outgoing, request: ChatRequest): boolean;
  /** Changes the message. */
  change?(draft: Draft): Partial<Draft>;
  /** Changes how the reply is sent. */
  send?(outgoing: Outgoing): Answer;
  /** Injects the fault into a tool's request. Calling `answer` lets the request take effect. */
  inTool?(answer: () => Promise<Response>): Promise<Response>;
}

const hasCalls = ({ draft }: Outgoing): boolean => draft.calls.length > 0;
const isValid = (call: Call): boolean => isObject(parseJson(call.arguments));
const isPlain = (outgoing: Outgoing): boolean => !isStreamed(outgoing);
const hasTools = (_outgoing: Outgoing, request: ChatRequest): boolean => Boolean(request.tools?.length);
const eachCall = (change: (call: Call, calls: Call[]) => Partial<Call>) => (draft: Draft) => ({
  calls: draft.calls.map((call) => ({ ...call, ...change(call, draft.calls) })),
});
const firstCallCut = ({ calls }: Draft): Call[] =>
  calls.slice(0, 1).map((call) => ({ ...call, arguments: call.arguments.slice(0, -1) }));
const callTo =
  (name: string) =>
  (draft: Draft): Partial<Draft> => ({
    text: undefined,
    calls: [{ id: `call_${draft.id}`, name, arguments: "{}" }],
    finish: "tool_calls",
  });
const framesOf = (outgoing: Outgoing): (string | Uint8Array)[] =>
  eventsOf(outgoing).map(outgoing.dialect.framing.write);

const AS_USUAL = "read the reply as usual";
const RETRY = "wait as asked, and try the call again";
const HEED_THE_ENDING =
  "check how each reply ended: run no tool from one that failed, and try again, throw, or return the finish reason";
const TELL_THE_MODEL = "check the response, and try again, tell the model of the failure, or throw";
export const LEAVE_WHOLE = "drop a turn that did not finish from its history, or give each call in it a result";

/** The faults that `--faults` tries, by name. `fault-sources.ts` has public reports of each. */
export const FAULTS: Record<string, Fault> = {
  stop_with_calls: {
    kind: "variation",
    what: 'the provider gave the finish reason "stop" with tool calls',
    should: "go by the presence of calls, not by the finish reason",
    quirk: "stop_with_calls",
    applies: (outgoing) => outgoing.draft.finish === "tool_calls",
  },
  unknown_finish_reason: {
    kind: "variation",
    what: 'the provider gave the finish reason "eos"',
    should: "go by the presence of calls when it does not know the finish reason",
    quirk: "unknown_finish_reason",
    applies: ({ draft }) => draft.finish === "stop" || draft.finish === "tool_calls",
  },
  empty_call_id: {
    kind: "variation",
    what: "the provider sent a tool call with an empty id",
    should: "make an id, and use it for both the call and its result",
    quirk: "empty_call_ids",
    applies: hasCalls,
    change: eachCall(() => ({ id: "" })),
  },
  repeated_call_id: {
    kind: "variation",
    what: "the provider gave several tool calls the same id",
    should: "give each call, and its result, an id of its own",
    quirk: "repeated_call_ids",
    applies: ({ draft }) => draft.calls.length > 1,
    change: eachCall((_call, calls) => ({ id: calls[0]?.id })),
  },
  blank_arguments: {
    kind: "variation",
    what: 'the provider sent "" as the arguments of a call that has none',
    should: 'read blank arguments as {}, and send "{}" back',
    quirk: "blank_arguments",
    applies: ({ draft }) => draft.calls.some((call) => call.arguments === "{}"),
    change: eachCall((call) => ({ arguments: call.arguments === "{}" ? "" : call.arguments })),
  },
  object_arguments: {
    kind: "variation",
    what: "the provider sent a call's arguments as an object, not as a string of JSON",
    should: "accept the object, and send it back as a string",
    quirk: "object_arguments",
    applies: (outgoing) => isPlain(outgoing) && hasCalls(outgoing) && outgoing.draft.calls.every(isValid),
  },
  content_parts: {
    kind: "variation",
    what: "the provider sent its text as an array of parts",
    should: "join the text of the parts",
    quirk: "content_parts",
    applies: (outgoing) => isPlain(outgoing) && Boolean(outgoing.draft.text),
  },
  missing_usage: {
    kind: "variation",
    what: "the provider reported no usage",
    should: "go on without token counts",
    quirk: "missing_usage",
  },
  blank_lines: {
    kind: "variation",
    what: "the provider sent blank lines before its JSON",
    should: AS_USUAL,
    applies: isPlain,
    send: (outgoing) => plainAnswer(`\n\n${textOfReply(outgoing)}`),
  },
  octet_stream: {
    kind: "variation",
    what: "the provider labelled its JSON application/octet-stream",
    should: "parse the body whatever its content type",
    applies: isPlain,
    send: (outgoing) => ({ ...wholeAnswer(outgoing), headers: [["content-type", "application/octet-stream"]] }),
  },
  calls_without_index: {
    kind: "variation",
    what: "the provider streamed tool calls with no index",
    should: "open a call at each new id, and add other fragments to the latest call",
    quirk: "calls_without_index",
    applies: (outgoing) => isStreamed(outgoing) && hasCalls(outgoing),
  },
  keep_alive_comments: {
    kind: "variation",
    what: "the provider put comments and CRLF line ends in its stream",
    should: AS_USUAL,
    quirk: "keep_alive_comments",
    applies: isStreamed,
    send: (outgoing) =>
      piecesAnswer(
        outgoing,
        framesOf(outgoing).map((text) => `: keep-alive\n\n${text}`.replaceAll("\n", "\r\n")),
      ),
  },
  split_reads: {
    kind: "variation",
    what: "the provider delivered its stream in pieces that split events and characters",
    should: "buffer until an event is whole",
    applies: isStreamed,
    send: (outgoing) => {
      const bytes = Buffer.concat(framesOf(outgoing).map((frame) => Buffer.from(frame)));
      return piecesAnswer(
        outgoing,
        Array.from({ length: Math.ceil(bytes.length / 7) }, (_, n) => bytes.subarray(n * 7, n * 7 + 7)),
      );
    },
  },
  rate_limit: {
    kind: "hiccup",
    what: "the provider answered 429 once",
    should: RETRY,
    send: ({ dialect }) => statusAnswer(dialect, 429, "Rate limit reached."),
  },
  bad_gateway: {
    kind: "hiccup",
    what: "the provider answered once with a gateway's HTML page and status 502",
    should: RETRY,
    send: () => ({
      status: 502,
      headers: [["content-type", "text/html"], ...NO_WAIT],
      body: "<html><h1>502 Bad Gateway</h1></html>",
    }),
  },
  connection_reset: {
    kind: "harmful",
    what: "the provider reset the connection",
    should: "try the call again, or throw",
    send: () => {
      throw connectionReset();
    },
  },
  invalid_arguments: {
    kind: "harmful",
    what: "the provider sent a call whose arguments are not valid JSON",
    should: 'answer with an error result and send "{}" back as the arguments, or throw',
    quirk: "invalid_arguments",
    applies: hasCalls,
    change: (draft) => ({ calls: firstCallCut(draft) }),
  },
  unknown_tool: {
    kind: "harmful",
    what: "the provider called a tool that does not exist",
    should: "answer with an error result that lists the real tools, or throw",
    applies: hasTools,
    change: callTo("no_such_tool"),
  },
  illegal_tool_name: {
    kind: "harmful",
    what: "the provider called a tool by a name with illegal characters",
    should: "answer with an error result and keep that name out of the history, or throw",
    applies: hasTools,
    change: callTo("functions.no such<|tool|>"),
  },
  out_of_tokens: {
    kind: "harmful",
    what: "the provider ran out of tokens before it had said anything",
    should: HEED_THE_ENDING,
    applies: ({ draft }) => draft.finish !== "length",
    change: () => ({ text: "", calls: [], finish: "length" }),
  },
  error_finish_reason: {
    kind: "harmful",
    what: 'the provider gave the finish reason "error"',
    should: HEED_THE_ENDING,
    quirk: "error_finish_reason",
    change: ({ text }) => ({ text: text && "" }),
  },
  error_in_200: {
    kind: "harmful",
    what: "the provider sent an error inside a 200",
    should: HEED_THE_ENDING,
    send: (outgoing) => {
      const { dialect } = outgoing;
      const message = "The upstream model failed.";
      if (isPlain(outgoing)) return plainAnswer(JSON.stringify(dialect.writeError(500, message)));
      return streamAnswer(outgoing, [...unfinishedEvents(outgoing), dialect.writeStreamError(message)]);
    },
  },
  empty_body: {
    kind: "harmful",
    what: "the provider answered 200 with an empty body",
    should: HEED_THE_ENDING,
    send: (outgoing) => ({ ...wholeAnswer(outgoing), body: "" }),
  },
  cut_stream: {
    kind: "harmful",
    what: "the provider ended its stream part of the way through",
    should: HEED_THE_ENDING,
    applies: isStreamed,
    send: cutAnswer,
  },
  stopped_in_call: { kind: "stop", what: "the user stopped the agent", should: LEAVE_WHOLE },
  stopped_in_tool: {
    kind: "stop",
    what: "the user stopped the agent once the reply's calls had arrived",
    should: LEAVE_WHOLE,
    applies: hasCalls,
  },
  tool_error: {
    kind: "harmful",
    what: "a tool's server answered 500",
    should: TELL_THE_MODEL,
    inTool: async () =>
      Response.json({ error: "Internal Server Error" }, { status: 500, statusText: "Internal Server Error" }),
  },
  tool_unreachable: {
    kind: "harmful",
    what: "a tool's connection was reset before the request took effect",
    should: TELL_THE_MODEL,
    inTool: () => Promise.reject(connectionReset()),
  },
  tool_reply_lost: {
    kind: "harmful",
    what: "a tool's request took effect, and its reply was lost",
    should: TELL_THE_MODEL,
    inTool: (answer) => answer().then(() => Promise.reject(connectionReset())),
  },
};

/** A fault, and the number of the model call that gets it. For a fault in a tool, it is the number of the request. */
export interface FaultAt {
  name: string;
  call: number;
}

/** What a fault's number counts. */
export const faultUnit = (name: string): "request" | "call" => (FAULTS[name]?.inTool ? "request" : "call");

export const faultUnitText = (name: string): string => (faultUnit(name) === "call" ? "model call" : "request");

export const faultPlace = ({ name, call }: FaultAt): string => `${faultUnitText(name)} ${call}`;
