// The Kernels page.
import assert from "node:assert/strict";
import { test } from "node:test";
import { launchEvents, partOf, reportOf, writeReport, writeSynthetic } from "../sandbox.js";
import { assertFits, cardOf, click, follow, open, press, visit } from "../tab.js";

test("a kernel has its charts, its explanations and its raw metrics", () =>
  visit(writeReport("matmul_full.klt"), "kernel", async (page) => {
    for (const chart of [".roofline", ".memory", ".samples"])
      assert.ok(await page.isVisible(chart), chart);
    const loads = page.locator(".flow", { hasText: "global loads" });
    assert.match(await loads.innerText(), /67,108,864/);
    await page.locator(".figure").first().hover();
    assert.match(await page.innerText("#tip"), /busiest part of the SMs.*sm__throughput/s);
    assert.ok(!(await page.isVisible(".figure .meaning >> nth=0")));
    await page.getByLabel("Explain").check();
    assert.ok(await page.isVisible(".figure .meaning >> nth=0"));
    assert.match(await page.innerText(".memory-chart"), /Arrows show.*L2, hits: Sectors found/s);
    await assertFits(page);
    await follow(page, "Raw metrics");
    await page.getByLabel("Search", { exact: true }).fill("inst_executed_op_global_ld.sum");
    assert.match(await page.innerText("tbody"), /67,108,864/);
  }));

test("with a baseline, values show their change", () => {
  const path = writeReport(
    "matmul_full.klt --baseline matmul_full.klt --match matmul_naive=matmul_tiled",
  );
  return visit(path, "summary", async (page) => {
    assert.match(await page.innerText(".card >> nth=0"), /Against matmul_full\.klt.*matmul_tiled/s);
    await follow(page, "matmul_tiled");
    assert.match(
      await page.locator(".flow", { hasText: "global loads" }).innerText(),
      /4,194,304.*-93\.75%/s,
    );
    assert.match(await page.innerText(".flow >> nth=0"), /loads\s+new/);
    assert.ok(await page.locator(".roofline .hollow").count());
    await assertFits(page);
  });
});

test("with a baseline, the largest changes show, against their own roof, and can be sorted", () => {
  const path = writeReport(
    "faults_full.klt --baseline faults_full.klt --match fp64_fault=fp64_fixed",
  );
  return visit(path, "summary", async (page) => {
    assert.ok(await page.locator(".card >> nth=0").getByRole("button", { name: "Change" }).count());
    await follow(page, "fp64_fixed");
    assert.match(
      (await page.locator(".roofline").first().textContent()) ?? "",
      /FP64, [\d.]+ TOP\/s.*FP32|FP32, [\d.]+ TOP\/s.*FP64/,
    );
    const first = page
      .locator(".group.has-bars", { hasText: "Math pipe throttle" })
      .locator(".figure")
      .first();
    await first.hover();
    const [now, before] = [...(await page.innerText("#tip")).matchAll(/: ([\d.]+)/g)].map(
      ([, text]) => Number(text),
    );
    assert.ok(
      now !== undefined && before !== undefined && before > 10 * now,
      "a stall that is gone comes first",
    );
    assert.doesNotMatch(await page.innerText("main"), /-0\.0+(%| points)/);
    await follow(page, "Raw metrics");
    await click(page, page.getByRole("button", { name: "Change" }));
    const changes = await page.locator("tbody td:last-child").allTextContents();
    assert.ok(
      changes.indexOf("same") > changes.lastIndexOf("-100.00%") && changes.includes("-100.00%"),
    );
    assert.ok(!changes.includes("-0.00%"));
  });
});

test("each label of a roofline is tied to its own dot, and covers no other", () =>
  visit(writeReport("reduce_full.klt"), "summary", async (page) => {
    for (const [id, { overview }] of reportOf("reduce_full.klt").kernels.list.entries()) {
      if (!overview?.roofline) continue;
      await open(page, `kernel?id=${id}`);
      const labels = await page.locator(".roofline .dot-label").evaluateAll((all) =>
        all.map((label) => {
          const number = (/** @type {Element | null} */ node, /** @type {string} */ name) =>
            Number(node?.getAttribute(name));
          const level = `.level-${label.textContent.toLowerCase()}`;
          const [dot, line] = [document.querySelector(`.dot${level}`), label.firstElementChild];
          const { x, y } = label.lastElementChild?.getBoundingClientRect() ?? { x: NaN, y: NaN };
          const reach = Math.hypot(
            number(line, "x1") - number(dot, "cx"),
            number(line, "y1") - number(dot, "cy"),
          );
          return {
            x,
            y,
            radius: number(dot, "r"),
            isTied: reach <= number(dot, "r") && document.querySelector(`.tie${level}`) !== null,
          };
        }),
      );
      assert.ok(labels.length > 1 && labels.every(({ isTied }) => isTied));
      assert.equal(new Set(labels.map(({ radius }) => radius)).size, labels.length);
      assert.ok(
        labels.every((a) => labels.every((b) => a === b || Math.hypot(a.x - b.x, a.y - b.y) > 12)),
      );
    }
  }));

