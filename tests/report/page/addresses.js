// Every view comes back the same after Back and after a reload, and a wrong address says so.
import assert from "node:assert/strict";
import { test } from "node:test";
import { settled } from "../browser.js";
import { writeReport } from "../sandbox.js";
import { assertComesBack, cardOf, click, follow, open, press, shownWindow, visit } from "../tab.js";

test("the timeline keeps its window, selection, search, mark and closed groups", () =>
  visit(writeReport("mistakes/train_llama.klt"), "timeline", async (page) => {
    await page.getByLabel("Find events").fill("softmax");
    await press(page, "Enter", "Enter");
    await page.locator("canvas.events").focus();
    await press(page, "w", "d", "t");
    await click(page, page.locator(".labels button").last());
    const ruler = await page.locator(".ruler").boundingBox();
    assert.ok(ruler);
    assert.match(await page.innerText(".found"), /^\d+ of \d+$/);
    await assertComesBack(page);
    await page.mouse.move(ruler.x + 100, ruler.y + 8);
    await page.mouse.down();
    await page.mouse.move(ruler.x + 500, ruler.y + 8);
    await page.mouse.up();
    assert.match(await page.innerText(".inspector"), /^Marked span/);
    await assertComesBack(page);
  }));

test("Back from one finding's place is the other's", () =>
  visit(writeReport("mistakes/train_llama.klt"), "summary", async (page) => {
    const [first = "", second = ""] = await page
      .locator("a.moment")
      .evaluateAll((links) => links.map((link) => link.getAttribute("href") ?? ""));
    await open(page, first);
    const window = await shownWindow(page);
    await open(page, second);
    assert.notDeepEqual(await shownWindow(page), window);
    await page.goBack();
    assert.deepEqual(await shownWindow(page), window);
    assert.match(await page.innerText(".inspector"), /^Finding 1: /);
    await assertComesBack(page);
  }));

test("Back keeps the theme that was chosen since", () =>
  visit(writeReport("matmul.klt"), "summary", async (page) => {
    await follow(page, "Session");
    await press(page, "t");
    await page.goBack();
    await settled(page);
    assert.ok(await page.isVisible("html.dark"));
    await page.reload();
    await settled(page);
    assert.ok(await page.isVisible("html.dark"));
  }));

test("a window has the units that --time has", () =>
  visit(writeReport("emit_nvtx.klt"), "timeline?fold=0&time=4s:4.1s", async (page) => {
    assert.deepEqual(await shownWindow(page), { from: 4e9, to: 4.1e9, span: 4.1e9 - 4e9 });
    await open(page, "timeline?fold=0&time=4001500us:4002ms");
    assert.equal((await shownWindow(page)).to - (await shownWindow(page)).from, 5e5);
    await open(page, "timeline?time=14:15");
    assert.match(await page.innerText(".warning"), /no time “14:15”.*with units/);
  }));

test("the Kernels page keeps its kernel, and what the reader set up goes along to the next", () =>
  visit(writeReport("matmul_full.klt"), "summary", async (page) => {
    await follow(page, "Kernels");
    await page.getByLabel("Explain").check();
    await press(page, "t");
    await follow(page, "Raw metrics");
    await page.getByLabel("Search", { exact: true }).fill("dram__bytes");
    await click(page, page.getByRole("button", { name: "Value" }));
    await page.getByLabel("Search kernels").fill("matmul");
    await click(page, page.locator(".picker a", { hasText: "matmul_tiled" }));
    assert.equal(await page.innerText("h1"), "matmul_tiled");
    assert.match(await page.innerText("tbody"), /^(.*dram__bytes.*\n?)+$/);
    assert.equal(await page.getByLabel("Search kernels").inputValue(), "matmul");
    await assertComesBack(page);
    await follow(page, "Details");
    assert.ok(await page.isVisible(".explained"));
    assert.ok(await page.isVisible("html.dark"));
    await page.goBack();
    await page.goBack();
    await settled(page);
    assert.equal(await page.innerText("h1"), "matmul_naive");
  }));

test("the source keeps its line, its instruction and its column", () =>
  visit(writeReport("faults_full.klt"), "summary?open=findings", async (page) => {
    await click(page, page.locator(".finding", { hasText: "bank_conflicts" }).locator("a.place"));
    await assertComesBack(page);
    await click(page, page.getByRole("button", { name: "Instructions", exact: true }));
    await page.getByLabel("Instructions", { exact: true }).focus();
    await press(page, "ArrowDown");
    assert.match(await page.innerText(".chosen h3"), /^Instruction/);
    await assertComesBack(page);
  }));

test("the Summary, Code, Ranks and Session keep what was sorted, opened, chosen and scrolled", async () => {
  await visit(writeReport("mistakes/train_llama.klt"), "summary", async (page) => {
    await page.locator(".finding .rank").nth(1).click();
    await click(page, cardOf(page, "Kernels").getByRole("button", { name: "Count" }));
    await click(page, cardOf(page, "Kernels").getByRole("button", { name: /^Show \d+ more/ }));
    await click(page, page.getByRole("button", { name: "GPU time by module" }));
    await click(page, page.locator("button.twist").first());
    assert.ok(await page.evaluate(() => scrollY > 500));
    await assertComesBack(page);
    await follow(page, "Code");
    await click(page, page.getByRole("button", { name: "GPU and idle" }));
    await click(page, page.locator(".frame").nth(2));
    await click(page, page.locator(".listing .window .row:not([aria-current])").nth(3));
    await assertComesBack(page);
    await click(page, cardOf(page, "Modules").getByRole("link").nth(1));
    await assertComesBack(page);
  });
  await visit(writeReport("ranks/sleep/rank?.klt"), "ranks", async (page) => {
    await click(page, page.getByRole("button", { name: "Computed" }));
    await assertComesBack(page);
    await follow(page, "Session");
    await page.getByLabel("Search").fill("clock");
    await assertComesBack(page);
  });
});

test("an address that names what the report lacks gets a message", () =>
  visit(writeReport("matmul_full.klt"), "kernel?id=99", async (page) => {
    assert.equal(await page.locator("h1").count(), 0);
    /** @type {[string, RegExp][]} */
    const wrongs = [
      ["kernel?id=99", /no kernel “99”/],
      ["kernel?id=0&launch=x&view=source&file=none&line=-1", /no launch “x”/],
      ["timeline?event=9.9.9", /no event “9.9.9”/],
      ["timeline?step=7000", /no step “7000”/],
      ["timeline?kernel=99", /no kernel “99”/],
      ["timeline?ranks=77", /no process “77”/],
      ["code?file=a.py&line=3", /no line “a.py:3”/],
      ["ranks", /no page “ranks”/],
    ];
    for (const [hash, message] of wrongs) {
      await open(page, hash);
      assert.match(await page.innerText(".warning"), message);
    }
  }));
