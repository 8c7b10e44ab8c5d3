// The Timeline page.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { durationText } from "../../../viewer_cli/report/page/format.js";
import { settled } from "../browser.js";
import {
  folder,
  launchEvents,
  output,
  partOf,
  reportOf,
  rowsOf,
  writeReport,
  writeSynthetic,
} from "../sandbox.js";
import {
  assertFits,
  click,
  follow,
  middleOf,
  open,
  pixelAt,
  press,
  shownWindow,
  visit,
  zoomTo,
} from "../tab.js";

test("a click on a kernel of the timeline leads to its source line", () =>
  visit(writeReport("matmul_full.klt"), "summary", async (page) => {
    await follow(page, "Timeline");
    await zoomTo(page, "matmul_naive");
    await press(page, "Escape");
    assert.match(await page.innerText(".inspector"), /^Click an event/);
    const middle = await middleOf(page, "stream 7");
    const [red = 0, , blue = 0, opacity] = await pixelAt(page, middle);
    assert.ok(opacity === 255 && blue > red + 50, "the kernel is drawn");
    await page.mouse.click(middle.x, middle.y);
    assert.match(
      await page.innerText(".inspector"),
      /matmul_naive.*Submitted by cudaLaunchKernel.*Kernel Execution.*Bound by memory/s,
    );

    const hottest = rowsOf("source matmul_full.klt -k matmul_naive", "lines")[0];
    await follow(page, `matmul.cu:${hottest?.line ?? ""}`);
    const line = page.getByLabel("Source lines").locator("[aria-current]");
    assert.equal(await line.locator(".place").innerText(), String(hottest?.line));
    assert.match(await line.innerText(), /\+= a\[.*\] \* b\[/);
    assert.ok(await page.locator(".listing .related").count());
    await line.click();
    await press(page, "ArrowUp");
    assert.match(await line.innerText(), /for \(/);
    await assertFits(page);

    await page.goBack();
    await settled(page);
    assert.match(await page.innerText(".inspector"), /matmul_naive/);
  }));

test("the timeline zooms and pans by mouse and by keyboard", () =>
  visit(writeReport("stalls/launch_bound.klt"), "timeline", async (page) => {
    await press(page, "0");
    const all = await shownWindow(page);
    const { x, y } = await middleOf(page, "stream 13");
    await page.mouse.move(x, y);
    await page.mouse.wheel(0, -1200);
    await page.waitForFunction(
      () =>
        parseFloat(
          document.querySelector(".lens")?.getAttribute("style")?.split("width:")[1] ?? "",
        ) < 50,
    );
    const near = await shownWindow(page);
    assert.ok(near.span < all.span / 10);

    await page.mouse.down();
    await page.mouse.move(x - 200, y, { steps: 2 });
    await page.mouse.up();
    const dragged = await shownWindow(page);
    assert.ok(dragged.from > near.from + near.span / 10);
    await press(page, "a");
    assert.ok((await shownWindow(page)).from < dragged.from);
    await press(page, "w", "w");
    const nearer = await shownWindow(page);
    assert.ok(Math.abs(nearer.span / near.span - 1 / 2.25) < 0.02);

    await page.keyboard.down("Shift");
    await page.mouse.down();
    await page.mouse.move(x, y, { steps: 2 });
    await page.mouse.up();
    await page.keyboard.up("Shift");
    await press(page, "f");
    assert.ok((await shownWindow(page)).span < nearer.span / 3);

    await press(page, "Escape", "0");
    assert.deepEqual(await shownWindow(page), all);
    await page.mouse.click(x, y);
    const first = await page.innerText(".inspector .facts");
    await press(page, ".");
    assert.notEqual(await page.innerText(".inspector .facts"), first);
    await press(page, ",");
    assert.equal(await page.innerText(".inspector .facts"), first);
    await press(page, "ArrowUp", "ArrowDown");
    assert.match(await page.innerText(".inspector .kind"), /Kernel/);
    await press(page, "l");
    assert.match(await page.innerText(".inspector h2"), /cudaLaunchKernel/);
    await press(page, "l", "Enter");
    assert.match(await page.innerText(".kernel"), /has no counters.*--set full -k/s);
  }));

test("samples are drawn over their launch, and nowhere else", () =>
  visit(writeReport("matmul_full.klt"), "timeline", async (page) => {
    await zoomTo(page, "matmul_naive");
    const { x, y } = await middleOf(page, "SMs active");
    assert.equal((await pixelAt(page, { x, y }))[3], 255);
    await page.mouse.move(x, y);
    assert.match(await page.innerText("#tip"), /^SMs active: (9\d|100)\.\d%/);
    assert.match(await page.innerText("#tip"), /At [\d.]+ m?s/);
    const lane = await page.locator('.labels [title="SMs active"]').boundingBox();
    assert.ok(lane && lane.height >= 40);
    assert.match(await page.innerText(".inspector .sampled"), /SMs active\s+(9\d|100)\.\d%/);
    await page.mouse.move(x + 340, y);
    assert.equal(await page.locator("#tip").count(), 0);
  }));

test("a summarised timeline gives a command that shows the window whole", () => {
  output("synthetic 5000 many.klt");
  return visit(writeReport("many.klt --max-events 1000"), "timeline", async (page) => {
    await press(page, "w", "w", "w");
    const { from, to } = await shownWindow(page);
    output(await page.innerText(".warning .code"));
    await visit(join(folder, "window.html"), "timeline", async (narrowed) => {
      const shown = await shownWindow(narrowed);
      assert.ok(Math.abs(shown.from - from) + Math.abs(shown.to - to) < (to - from) / 100);
      assert.equal(await narrowed.locator(".warning").count(), 0);
    });
  });
});

test("the timeline shows a range in its colour with its arguments, and other work", () =>
  visit(writeReport("v1/other_work.klt"), "timeline", async (page) => {
    await zoomTo(page, "solve");
    assert.match(
      await page.innerText(".inspector"),
      /physics \(2\).*#76b900.*-3.*jacobi.*residual\s+0\.25/s,
    );
    await press(page, "Escape");
    const [red, green, blue] = await pixelAt(page, await middleOf(page, "NVTX"));
    assert.deepEqual([red, green, blue], [0x76, 0xb9, 0x00]);
    await zoomTo(page, "Unified Device-to-Host");
    assert.match(await page.innerText(".inspector"), /migration.*cause\s+page fault/is);
    await zoomTo(page, "host function");
    assert.match(await page.innerText(".inspector"), /Submitted by cuda/);
  }));

test("it opens on a typical step, or else on the work", async () => {
  const steps = rowsOf(`stats mistakes/train_llama.klt -r step_trace`, "step_trace").filter(
    ({ kind }) => kind === "steady",
  );
  const median = Number(
    rowsOf(`stats mistakes/train_llama.klt -r step_sum`, "step_sum")[0]?.median_ns,
  );
  await visit(writeReport("mistakes/train_llama.klt"), "timeline", async (page) => {
    const { from, to, span } = await shownWindow(page);
    assert.equal(
      steps.filter(({ start_ns }) => Number(start_ns) > from && Number(start_ns) + median < to)
        .length,
      1,
    );
    assert.ok(span < 1.15 * median);
    await press(page, "]");
    assert.ok((await shownWindow(page)).from > from + median / 2);
  });
  const starts = rowsOf("stats emit_nvtx.klt -r cuda_gpu_trace", "cuda_gpu_trace").map((row) =>
    Number(row.start_ns),
  );
  await visit(writeReport("emit_nvtx.klt"), "timeline", async (page) => {
    const { from, to, span } = await shownWindow(page);
    assert.ok(span < 1e9 && starts.filter((ns) => ns > from && ns < to).length > 10);
  });
});

test("a GPU's rows have its modules and the CPU's samples, and an event has its place and its stack", () =>
  visit(writeReport("mistakes/train_llama.klt"), "timeline", async (page) => {
    assert.match(await page.innerText(".labels"), /modules\s+stream \d+\s+CPU in the gaps/);
    await zoomTo(page, "softmax");
    assert.match(await page.innerText(".inspector .owner"), /^GPU 0 NVIDIA.* · stream \d+$/);
    await press(page, "l");
    assert.match(await page.innerText(".inspector .owner"), /^thread \d+.* · CUDA$/);
    const frame = page.locator(".frames a").first();
    const line = /:(\d+)/.exec(await frame.innerText())?.[1];
    await click(page, frame);
    assert.equal(await page.innerText(".listing [aria-current] .place"), line);
  }));

test("a marked span has the totals that stats gives for it", async () => {
  const kernels = rowsOf("stats matmul.klt -r cuda_gpu_kern_sum", "cuda_gpu_kern_sum");
  const { start, end } = /** @type {TimelineData} */ (
    partOf(writeReport("matmul.klt"), "timeline")
  );
  await visit(writeReport("matmul.klt"), `timeline?mark=${start}ns:${end}ns`, async (page) => {
    assert.ok(kernels.length > 1);
    for (const { name, count, total_ns } of kernels) {
      const text = await page
        .locator(".total", { hasText: /matmul_\w+/.exec(String(name))?.[0] })
        .innerText();
      assert.deepEqual(text.split("\n").slice(1), [
        `${count ?? ""}×`,
        durationText(Number(total_ns)),
      ]);
    }
    assert.match(await page.innerText(".inspector .busy"), /Busy [\d.]+ ms \([\d.]+%\), idle/);
  });
});

test("Enter goes through every match and back, also where they start together", () => {
  const traceEvents = [10, 10, 10, 200, 200, 300].flatMap((ts, i) =>
    launchEvents("twin", i + 1, ts, 20 + i),
  );
  writeSynthetic("twins.klt", { traceEvents });
  return visit(writeReport("twins.klt"), "kernel", async (page) => {
    await follow(page, "Show on the timeline");
    const seen = new Set();
    for (const number of [1, 2, 3, 4, 5, 6, 1]) {
      assert.equal(await page.innerText(".found"), `${number} of 6`);
      seen.add(await page.innerText(".inspector .facts"));
      await press(page, "Enter");
    }
    assert.equal(seen.size, 6);
    await press(page, "Shift+Enter", "Shift+Enter");
    assert.equal(await page.innerText(".found"), "6 of 6");
  });
});

test("one search finds a name as any page shows it, or a part of its full name", () => {
  const { names } = reportOf("mistakes/train_llama.klt").kernels;
  const shortened = names.find(({ brief }) => brief.includes("…"));
  assert.ok(shortened);
  const queries = [
    "vectorized_elementwise_kernel<4",
    "Device-to-Device",
    "AT::NATIVE::reduce_kernel",
    shortened.brief,
  ];
  return visit(writeReport("mistakes/train_llama.klt"), "summary", async (page) => {
    for (const query of queries) {
      await open(page, "timeline");
      await page.getByLabel("Find events").fill(query);
      await settled(page);
      assert.match(await page.innerText(".found"), /^[\d,]+ found$/, query);
      await open(page, "kernel");
      await page.getByLabel("Search kernels").fill(query);
      const count = await page.locator(".picker a").count();
      assert.ok(count > 0 && count < names.length, query);
    }
  });
});

test("a range and a kernel that is merged with others are shown on the timeline", async () => {
  await visit(writeReport("pair_range.klt"), "", async (page) => {
    await page.getByText("Ranges and groups").first().click();
    await follow(page, "[range pair]");
    assert.match(await page.innerText("main"), /gaps between its kernels/);
    await follow(page, "Show on the timeline");
    assert.match(await page.innerText(".inspector"), /Marked span.*GPU work/s);
  });
  const options = `mistakes/train_llama.klt --max-events 300`;
  const rarest = reportOf(options).kernels.list.length - 1;
  await visit(writeReport(options), `kernel?id=${rarest}`, async (page) => {
    const name = await page.innerText("h1");
    await follow(page, "Show on the timeline");
    assert.match(await page.innerText(".found"), /^\d+ of \d+/);
    assert.ok((await page.innerText(".inspector")).includes(name));
  });
});

test("the lowest rows can be reached by the wheel, and a double click zooms there", () =>
  visit(writeReport("ranks/sleep/rank?.klt"), "timeline", async (page) => {
    const before = await shownWindow(page);
    await page.mouse.move(500, 400);
    await page.mouse.wheel(0, 5000);
    await page.waitForFunction(
      () => location.hash.includes("top=") && !location.hash.includes("top=0"),
    );
    assert.deepEqual(await shownWindow(page), before);
    const lane = await page.locator('.labels [title="thread state"]').last().boundingBox();
    assert.ok(lane);
    await page.mouse.dblclick(500, lane.y + lane.height / 2);
    assert.notDeepEqual(await shownWindow(page), before);
    assert.match(
      await page.innerText(".inspector .owner"),
      /^rank 1 .*thread \d+.* · thread state$/,
    );
  }));

test("L twice returns to the same node of a graph, and + keeps it in view", () =>
  visit(writeReport("v1/graph_scopes.klt"), "timeline", async (page) => {
    const nodes = rowsOf("timeline v1/graph_scopes.klt --list", "events").filter(
      (row) => row.graph_node,
    );
    const node = nodes.at(-1);
    assert.ok(node);
    const [start, end] = [Number(node.start_ns), Number(node.start_ns) + Number(node.duration_ns)];
    const { groups } = /** @type {TimelineData} */ (
      partOf(writeReport("v1/graph_scopes.klt"), "timeline")
    );
    await open(page, `timeline?on=${groups[0]?.process ?? ""}&mark=${start}ns:${end}ns`);
    const facts = await page.innerText(".inspector .event");
    await press(page, "l");
    assert.match(await page.innerText(".inspector h2"), /GraphLaunch/);
    await press(page, "l", "0");
    assert.equal(await page.innerText(".inspector .event"), facts);
    for (let i = 0; i < 5; i++) await page.getByLabel("Zoom in").click();
    const { from, to } = await shownWindow(page);
    assert.ok(from < end && to > start);
    assert.match(await page.innerText(".labels"), /ranges/);
  }));