test("a finding's line opens at the instruction with most of the count at fault", () =>
  visit(writeReport("faults_full.klt"), "summary", async (page) => {
    const { diagnosis, kernels } = reportOf("faults_full.klt");
    for (const [rule, title] of [
      ["bank_conflicts", "Bank conflicts"],
      ["uncoalesced_access", "Excess sectors"],
      ["local_memory", "Local sectors"],
    ]) {
      const finding = diagnosis.findings.find((each) => each.rule === rule);
      const part = kernels.list[finding?.kernel ?? -1]?.launches[0]?.part ?? "";
      const { source } = /** @type {LaunchData} */ (partOf(writeReport("faults_full.klt"), part));
      assert.ok(source && finding?.source);
      await open(page, `kernel?id=${finding.kernel ?? ""}`);
      await click(page, page.locator(".finding", { hasText: rule }).locator("a.place"));
      const column = source.columns.findIndex((each) => each.title === title);
      const own = source.instructions.filter(({ lines }) =>
        lines.some(([, line]) => line === finding.source?.line),
      );
      const offset = parseInt(
        await page
          .getByLabel("Instructions", { exact: true })
          .locator("[aria-current] .place")
          .innerText(),
        16,
      );
      const counts = own.map(({ cost }) => cost.tallies[column] ?? 0);
      assert.equal(
        counts[own.findIndex((each) => each.offset === offset)],
        Math.max(...counts),
        rule,
      );
      assert.ok(Math.max(...counts) > 0);
    }
  }));

test("a kernel without counters names a command that can give it some", async () => {
  await visit(writeReport("ranks/sleep/rank?.klt"), "kernel?find=nccl", async (page) => {
    await click(page, page.locator(".picker a").first());
    assert.deepEqual(await page.locator(".command").allInnerTexts(), [
      "kernelight record --sample-counters -- PROGRAM",
    ]);
  });
  await visit(writeReport("v1/graph_with_stacks.klt"), "kernel", async (page) => {
    assert.match(
      await page.innerText(".kernel"),
      /In graphs.*--set full -k.*untouched.*--sample-counters.*Occupancy/s,
    );
  });
});

test("occupancy has axes and a key, or says why it is missing", async () => {
  await visit(writeReport("matmul.klt"), "kernel", async (page) => {
    assert.match(
      (await page.locator(".curves figure").first().textContent()) ?? "",
      /Threads in a block.*Occupancy.*As launched: 256/s,
    );
  });
  writeSynthetic("bare.klt", { traceEvents: launchEvents("k", 1, 10, 50) });
  await visit(writeReport("bare.klt"), "kernel", async (page) => {
    assert.match(await cardOf(page, "Occupancy").innerText(), /cannot work it out: \w+/);
  });
});

test("no two kernels of the list read alike, and the timeline is one Tab away", () =>
  visit(writeReport("mistakes/train_llama.klt"), "summary", async (page) => {
    await follow(page, "Kernels");
    const names = await page
      .locator(".picker a .code")
      .evaluateAll((all) =>
        all.map((name) => (name.scrollWidth > name.clientWidth ? "cut" : name.textContent)),
      );
    assert.ok(names.length > 30 && !names.includes("cut"));
    assert.equal(new Set(names).size, names.length);
    await press(page, "Tab");
    assert.equal(await page.innerText(":focus"), "Show on the timeline");
  }));

test("sampled counters have their lanes and their page", () =>
  visit(writeReport("matmul_sampled.klt"), "timeline", async (page) => {
    assert.match(await page.innerText(".labels"), /SMs active[^]*DRAM reads[^]*B\/s/);
    await follow(page, "Kernels");
    assert.match(await page.innerText("main"), /sampled over its 6 launches/);
  }));
