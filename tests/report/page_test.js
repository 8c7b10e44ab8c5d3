// Reports opened from disk in Chromium, and used as a person would. Every test also fails on a
// console message, an uncaught error, a dialog, or a request for anything but the file itself.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launchChromium, settled } from "./browser.js";
import { folder, launchEvents, output, rowsOf, writeReport, writeSynthetic } from "./sandbox.js";

/** @typedef {import("playwright-core").Page} Tab */

const browser = await launchChromium();
after(() => browser.close());
const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
context.setDefaultTimeout(20_000);
const full = writeReport("matmul_full.klt");

/**
 * @param {string} path
 * @param {string} view
 * @param {(page: Tab, problems: string[]) => Promise<void>} use
 */
async function visit(path, view, use) {
  const page = await context.newPage();
  const url = pathToFileURL(path).href;
  /** @type {string[]} */
  const problems = [];
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on(
    "request",
    (request) => request.url().split("#")[0] === url || problems.push(request.url()),
  );
  page.on("dialog", (dialog) => {
    problems.push(`dialog ${dialog.message()}`);
    void dialog.dismiss();
  });
  try {
    await page.goto(`${url}#${view}`);
    await page.waitForSelector("main[aria-busy=false], .warning");
    await use(page, problems);
  } finally {
    await page.close();
    assert.deepEqual(problems, []);
  }
}

/**
 * @param {Tab} page
 * @param {...string} keys
 */
async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await settled(page);
}

/**
 * @param {Tab} page
 * @param {string} name
 */
async function follow(page, name) {
  await page.getByRole("link", { name, exact: true }).first().click();
  await settled(page);
}

/** @param {Tab} page The result is in nanoseconds. */
async function shownWindow(page) {
  await settled(page);
  const text = await page.innerText("output.window");
  const scale = (/** @type {string} */ unit) => 1000 ** ["ns", "µs", "ms", "s"].indexOf(unit);
  const [from = NaN, to = NaN] = [...text.matchAll(/([\d.]+) (\S+)/g)].map(
    ([, value, unit = ""]) => Number(value) * scale(unit),
  );
  return { from, to, span: to - from };
}

/**
 * The middle of a lane, in the window.
 * @param {Tab} page
 * @param {string} label
 */
async function middleOf(page, label) {
  const canvas = await page.locator("canvas.events").boundingBox();
  const lane = await page.locator(`.labels [title="${label}"]`).first().boundingBox();
  assert.ok(canvas && lane);
  return { x: canvas.x + canvas.width / 2, y: lane.y + lane.height / 2 };
}

/**
 * What the canvas has there: red, green, blue and opacity.
 * @param {Tab} page
 * @param {{x: number, y: number}} point
 */
function pixelAt(page, point) {
  return page
    .locator("canvas.events")
    .evaluate((/** @type {HTMLCanvasElement} */ canvas, { x, y }) => {
      const box = canvas.getBoundingClientRect();
      const pen = new OffscreenCanvas(1, 1).getContext("2d");
      pen?.drawImage(canvas, Math.round(box.x - x), Math.round(box.y - y));
      return [...(pen?.getImageData(0, 0, 1, 1).data ?? [])];
    }, point);
}

/**
 * Selects the first event of this name, and fills the view with it.
 * @param {Tab} page
 * @param {string} name
 */
async function zoomTo(page, name) {
  await press(page, "/");
  await page.keyboard.type(name);
  await press(page, "Enter", "Escape", "f");
}

