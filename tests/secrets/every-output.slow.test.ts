import fc from "fast-check";
import { expect, test } from "vitest";
import { chunk, fakeProvider, says, streams } from "../support/fake-provider.ts";
import { doing, withScenarios } from "../support/project.ts";

const hex = fc.string({ unit: fc.constantFrom(..."0123456789abcdef"), minLength: 16, maxLength: 16 });
const awkward = fc.string({ unit: fc.constantFrom(..."\"\\/+=&%<>'$.*?()[]é"), maxLength: 4 });
const secrets = fc.sample(fc.tuple(fc.noBias(hex), awkward, fc.noBias(hex)), { seed: 3, numRuns: 4 });

test.each(secrets)("a secret in any field reaches no output (%s%s%s)", async (head, middle, tail) => {
  const secret = head + middle + tail;
  const provider = await fakeProvider(({ messages }) => {
    const kind = messages[0].content.split(" ")[0];
    if (kind === "refused")
      return {
        status: 401,
        json: { error: { message: `${"pad ".repeat(120)}${secret}` } },
        headers: { "x-echo": encodeURIComponent(secret) },
      };
    if (kind === "plain" || messages.length > 1)
      return says({ content: secret, reasoning_content: secret, [secret]: 1 });
    const text = [...secret].map((letter) => chunk({ content: letter }));
    const [first, second] = [0, 1].map((index) =>
      [...JSON.stringify({ text: secret })].map((letter) =>
        chunk({ tool_calls: [{ index, function: { arguments: letter } }] }),
      ),
    );
    const opening = chunk({
      tool_calls: [0, 1].map((index) => ({ index, id: `c${index}`, function: { name: "echo" } })),
    });
    return streams([...text, opening, ...first.flatMap((event, at) => [event, second[at]]), chunk({}, "tool_calls")]);
  });
  const top = `const S = process.env.SHOP_SECRET; console.log(S);
    const echo = defineTool({ name: "echo", description: S, input: z.object({ text: z.string() }), run: ({ text }) => ({ nested: JSON.stringify({ text }), same: log(text === S) }) });`;
  const p = withScenarios(
    [
      doing("plain", 'return ask(lab, { prompt: "plain " + S, params: { user: S } });'),
      doing("streamed", 'return ask(lab, { prompt: "streamed", tools: [echo], stream: true });'),
      doing("refused", 'return ask(lab, { prompt: "refused" });'),
      doing("thrown", "process.stdout.write(S.slice(0, 9)); process.stdout.write(S.slice(9)); throw new Error(S);"),
      doing(
        "files",
        'appendFileSync(lab.dir + "/dump.json", JSON.stringify({ S })); lab.span(S, () => lab.note(S, { [S]: [S] }));',
      ),
      doing(
        "http",
        'lab.stub("https://a.test", () => 1); await fetch("https://a.test/x?" + new URLSearchParams({ q: S }));',
      ),
      '{ name: S, claim: S, run: () => "x".repeat(85) + S, checks: [check.answer(S + "!"), check.that(S, () => false)] }',
    ],
    { top },
  );
  const env = { SHOP_SECRET: secret, GITHUB_ACTIONS: "true", GITHUB_STEP_SUMMARY: p.path("summary.md") };
  const ran = await p.run([...provider.live, "--record", "--junit", "junit.xml"], env);
  const shown = await p.agentlab(["show", "c"]);
  const all = [ran.output, shown.output, p.stored(), p.read("junit.xml"), p.read("summary.md")].join();
  for (const part of [head, tail]) expect(all).not.toContain(part.slice(0, 8));
  const pieces = [...p.read("recordings/c/streamed.json").matchAll(/"(?:content|arguments)":"(.)"/g)]
    .map(([, letter]) => letter)
    .join("");
  expect(pieces).not.toContain(head.slice(0, 8));
  expect(all).toContain("[redacted SHOP_SECRET]");
  expect(p.logged()).toEqual(["true", "true"]);
  expect(provider.requests.some(({ body }) => body.user === secret)).toBe(true);
});
