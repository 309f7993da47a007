import { expect, test } from "vitest";
import { inBrowser, openPage, violationsOf } from "../support/browser.ts";
import { asks, fakeProvider, says, toolCall } from "../support/fake-provider.ts";
import { withScenarios } from "../support/project.ts";

const top = `const leaf = defineTool({ name: "leaf", description: "A leaf.", input: z.object({ n: z.number() }), run: ({ n }) => {
    if (n === 30) throw new Error("torn");
    return "filler ".repeat(20) + "end of leaf " + n + ".";
  } });
  const script = (turns) => [...Array.from({ length: turns - 1 }, (_, n) => reply.call("leaf", { n: n + 1 })), reply.text("Done.")];
  const read = (lab) => ask(lab, { tools: [leaf], maxTurns: 200 });`;

async function pageOf(scenarios, args = []) {
  const project = withScenarios(scenarios, { top });
  await project.agentlab(["run", ...args]);
  return project.path("reports/c.html");
}

const long = () => pageOf(`{ name: "s", mock: script(130), run: read }`);
const line = (page, text) => page.locator("summary:visible", { hasText: text }).first();
const heads = (page) => page.locator(".row.scenario > .row > summary > .cell:first-child b").allInnerTexts();
const settles = (read) => expect.poll(read, { timeout: 20_000 });

inBrowser("a large page", () => {
  test("folds a long run of turns into ranges that sum them up, and that open with or without JavaScript", async () => {
    const file = await long();
    for (const javaScriptEnabled of [true, false]) {
      const page = await openPage(file, { javaScriptEnabled });
      expect((await heads(page)).slice(9, 14)).toEqual([
        "turn 10",
        "turns 11 to 60",
        "turns 61 to 110",
        "turns 111 to 126",
        "turn 127",
      ]);
      await settles(() => page.locator(".row.turn").count()).toBe(javaScriptEnabled ? 14 : 130);
      await settles(() => line(page, "turns 11 to 60").innerText()).toMatch(
        /1 with a warning or an error · used: leaf · 50 calls\s+[\d.]+ms$/,
      );
      for (const text of ["turns 61 to 110", "turn 77 ", "given: n=77 "]) await line(page, text).click();
      await settles(() => page.locator("main").innerText()).toContain("end of leaf 77.");
      if (javaScriptEnabled) expect(await violationsOf(page)).toEqual([]);
    }
  });

  test("follows a link into a tree whose scenario's name starts with another's", async () => {
    const names = JSON.stringify(["s", "s--x", ...Array.from({ length: 60 }, (_, n) => `n${n}`)]);
    const page = await openPage(await pageOf(`...${names}.map((name) => ({ name, mock: script(2), run: read }))`));
    await page.evaluate("location.hash = 's-s--x--turn1'");
    await settles(() => page.locator("#s-s--x--turn1").isVisible()).toBe(true);
  });

  test("searches, links to and expands what is in closed ranges", async () => {
    const file = await long();
    const searched = await openPage(file);
    await searched.getByRole("searchbox").fill("end of leaf 77.");
    await settles(() => searched.locator(".current").allInnerTexts()).toEqual([expect.stringContaining("leaf 77.")]);

    const id = await searched.locator(".row.model", { hasText: '"n": 99}' }).getAttribute("id");
    const linked = await openPage(file, { hash: `#${id}--context` });
    const context = await linked.locator(".linked").innerText();
    for (const part of ["context sent", "end of leaf 12.", "end of leaf 98."]) expect(context).toContain(part);

    const expanded = await openPage(file);
    await expanded.keyboard.press("e");
    await settles(() => expanded.locator(".row.turn[open]").count()).toBe(130);
  });

  test("keeps the failing step and the first difference out of the ranges", async () => {
    const { live } = await fakeProvider(({ messages }) => {
      const n = messages.filter(({ role }) => role === "tool").length + 1;
      return n < 40 ? asks(toolCall("leaf", { n }, `call${n}`)) : says("Enough.");
    });
    const mock = `script(100).with(69, reply.error(400, { message: "Too long." }))`;
    const run = `async (lab) => { await read(lab).finally(() => { for (let n = 0; n < 20; n++) lab.note("after", n); }); }`;
    const page = await openPage(
      await pageOf(`{ name: "s", mock: ${mock}, run: ${run} }`, [...live, "--mode", "mock,live"]),
    );
    expect((await heads(page)).slice(10)).toEqual([
      "turns 11 to 39",
      "turn 40",
      "turns 41 to 69",
      "turn 70",
      "15 steps",
    ]);
    await settles(() => page.locator(".differing").first().innerText()).toContain("Enough.");
    await settles(() => page.locator(".failing").innerText()).toContain("Too long.");
    await settles(() => page.locator("table:visible").last().innerText()).toContain("end of leaf 55.");
  });

  test("keeps markup as text in what it parses later, even without its Content-Security-Policy", async () => {
    const markup = `</noscript><img src=x onerror="window.ran=1">&lt;`;
    const run = `(lab) => { for (let n = 0; n < 70; n++) lab.note(${JSON.stringify(markup)}, n); }`;
    const page = await openPage(await pageOf(`{ name: "s", mock: [], run: ${run} }`), { bypassCSP: true });
    await page.keyboard.press("e");
    expect((await page.locator("main").textContent()).split(markup)).toHaveLength(71);
    expect(await page.evaluate(() => [window.ran, document.images.length])).toEqual([undefined, 0]);
  });

  test("of many scenarios opens only the failing tree, and finds any scenario of its chapter", async () => {
    const file = await pageOf(
      `...Array.from({ length: 320 }, (_, n) => ({ name: "case " + n, mock: script(2), run: read, checks: [check.answer(n === 90 ? "No" : "Done")] }))`,
    );
    const page = await openPage(file);
    const last = page.locator(".case").last();
    await settles(() => last.locator(".row.model").count()).toBe(0);
    await settles(() => page.locator(".case:has(.scenario[open]) h2").allTextContents()).toEqual(["case 90"]);
    await settles(() => page.locator(".case[data-bad] table").first().textContent()).toContain("end of leaf 1.");
    for (const text of ["scenario case 99", "turn 2", "model mock", "context sent"]) await line(last, text).click();
    await settles(() => last.innerText()).toContain("end of leaf 1.");
    await page.getByRole("searchbox").fill("case 311");
    await settles(() => page.locator(".current").allInnerTexts()).toEqual(["case 311 ✓ mock passed"]);

    const index = await openPage(file.replace("c.html", "index.html"));
    await index.getByRole("searchbox").fill("case 311");
    await settles(() => index.locator(".current").allInnerTexts()).toEqual(["case 311 ✓ mock passed"]);

    const linked = await openPage(file, { hash: `#${await last.getAttribute("id")}--turn2--model--context` });
    await settles(() => linked.locator(".linked").innerText()).toContain("end of leaf 1.");

    const plain = await openPage(file, { javaScriptEnabled: false });
    await line(plain, "page 4 ·").click();
    expect(await plain.getByRole("link", { name: "case 311" }).getAttribute("href")).toMatch(/^_c\.4\.html#s-case-311/);
  });
});
