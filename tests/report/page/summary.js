// The Summary page, and its tables.
import assert from "node:assert/strict";
import { test } from "node:test";
import { durationText } from "../../../viewer_cli/report/page/format.js";
import { settled } from "../browser.js";
import {
  importPublic,
  launchEvents,
  needsPublicData,
  output,
  reportOf,
  rowsOf,
  writeReport,
  writeSynthetic,
} from "../sandbox.js";
import { assertFits, cardOf, click, follow, press, shownWindow, visit } from "../tab.js";

test("the summary's table sorts and searches, and the roofline leads to a kernel", () =>
  visit(writeReport("matmul_full.klt"), "summary", async (page) => {
    const card = page.locator(".card", {
      has: page.getByRole("heading", { name: "Kernels", exact: true }),
    });
    const names = () => card.locator("td.kernel").allInnerTexts();
    assert.deepEqual(await names(), ["matmul_naive", "matmul_tiled"]);
    await card.getByRole("button", { name: "Total" }).click();
    await page.keyboard.press("Enter");
    assert.deepEqual(await names(), ["matmul_tiled", "matmul_naive"]);
    await card.getByLabel("Search").fill("NAI");
    assert.deepEqual(await names(), ["matmul_naive"]);
    await page.locator(".roofline").getByLabel("matmul_tiled").press("Enter");
    await settled(page);
    assert.equal(await page.innerText("h1"), "matmul_tiled");
  }));

test("every page of other recordings fits 1280 pixels, light and dark", async () => {
  const others = [
    "emit_nvtx.klt",
    "stalls/straggler_rank.klt",
    "vector_add.klt",
    "matmul.klt --time 500s:501s",
  ];
  for (const options of others) {
    await visit(writeReport(options), "summary", async (page) => {
      const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      const light = await background();
      for (const key of ["1", "2", "3", "4", "5"]) {
        await press(page, key, "t");
        assert.equal((await background()) === light, key === "2" || key === "4");
        await assertFits(page);
      }
      await follow(page, "Session");
      assert.match(await page.innerText("main"), /Command.*Host.*H100.*Losses/s);
    });
  }
});

test("it opens with a step's time and the findings' lines, and an outlier opens its step", () => {
  const options = "mistakes/train_llama.klt";
  const [figures] = rowsOf(`stats ${options} -r step_sum`, "step_sum");
  const { steps, diagnosis } = reportOf(options);
  return visit(writeReport(options), "summary", async (page) => {
    assert.equal(await page.innerText(".tiles dd"), durationText(Number(figures?.median_ns)));
    const source = diagnosis.findings[0]?.source;
    assert.ok(source);
    assert.match(await page.innerText(".finding .line"), new RegExp(`\\.py:${source.line}`));
    const outlier = steps?.list.find(({ kind }) => kind === "outlier");
    assert.ok(outlier);
    await click(page, page.locator(".step.outlier").first());
    const { from, to } = await shownWindow(page);
    assert.ok(from <= outlier.start && to >= outlier.end && to - from < 1.1 * outlier.ns);
  });
});

/**
 * @param {import("../tab.js").Tab} page
 * @param {string} options
 */
async function assertTreeWorks(page, options) {
  const expected = rowsOf(`stats ${options} -r nvtx_tree --all`, "nvtx_tree");
  const card = cardOf(page, "More");
  await click(page, card.getByRole("button", { name: "NVTX ranges" }));
  assert.doesNotMatch(await card.innerText(), /--all|\d+ more\t/);
  await click(page, card.getByRole("button", { name: "Open all" }));
  while (await card.getByRole("button", { name: /^Show/ }).count())
    await card.getByRole("button", { name: /^Show/ }).click();
  const paths = () =>
    card.locator("tbody tr").evaluateAll((rows) => {
      /** @type {string[]} */
      const path = [];
      return rows.map((row) => {
        path.splice(
          Number(row.getAttribute("data-depth")),
          Infinity,
          row.firstElementChild?.textContent ?? "",
        );
        return path.join(" > ");
      });
    });
  const before = await paths();
  assert.equal(before.length, expected.length);
  await click(page, card.getByRole("button", { name: "Count", exact: true }));
  const after = await paths();
  assert.notDeepEqual(after, before);
  assert.deepEqual([...after].sort(), [...before].sort());
  const deepest = before.reduce((a, b) => (b.split(" > ").length > a.split(" > ").length ? b : a));
  await card.getByLabel("Search").fill(deepest.split(" > ").at(-1) ?? "");
  const found = await paths();
  assert.ok(found.includes(deepest) && found.length < before.length);
}

test("a tree sorts among siblings, opens fully and can be searched", () =>
  visit(writeReport("emit_nvtx.klt"), "summary", (page) => assertTreeWorks(page, "emit_nvtx.klt")));

test("so does the tree of vLLM", needsPublicData, () => {
  const trace = importPublic("vllm.klt", "public/vllm_b200.json.gz");
  return visit(writeReport(trace), "summary", (page) => assertTreeWorks(page, trace));
});

test("a table keeps the focus when it shows more", () =>
  visit(writeReport("mistakes/train_llama.klt"), "summary", async (page) => {
    await cardOf(page, "Kernels")
      .getByRole("button", { name: /^Show \d+ more/ })
      .press("Enter");
    await press(page, "Tab");
    const link = cardOf(page, "Kernels").locator("tbody tr").nth(12).getByRole("link");
    assert.ok(await link.evaluate((node) => node === document.activeElement));
  }));

test("Session names a GPU that an import lacks, and gives comments their room", () => {
  writeSynthetic("plain.klt", {
    traceEvents: launchEvents("k", 1, 10, 50),
    deviceProperties: [{ id: 0 }],
  });
  output('kernelight comment plain.klt -m "$1"', "A remark of some length. ".repeat(10));
  return visit(writeReport("plain.klt"), "session", async (page) => {
    assert.match(await cardOf(page, "Devices").innerText(), /not recorded/);
    const box = await cardOf(page, "Comments").getByText("A remark").boundingBox();
    assert.ok(box && box.width > 300);
  });
});

test("the time at the hardware's limits is that of stats, and leads to the widest gap", async () => {
  const [limits] = rowsOf("stats products.klt -r limit_sum", "limit_sum");
  const [limit, counted, all] = [limits?.limit_ns, limits?.counted_ns, limits?.kernel_ns].map(
    (ns) => durationText(Number(ns)),
  );
  const tileOf = (/** @type {import("../tab.js").Tab} */ page) =>
    page.locator(".tiles > div", { hasText: "hardware's limits" }).locator("dd").allInnerTexts();
  await visit(writeReport("products.klt"), "summary", async (page) => {
    assert.deepEqual(await tileOf(page), [limit, `For ${counted} of a step's ${all} of kernels`]);
    await assertFits(page);
    const gaps = cardOf(page, "Against the hardware's limits");
    await click(page, gaps.getByRole("link", { name: "torch_products.py:39" }));
    assert.equal(await page.innerText(".listing [aria-current] .place"), "39");
  });
  await visit(writeReport("emit_nvtx.klt"), "summary", async (page) => {
    assert.deepEqual(await tileOf(page), ["–", "Needs record --set basic"]);
  });
});
