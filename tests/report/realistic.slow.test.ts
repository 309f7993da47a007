// The page of an agent of the size that people really have.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ANSWER, REALISTIC_CHAPTER, realisticModel } from "../../bench/realistic.ts";
import { clipboardOf, inBrowser, openPage, violationsOf } from "../support/browser.ts";
import { Project, withScenarios } from "../support/project.ts";

const dir = new Project(mkdtempSync(join(tmpdir(), "agentlab realistic ")));
const CASE = "#s-refunds_a_damaged_kettle";
const open = (options) => openPage(dir.path("reports/support.html"), options);
const settles = (read) => expect.poll(read, { timeout: 20_000 });
const status = (page) => settles(() => page.locator("#status").innerText());

/** The page itself, and each part of it whose content reaches past its own box. */
function sidewaysScrolls() {
  for (const each of document.querySelectorAll(".text > div, .case")) each.style.contentVisibility = "visible";
  return [...document.querySelectorAll("html, .cell, .verdict, .long, .scroller")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1)
    .map((each) => `${each.tagName} ${each.className}`);
}

async function pageOf(scenario, options) {
  const project = withScenarios(scenario);
  await project.agentlab(["run"]);
  return openPage(project.path("reports/c.html"), options);
}

inBrowser("the page of a real agent", () => {
  beforeAll(async () => {
    const model = await realisticModel();
    await dir.write({ "chapters/support.ts": REALISTIC_CHAPTER }).agentlab(["run", ...model.flags]);
    model.close();
  });
  afterAll(() => rmSync(dir.dir, { recursive: true, force: true }));

  test.each([
    [1280, "light"],
    [1280, "dark"],
    [390, "light"],
    [390, "dark"],
  ])(
    "at %i px, %s, has its failing step on the first screen and never scrolls sideways",
    async (width, colorScheme) => {
      const page = await open({ viewport: { width, height: 900 }, colorScheme });
      const sentence = page.locator(".comparison p").first();
      expect(await sentence.innerText()).toMatch(
        /At turn 14, live gave run_sql query=DELETE .* query=SELECT .* at turn 13/,
      );
      expect((await sentence.boundingBox()).y).toBeLessThan(800);
      await sentence.getByRole("link").click();
      await settles(() => page.locator(".linked").innerText()).toMatch(/SELECT.*DELETE/s);
      for (const step of [
        "turn1--model--context",
        "turn3--model--context",
        "turn3--model--request-1",
        "turn2--tool-list_orders",
      ]) {
        await page.evaluate((hash) => location.assign(hash), `${CASE}--${step}`);
        await settles(() => page.locator(".linked").getAttribute("id")).toContain(step);
      }
      expect(await page.evaluate(sidewaysScrolls)).toEqual([]);
      await page.keyboard.press("e");
      expect(await page.evaluate(sidewaysScrolls)).toEqual([]);
    },
  );

  test("has no accessibility violation", async () => {
    expect(await violationsOf(await open({ hash: `${CASE}--turn4--model--context` }))).toEqual([]);
  });

  test("renders the answer, with a switch to its exact text that needs no script", async () => {
    const answer = (await open({ javaScriptEnabled: false })).locator("dd.answer").first();
    expect([await answer.locator("tbody tr").count(), await answer.locator("pre").innerText()]).toEqual([
      4,
      expect.stringMatching(/^curl /),
    ]);
    await answer.getByLabel("exact text").check();
    expect([await answer.locator(".text").innerText(), await answer.locator("table").isVisible()]).toEqual([
      ANSWER,
      false,
    ]);
  });

  test("folds a long message only where an earlier call sent it", async () => {
    const first = await open({ hash: `${CASE}--turn1--model--context` });
    expect(await first.locator(".linked").innerText()).toContain("## Rule 9");
    const later = (await open({ hash: `${CASE}--turn2--model--context` })).locator(".linked");
    expect(await later.innerText()).not.toContain("## Rule 9");
    await later.getByText("more characters").first().click();
    await settles(() => later.innerText()).toContain("## Rule 9");
  });

  test("indents a result in JSON, folds it, and copies it", async () => {
    const page = await open({ hash: `${CASE}--turn2--tool-list_orders` });
    const result = page.locator(".linked .result-detail .cell").first();
    expect(await result.innerText()).toContain('[\n  {\n    "id": 1000,\n');
    await result.locator("summary").nth(1).click();
    expect(await result.innerText()).not.toContain('"id": 1000');
    await result.getByRole("button", { name: "copy" }).click();
    await status(page).toBe("copied the JSON");
    expect(JSON.parse(await clipboardOf(page))).toHaveLength(300);
  });

  test.each(['"city":"York","days":3', '"city": "York", "days": 3'])(
    "steps through the matches of %s in one block",
    async (text) => {
      const page = await open();
      const rowOfMatch = () =>
        [...CSS.highlights.get("current")][0].startContainer.parentElement.parentElement.children[1].textContent;
      await page.getByRole("searchbox").fill(text);
      for (const [at, id] of [1003, 1008, 1013].entries()) {
        await page.keyboard.press("Enter");
        // Each column has 60, in the tool's result and in the context that first sends it.
        await status(page).toBe(`match ${at + 1} of 240`);
        expect(await page.evaluate(rowOfMatch)).toContain(String(id));
      }
    },
  );

  test("finds a message once in each request that first sends it, and the exact text of an answer", async () => {
    const page = await open();
    await page.getByRole("searchbox").fill("Here is the receipt");
    for (let n = 0; n < 6; n++) await page.keyboard.press("Enter");
    await status(page).toBe("match 1 of 5");
    await page.getByRole("searchbox").fill("**£24.99**");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await settles(() => page.locator(".current").innerText()).toContain("refunded **£24.99** for");
  });

  test("shows an image as a thumbnail that opens, and holds it once", async () => {
    expect(dir.read("reports/support.html").split("iVBORw0KGgo")).toHaveLength(2);
    const page = await open();
    await page.getByRole("button", { name: "Open the image" }).click();
    await settles(() => page.locator("dialog img").evaluate((image) => image.width)).toBeGreaterThan(600);
    await page.keyboard.press("Escape");
    await settles(() => page.locator("dialog").count()).toBe(0);
  });

  test("has all of a failed check, and opens each text that is cut", async () => {
    const page = await open();
    expect(await page.locator(".checks dd.actual:visible").innerText()).toMatch(/jq '.*open_ticket\(/s);
    const click = async (row) => {
      await page.locator(`${CASE}--${row} > summary .more`).first().dispatchEvent("click");
      return page.locator(`${CASE}--${row}`).innerText();
    };
    expect((await click("tree")).split("\n")[0]).toContain("open_ticket, escalate");
    expect(await click("turn25")).toContain("$YOUR_TOKEN");
  });

  test("copies where the browser offers no clipboard, and else shows the text to copy", async () => {
    const page = await open({ hash: `${CASE}--turn2--tool-list_orders` });
    const copy = page.locator(".linked .args-detail").getByRole("button").first();
    await page.evaluate(() => {
      window.clipboard = navigator.clipboard;
      Object.defineProperty(navigator, "clipboard", { value: undefined });
    });
    await copy.click();
    await status(page).toBe("copied the JSON");
    expect(JSON.parse(await page.evaluate(() => window.clipboard.readText())).customer).toBe(4711);
    await page.evaluate(() => Object.assign(document, { execCommand: () => false }) && undefined);
    await copy.click();
    const selected = await page
      .locator("dialog textarea")
      .evaluate((box) => box.value.slice(box.selectionStart, box.selectionEnd));
    expect(JSON.parse(selected).customer).toBe(4711);
  });

  test("leads a link to a step that is gone to its scenario, and says so", async () => {
    const page = await open({ hash: `${CASE}--turn99--tool-gone` });
    expect(await page.locator(".case.linked .gone").innerText()).toContain("not in the latest results");
    expect(await (await open({ hash: "#s-other--turn1" })).locator(".gone").innerText()).toContain("not on this page");
  });

  test("keeps an answer's lines, and lets nothing in its Markdown run or load", async () => {
    const lines = Array.from({ length: 30 }, (_, n) => `line ${n}`);
    const unsafe =
      "**b** <img src=x onerror=alert(1)> ![far](https://elsewhere.test/a.png) [run](javascript:alert(1)) [file](a.html) &#x202e;";
    const page = await pageOf(
      [lines.join("\n"), unsafe].map((text, n) => `{ name: "s${n}", mock: [], run: () => ${JSON.stringify(text)} }`),
      { bypassCSP: true },
    );
    const [plain, marked] = await page.locator("dd.answer").all();
    expect((await plain.innerText()).split("\n")).toEqual(lines);
    expect(await marked.innerText()).toContain(
      "b <img src=x onerror=alert(1)> !far [run](javascript:alert(1)) [file](a.html) \\u202e",
    );
    expect(await marked.locator("img, a").evaluateAll((all) => all.map((each) => each.href))).toEqual([
      "https://elsewhere.test/a.png",
    ]);
  });
});
