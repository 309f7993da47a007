import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { printable } from "../../src/base/text.ts";
import { blockOf, shownParts } from "../../src/view/display-text.ts";
import { indented, jsonLines } from "../../src/view/json-lines.ts";
import { cut, spacedJson } from "../../src/view/wording.ts";

const seeded = { seed: 7, numRuns: 200 };

describe("text", () => {
  test("shows control characters and bidi overrides, and keeps line feeds", () => {
    expect(printable("a\u001b[2J\r\u009b\u202eb\n😀")).toBe("a\\u001b[2J\\u000d\\u009b\\u202eb\n😀");
  });

  test("is cut at 90 characters, never inside one", () => {
    expect(cut(`${"😀".repeat(100)}\n\nend`)).toBe(`${"😀".repeat(90)}... (14 more characters)`);
    expect(cut("😀".repeat(90))).toBe("😀".repeat(90));
  });

  test("of a note is JSON that reads back equal, on one line", () => {
    fc.assert(
      fc.property(fc.jsonValue(), (value) => {
        expect(JSON.stringify(JSON.parse(printable(spacedJson(value))))).toBe(JSON.stringify(value));
        expect(spacedJson(value)).not.toContain("\n");
      }),
      seeded,
    );
  });

  test("loses nothing, and no character is split, when it is put in chunks", () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom("a", "😀", " ", "\n"), minLength: 1 }), (piece) => {
        const text = piece.repeat(5000);
        expect(blockOf(text).chunks.join("")).toBe(text);
        expect(blockOf(text).chunks.some((chunk) => /\p{Cs}/u.test(chunk))).toBe(false);
      }),
      seeded,
    );
  });

  test("stands in for an image or a file with a label", () => {
    const image = { type: "image_url", image_url: { url: `data:image/png;base64,${"A".repeat(16_000)}` } };
    const file = { type: "file", file: { filename: "a.pdf" } };
    expect(
      shownParts([{ type: "text", text: "See" }, image, file])
        .map(({ text }) => text)
        .join("\n"),
    ).toBe("See\n[image: image/png, 12 KB]\n[file: a.pdf]");
  });
});

test("JSON is laid out with every token as it was written", () => {
  const lines = jsonLines('{"a":[1.0,12345678901234567890],"a":{"b":"x\\"},\\u00e9","c":{}}}').map(indented);
  expect(lines).toEqual([
    "{",
    '  "a": [1.0, 12345678901234567890],',
    '  "a": {',
    '    "b": "x\\"},\\u00e9",',
    '    "c": {}',
    "  }",
    "}",
  ]);
  expect(["[1,", "7", "[a link](x)"].map(jsonLines)).toEqual([undefined, undefined, undefined]);
  fc.assert(
    fc.property(fc.array(fc.jsonValue()), (value) => {
      const json = JSON.stringify(value);
      expect(JSON.stringify(JSON.parse(jsonLines(json).map(indented).join("\n")))).toBe(json);
    }),
    { seed: 3 },
  );
});