/** @param {Tab} page */
async function assertFits(page) {
  assert.equal(
    await page.evaluate(
      () => document.documentElement.scrollWidth - document.documentElement.clientWidth,
    ),
    0,
  );
  assert.doesNotMatch(await page.innerText("body"), /\b(NaN|undefined|Infinity|null)\b|\[object/);
}

test("a click on a kernel of the timeline leads to its source line", () =>
  visit(full, "summary", async (page) => {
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
    assert.ok((await shownWindow(page)).span < nearer.span / 4);

    await press(page, "0");
    assert.deepEqual(await shownWindow(page), all);
    await press(page, "ArrowDown");
    const first = await page.innerText(".inspector .facts");
    await press(page, ".");
    assert.notEqual(await page.innerText(".inspector .facts"), first);
    await press(page, ",");
    assert.equal(await page.innerText(".inspector .facts"), first);
    await press(page, "ArrowDown");
    assert.match(await page.innerText(".inspector .kind"), /Kernel/);
    await press(page, "l");
    assert.match(await page.innerText(".inspector h2"), /cudaLaunchKernel/);
    await press(page, "l", "Enter");
    assert.match(await page.innerText(".kernel"), /has no counters.*--set full -k/s);
  }));

test("samples are drawn over their launch, and nowhere else", () =>
  visit(full, "timeline", async (page) => {
    await zoomTo(page, "matmul_naive");
    const { x, y } = await middleOf(page, "SMs active");
    assert.equal((await pixelAt(page, { x, y }))[3], 255);
    await page.mouse.move(x, y);
    assert.match(await page.innerText("#tip"), /^SMs active: (9\d|100)\.\d%/);
    await page.mouse.move(x + 450, y);
    assert.equal(await page.locator("#tip").count(), 0);
  }));

test("the summary's table sorts and searches, and the roofline leads to a kernel", () =>
  visit(full, "summary", async (page) => {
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

test("a kernel has its charts, its explanations and its raw metrics", () =>
  visit(full, "kernel", async (page) => {
    for (const chart of [".roofline", ".memory", ".samples"])
      assert.ok(await page.isVisible(chart), chart);
    const loads = page.locator(".flow", { hasText: "global loads" });
    assert.match(await loads.innerText(), /67,108,864/);
    await page.locator(".figure").first().hover();
    assert.match(await page.innerText("#tip"), /busiest part of the SMs.*sm__throughput/s);
    assert.ok(!(await page.isVisible(".figure .meaning >> nth=0")));
    await page.getByLabel("Explain").check();
    assert.ok(await page.isVisible(".figure .meaning >> nth=0"));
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
      for (const key of ["1", "2", "3", "4"]) {
        await press(page, key, "t");
        assert.equal((await background()) === light, key === "2" || key === "4");
        await assertFits(page);
      }
      assert.match(await page.innerText("main"), /Command.*Host.*H100.*Losses/s);
    });
  }
});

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

const HOSTILE = `</script><script>alert(1)</script><img src=x onerror=alert(2)>"'><!--\${alert(3)}&lt;`;

test("hostile names stay text", async () => {
  const traceEvents = [
    ...launchEvents(HOSTILE, 1, 10, 50),
    {
      ph: "X",
      cat: "user_annotation",
      name: `range ${HOSTILE}\u001b[2J`,
      pid: 5,
      tid: 5,
      ts: 1,
      dur: 80,
    },
    { ph: "M", name: "thread_name", pid: 5, tid: 5, args: { name: HOSTILE } },
  ];
  writeSynthetic("<b>&.klt", {
    traceEvents,
    host_name: HOSTILE,
    deviceProperties: [{ id: 0, name: HOSTILE }],
  });
  output('kernelight comment "<b>&.klt" -m "$1" --author "$1"', HOSTILE);
  const path = writeReport('"<b>&.klt" --baseline "<b>&.klt"');
  assert.ok(!readFileSync(path, "utf8").includes("alert("));
  await visit(path, "summary", async (page) => {
    assert.equal(await page.title(), "<b>&.klt · Kernelight");
    assert.equal(await page.innerText(".comment p"), HOSTILE);
    for (const key of ["1", "3", "4", "2"]) {
      await press(page, key);
      assert.ok((await page.innerText("main")).includes(HOSTILE), `page ${key}`);
      assert.equal(await page.locator("main :is(img, script)").count(), 0);
    }
    await zoomTo(page, "range");
    assert.equal(await page.innerText(".inspector h2"), `range ${HOSTILE}\\x1b[2J`);
    const { x, y } = await middleOf(page, "NVTX");
    await page.mouse.move(x, y);
    assert.ok((await page.innerText("#tip")).includes(HOSTILE));
  });
});

test("hostile source code and comments on a kernel stay text", () => {
  mkdirSync(join(folder, "edited"));
  writeFileSync(
    join(folder, "edited/matmul.cu"),
    Buffer.from(`${HOSTILE}\xff\n`.repeat(200), "latin1"),
  );
  output("cp matmul_full.klt noted.klt");
  output('kernelight comment noted.klt -k matmul_naive -m "$1"', `one ${HOSTILE}\ntwo`);
  output('kernelight comment noted.klt -k matmul_naive --section memory -m "$1"', HOSTILE);
  return visit(writeReport("noted.klt --source-dir edited"), "kernel", async (page) => {
    assert.deepEqual(await page.locator(".comment p").allInnerTexts(), [
      `one ${HOSTILE}\ntwo`,
      HOSTILE,
    ]);
    await follow(page, "Source");
    assert.equal(await page.innerText(".listing [aria-current] .text >> nth=0"), `${HOSTILE}\\xff`);
    assert.match(await page.innerText(".warning"), /has changed since the kernel was compiled/);
    assert.equal(await page.locator("main :is(img, script)").count(), 0);
  });
});

test("the policy stops requests and markup, whatever the page's code does", async () => {
  let requests = 0;
  const server = createServer((_, response) => response.end(String(++requests)));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const own = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/`;
  await visit(full, "session", async (page, problems) => {
    const outcomes = await page.evaluate(async (url) => {
      const image = Object.assign(new Image(), { src: url });
      const markup = async () =>
        Promise.resolve(document.createRange().createContextualFragment("<b>"));
      const tries = await Promise.allSettled([
        fetch(url, { mode: "no-cors" }),
        image.decode(),
        markup(),
      ]);
      return tries.map(({ status }) => status);
    }, own);
    assert.deepEqual(outcomes, ["rejected", "rejected", "rejected"]);
    await settled(page);
    assert.match(problems.splice(0).join("\n"), /Content Security Policy/);
  });
  assert.equal(requests, 0);
  server.close();
});

test("a browser without Uint8Array.fromBase64 opens it too", () =>
  visit(full, "summary", async (page) => {
    await page.addInitScript("delete Uint8Array.fromBase64");
    await page.reload();
    await settled(page);
    assert.match(await page.innerText("main"), /matmul_naive/);
  }));

test("a damaged report says so, and a wrong address shows what there is", async () => {
  const damaged = join(folder, "damaged.html");
  writeFileSync(damaged, readFileSync(full, "utf8").replace(/(part-events">.{40}).{8}/, "$1"));
  await visit(damaged, "timeline", async (page, problems) => {
    assert.match(await page.innerText(".warning"), /cannot be shown.*write it again/);
    await press(page, "1");
    assert.match(await page.innerText("main"), /Where the time went/);
    problems.length = 0;
  });
  await visit(full, "kernel?id=99&launch=x&view=source&file=none&line=-1", async (page) => {
    await settled(page);
    assert.equal(await page.innerText("h1"), "matmul_naive");
  });
});

test("a group has its page, and samples have their lanes", async () => {
  await visit(writeReport("pair_range.klt"), "", async (page) => {
    await page.getByText("Ranges and groups").first().click();
    await follow(page, "[range pair]");
    assert.match(await page.innerText("main"), /gaps between its kernels/);
  });
  await visit(writeReport("matmul_sampled.klt"), "timeline", async (page) => {
    assert.match(await page.innerText(".labels"), /SMs active[^]*DRAM reads[^]*B\/s/);
    await follow(page, "Kernels");
    assert.match(await page.innerText("main"), /sampled over its 6 launches/);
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
