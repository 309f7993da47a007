import { expect, test } from "vitest";
import { chat } from "../../src/protocol/chat/index.ts";
import { readEvents } from "./wire.ts";

const piece = (index, id, name, text) => ({ index, id, function: { name, arguments: text } });
const chunk = (delta, finish_reason = null) => ({ data: { choices: [{ index: 0, delta, finish_reason }] } });
const callsOf = (chunks) =>
  readEvents(chat, [...chunks.map((pieces) => chunk({ tool_calls: [pieces].flat() })), chunk({}, "tool_calls")]).reply
    .calls;

const _ = undefined;
const [A, B] = ['{"a":1}', '{"b":2}'];

test.each([
  ["no index", [piece(_, "x", "f", '{"a"'), piece(_, _, _, ":1}"), piece(_, "y", "g", '{"b"'), piece(_, _, _, ":2}")]],
  ["a null index", [piece(null, "x", "f", ""), piece(null, _, _, A), piece(null, "y", "g", B)]],
  [
    "an index on the first piece only",
    [piece(0, "x", "f", ""), piece(_, _, _, A), piece(1, "y", "g", ""), piece(_, _, _, B)],
  ],
  ["one index for all", [piece(0, "x", "f", ""), piece(0, _, _, A), piece(0, "y", "g", ""), piece(0, _, _, B)]],
  ["indexes that start at one", [piece(1, "x", "f", A), piece(2, "y", "g", B)]],
  [
    "interleaved fragments",
    [piece(0, "x", "f", '{"a"'), piece(1, "y", "g", '{"b"'), piece(0, _, _, ":1}"), piece(1, _, _, ":2}")],
  ],
  [
    "interleaved fragments told apart by id",
    [piece(_, "x", "f", ""), piece(_, "y", "g", ""), piece(_, "x", _, A), piece(_, "y", _, B)],
  ],
  [
    "a blank id and name later",
    [piece(0, "x", "f", ""), piece(0, "", "", A), piece(1, "y", "g", ""), piece(1, "", "", B)],
  ],
  ["a null id and name later", [piece(0, "x", "f", null), piece(0, null, null, A), piece(1, "y", "g", B)]],
  [
    "the id and name repeated in every piece",
    [piece(0, "x", "f", '{"a"'), piece(0, "x", "f", ":1}"), piece(1, "y", "g", B)],
  ],
  ["the id after the name", [piece(0, _, "f", ""), piece(0, "x", _, A), piece(1, "y", "g", B)]],
  ["both calls in one chunk", [[piece(0, "x", "f", A), piece(1, "y", "g", B)]]],
  ["arguments as objects", [piece(0, "x", "f", { a: 1 }), piece(1, "y", "g", { b: 2 })]],
])("streamed calls with %s assemble", (_form, chunks) => {
  expect(callsOf(chunks)).toEqual([
    { id: "x", name: "f", arguments: A },
    { id: "y", name: "g", arguments: B },
  ]);
});

test.each([
  ["empty", ""],
  ["repeated", "x"],
])("streamed calls with %s ids are told apart by their index", (_form, id) => {
  expect(callsOf([piece(0, id, "f", A), piece(1, id, "f", B)])).toEqual([
    { id, name: "f", arguments: A },
    { id, name: "f", arguments: B },
  ]);
});

test.each([
  ["in a last chunk with no choices", [chunk({}, "stop"), { data: { choices: [], usage: { prompt_tokens: 9 } } }]],
  ["in every chunk", [3, 9].map((n) => ({ data: { ...chunk({}, "stop").data, usage: { prompt_tokens: n } } }))],
  ["under x_groq", [{ data: { ...chunk({}, "stop").data, x_groq: { usage: { prompt_tokens: 9 } } } }]],
])("usage %s is read, and the last value wins", (_form, events) => {
  expect(readEvents(chat, events).usage).toEqual({ inputTokens: 9 });
});
