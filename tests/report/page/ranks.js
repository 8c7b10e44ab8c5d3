// The Ranks page, and the ranks of a job on the timeline.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  importPublic,
  needsPublicData,
  output,
  partOf,
  reportOf,
  writeReport,
} from "../sandbox.js";
import {
  assertComesBack,
  assertFits,
  click,
  follow,
  open,
  press,
  shownWindow,
  visit,
} from "../tab.js";

test("the map blames the slow rank, and a cell opens the collective on both ranks", () => {
  const options = "ranks/sleep/rank?.klt";
  const { rows } = /** @type {RanksData} */ (partOf(writeReport(options), "ranks"));
  const slow = Number(
    /waits for rank (\d)/.exec(
      reportOf(options)
        .diagnosis.findings.map(({ evidence }) => evidence)
        .join(),
    )?.[1],
  );
  const [own, other] = [rows[slow], rows[1 - slow]];
  assert.ok(own && other);
  assert.equal(own.total[0], other.total[1], "what one causes, the other waits");
  return visit(writeReport(options), "ranks", async (page) => {
    await assertFits(page);
    await click(page, page.getByLabel(new RegExp(`^rank ${slow}, step`)).nth(-2));
    const text = await page.innerText(".inspector");
    assert.match(text, new RegExp(`nccl.*rank ${slow} .*Collective of 2 ranks`, "s"));
    assert.match(text, new RegExp(`rank ${slow}\\s+came last\\s+waited 0 ns`));
    assert.match(text, new RegExp(`rank ${1 - slow}\\s+waited [\\d.]+ ms`));
  });
});

test("a finding opens on its own rank, without the search and the selection before it", () =>
  visit(writeReport("ranks/sleep/rank?.klt"), "timeline?find=gemm", async (page) => {
    await follow(page, "Summary");
    const { findings } = reportOf("ranks/sleep/rank?.klt").diagnosis;
    const finding = findings.find(({ rule }) => rule === "straggler_rank");
    await click(page, page.locator(".finding", { hasText: "straggler_rank" }).locator("a.moment"));
    assert.equal(await page.getByLabel("Find events").inputValue(), "");
    assert.ok(
      finding?.evidence.startsWith(`The job waits for rank ${finding.moment?.process ?? ""}`),
    );
    assert.match(
      await page.innerText(".inspector .owner"),
      new RegExp(`^rank ${finding?.moment?.process ?? ""} `),
    );
  }));

test("every finding of a public job leads to its rank", needsPublicData, () => {
  const trace = importPublic("kineto.klt", "kineto/rank0.json.gz", "kineto/rank1.json.gz");
  const { findings } = reportOf(trace).diagnosis;
  assert.ok(
    ["gpu_idle", "exposed_communication"].every((rule) =>
      findings.some((each) => each.rule === rule),
    ),
  );
  return visit(writeReport(trace), "summary", async (page) => {
    for (const [i, { moment }] of findings.entries()) {
      await open(page, "summary?open=findings");
      await click(page, page.locator("a.moment").nth(i));
      const { from, to } = await shownWindow(page);
      assert.ok(moment && from < moment.end && to > moment.start);
      assert.match(
        await page.innerText(".inspector"),
        new RegExp(`Finding ${i + 1}: .*rank ${moment.process} `, "s"),
      );
    }
  });
});

test("of a large job, the map has the worst ranks, and the timeline only those that are asked for", () => {
  output("synthetic_job 32 2000 job");
  return visit(writeReport("job --max-events 20000"), "ranks", async (page) => {
    assert.equal(await page.innerText(".rank-map span.name"), "rank 13");
    assert.ok(await page.isVisible(".rank-picture"));
    await click(page, page.locator(".rank-map a").first());
    assert.match(
      await page.innerText(".collective"),
      /of \d+ ranks, 2 shown.*rank 13\s+came last/s,
    );
    await assertComesBack(page);
    await page.getByLabel("Ranks", { exact: true }).fill("8-15");
    await press(page, "Enter");
    assert.equal(await page.locator(".labels button", { hasText: "GPU" }).count(), 8);
  });
});
