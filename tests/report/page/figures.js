// A figure that stands on two pages is the same on both, or says why it is not.
import assert from "node:assert/strict";
import { test } from "node:test";
import { countText, exactText } from "../../../viewer_cli/report/page/format.js";
import { reportOf, rowsOf, writeReport } from "../sandbox.js";
import { cardOf, click, follow, open, visit } from "../tab.js";

test("a kernel has the Summary's launches and time on its own page, whatever its shapes", () =>
  visit(writeReport("mistakes/train_llama.klt"), "summary", async (page) => {
    const { names } = reportOf("mistakes/train_llama.klt").kernels;
    const shapes = names.reduce((sum, name) => sum + name.shapes.length, 0);
    assert.ok(shapes > names.length);
    assert.match(
      await page.innerText(".tiles"),
      new RegExp(`${names.length}\\s+In ${shapes} launch shapes`),
    );
    await click(page, cardOf(page, "Kernels").getByRole("button", { name: /^Show \d+ more/ }));
    const rows = await cardOf(page, "Kernels")
      .locator("tr")
      .evaluateAll((all) =>
        all.map((row) => ({
          cells: [...row.children].map((cell) => cell.textContent),
          href: row.querySelector("a")?.hash ?? "",
        })),
      );
    const titles = rows.shift()?.cells ?? [];
    assert.equal(rows.length, names.length);
    for (const { cells, href } of rows.slice(0, 15)) {
      const [name, count, total] = ["Kernel", "Count", "Total"].map(
        (title) => cells[titles.indexOf(title)] ?? "",
      );
      await open(page, href);
      assert.equal(await page.innerText("h1"), name);
      const words = (await page.innerText(".kernel-heading")).replaceAll("\n", " ");
      const isOne =
        words.includes(`Launches ${count ?? ""} Total ${total ?? ""}`) && !words.includes("Shape ");
      assert.ok(
        isOne ||
          (/Shape \d+ of \d+/.test(words) &&
            words.includes(`${count ?? ""} launches, ${total ?? ""}`)),
        words,
      );
      assert.equal(await page.innerText(".picker [aria-current] b"), total);
    }
  }));

test("the Summary says why its wall time is not the Session's duration", () =>
  visit(writeReport("matmul_sampled.klt"), "session", async (page) => {
    const duration = /Duration\s+(.*)/.exec(await page.innerText("main"))?.[1] ?? "";
    await follow(page, "Summary");
    assert.ok(!(await page.innerText(".tiles")).includes(duration));
    assert.match(
      await cardOf(page, "Where the time went").innerText(),
      new RegExp(`ran for ${duration}, as Session says.*leaves out [\\d.]+ ms.*profiler`),
    );
  }));

test("a line and a module have on the Code page the time that the Summary's trees give them", () =>
  visit(writeReport("mistakes/train_llama.klt"), "summary", async (page) => {
    for (const [button, tree] of [
      ["GPU time by Python line", ".frame"],
      ["GPU time by module", "tbody tr"],
    ]) {
      await open(page, "summary");
      await click(page, page.getByRole("button", { name: button }));
      const titles = await cardOf(page, "More").locator("th").allInnerTexts();
      const cells = await cardOf(page, "More")
        .locator("tbody tr")
        .first()
        .locator("td")
        .allTextContents();
      for (const [per, title] of [
        ["step", "A step"],
        ["run", "GPU"],
      ]) {
        await open(page, `code?show=gpu&per=${per ?? ""}`);
        const text = await page
          .locator(tree ?? "", { hasText: cells[0] })
          .first()
          .innerText();
        assert.ok(
          text.includes(cells[titles.indexOf(title ?? "")] ?? "?"),
          `${text} against ${cells.join()}`,
        );
      }
    }
  }));

test("the two figures for a step say how they differ", () =>
  visit(writeReport("mistakes/train_llama.klt"), "summary", async (page) => {
    const median = await page.innerText(".tiles dd");
    assert.match(
      await cardOf(page, "Where the time went").innerText(),
      new RegExp(`a mean, without the cost of tracing, whereas ${median} is the median`),
    );
  }));

test("the finding on bank conflicts has the ratio that its section gives", () =>
  visit(writeReport("faults_full.klt"), "summary?open=findings", async (page) => {
    await click(
      page,
      page
        .locator(".finding", { hasText: "bank_conflicts" })
        .getByRole("link", { name: "bank_conflicts_fault" }),
    );
    const number = async (/** @type {string} */ label) => {
      const row = page
        .locator(".group", { hasText: "Shared wavefronts" })
        .locator(".figure", { hasText: label });
      return Number((await row.locator(".value").first().innerText()).replaceAll(",", ""));
    };
    const [taken, needed] = [await number("Taken"), await number("Without conflicts")];
    const words = `takes ${countText(taken)} wavefronts, ${(taken / needed).toPrecision(3)} times`;
    assert.ok((await page.innerText(".finding")).includes(words), words);
  }));

test("raw metrics are those of `raw`, exact, whole and in one unit", () => {
  const expected = rowsOf("raw matmul_full.klt -k matmul_naive", "metrics");
  return visit(writeReport("matmul_full.klt"), "kernel?id=0&view=raw", async (page) => {
    const shown = await page
      .locator("tbody tr")
      .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));
    assert.ok(expected.length > 300);
    assert.deepEqual(
      shown,
      expected.map(({ metric, value, unit }) => [
        metric,
        value === null ? "–" : exactText(Number(value)),
        unit,
      ]),
    );
    assert.equal(
      await page
        .locator("tbody td")
        .evaluateAll((cells) => cells.filter((cell) => cell.scrollWidth > cell.clientWidth).length),
      0,
    );
  });
});
