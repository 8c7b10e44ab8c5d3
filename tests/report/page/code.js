// The Code page.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { durationText } from "../../../viewer_cli/report/page/format.js";
import { folder, reportOf, rowsOf, writeReport, writeScript } from "../sandbox.js";
import { assertFits, click, open, visit } from "../tab.js";

test("a finding leads to its line, and a frame to its source and its kernels", () =>
  visit(writeReport("mistakes/train_llama.klt"), "summary", async (page) => {
    const source = reportOf("mistakes/train_llama.klt").diagnosis.findings[0]?.source;
    await click(page, page.locator(".finding a.place").first());
    assert.equal(await page.innerText(".listing [aria-current] .place"), String(source?.line));
    assert.equal((await page.innerText(".listing [aria-current] .text")).trim(), source?.text);
    assert.match(await page.innerText(".details"), /Finding 1: /);

    await open(page, "code?show=backward&per=step");
    const frame = page.locator(".frame:not(.work)").last();
    const line = /:(\d+)/.exec(await frame.innerText())?.[1];
    await click(page, frame);
    assert.equal(await page.innerText(".listing [aria-current] .place"), line);
    assert.match(await page.innerText(".details"), /Forward.*Backward/s);
    await assertFits(page);
    const kernel = page.locator(".kernels-of-line a[href^='#kernel']").first();
    const name = await kernel.innerText();
    await click(page, kernel);
    assert.equal(await page.innerText("h1"), name);
    assert.match(await page.innerText(".kernel"), /Launched from/);
  }));

test("idle time stands under the line that the CPU was on", () =>
  visit(writeReport("ranks/sleep/rank1.klt"), "code?show=idle", async (page) => {
    await click(page, page.locator(".frame", { hasText: "time.sleep(0.03)" }));
    assert.match(await page.innerText(".frame.state >> nth=0"), /^blocked\s+(2\d|30)\.\d ms/);
    assert.match(await page.innerText(".listing [aria-current]"), /\d ms.*time\.sleep/s);
  }));

test("native stacks have a flame graph too", () =>
  visit(writeReport("v1/call_stacks.klt"), "code", async (page) => {
    const rows = rowsOf("stats v1/call_stacks.klt -r cuda_launch_site_sum", "cuda_launch_site_sum");
    await open(page, "code?show=gpu&per=run");
    assert.equal(
      await page.innerText(".frame b"),
      durationText(rows.reduce((sum, row) => sum + Number(row.total_ns), 0)),
    );
    assert.ok((await page.locator(".frame").count()) > 2);
  }));

test("with a baseline it shows what grew and shrank, though the lines have moved", () => {
  const [slow, fast, gone] = [
    { line: "slow()", kernel: "slow", us: 100 },
    { line: "fast()", kernel: "fast", us: 300 },
    { line: "gone()", kernel: "gone", us: 50 },
  ];
  for (const side of ["old", "new"]) mkdirSync(join(folder, side));
  writeScript("old.klt", "old/run.py", [gone, slow, fast]);
  writeScript("new.klt", "new/run.py", [
    { ...slow, us: 500 },
    { ...fast, us: 100 },
  ]);
  return visit(writeReport("new.klt --baseline old.klt"), "code?show=gpu", async (page) => {
    assert.match(await page.innerText(".frame.grew >> nth=-1"), /slow\(\).*\+400 µs/s);
    assert.match(await page.innerText(".frame.shrank"), /fast\(\).*−200 µs/s);
    assert.match(
      await page.innerText("tbody"),
      /slow.*\+400 µs.*fast.*−200 µs.*gone\(\)\s+gone\s+−50\.0 µs/s,
    );
  });
});
