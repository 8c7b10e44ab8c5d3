// The user's text stays text, and the page reaches nothing outside its file.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { settled } from "../browser.js";
import {
  folder,
  launchEvents,
  output,
  writeReport,
  writeScript,
  writeSynthetic,
} from "../sandbox.js";
import { assertComesBack, click, follow, middleOf, open, press, visit, zoomTo } from "../tab.js";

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
    for (const key of ["1", "4", "5", "2"]) {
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

test("hostile paths, lines and modules stay text in the code, the stacks and the ranks", async () => {
  const name = HOSTILE.replaceAll("/", "|");
  mkdirSync(join(folder, name));
  const steps = [{ line: HOSTILE, kernel: `javascript:${HOSTILE}`, us: 100 }];
  writeScript("script.klt", `${name}/${name}#&?.py`, steps, HOSTILE);
  const path = writeReport("script.klt --baseline script.klt");
  assert.ok(!readFileSync(path, "utf8").includes("alert("));
  await visit(path, "code?list=modules", async (page) => {
    const assertInert = async () =>
      assert.equal(await page.locator("body :is(img, main script, a:not([href^='#']))").count(), 0);
    assert.equal((await page.innerText(".listing [aria-current] .text")).trim(), HOSTILE);
    assert.ok((await page.innerText("tbody")).includes(HOSTILE));
    await page.locator(".frame.of-line").first().hover();
    assert.ok((await page.innerText("#tip")).includes(HOSTILE));
    await assertInert();
    await click(page, page.locator(".kernels-of-line a"));
    await follow(page, "Show on the timeline");
    assert.ok((await page.innerText(".frames")).includes(name));
    await assertInert();
    await click(page, page.locator(".frames a").first());
    assert.equal(await page.innerText(".listing [aria-current] .place"), "2");
    await assertComesBack(page);
    await open(page, `${encodeURIComponent(HOSTILE)}?x`);
    await open(
      page,
      `timeline?time=${encodeURIComponent(HOSTILE)}&find=${encodeURIComponent(HOSTILE)}`,
    );
    assert.ok((await page.innerText(".warning")).includes(HOSTILE));
    await assertInert();
  });
  const collective = (/** @type {number} */ rank) => {
    const traceEvents = launchEvents(
      `ncclDevKernel_AllReduce${HOSTILE}`,
      1,
      10 + 40 * rank,
      50 - 40 * rank,
    );
    const args = { "Process Group Name": HOSTILE, "Collective name": "allreduce", "Group size": 2 };
    Object.assign(traceEvents[1]?.args ?? {}, args);
    writeSynthetic(`hostile${rank}.klt`, {
      traceEvents,
      host_name: HOSTILE,
      distributedInfo: { rank, world_size: 2 },
    });
  };
  [0, 1].forEach(collective);
  await visit(writeReport("hostile?.klt"), "ranks", async (page) => {
    assert.equal(await page.locator("main :is(img, script)").count(), 0);
    await click(page, page.locator(".rank-map a").last());
    await page.getByLabel("Find events").fill("nccl");
    await press(page, "Enter");
    assert.match(await page.innerText(".inspector"), /<script>alert.*<img src=x/); // It is shortened.
    assert.equal(await page.locator("main :is(img, script)").count(), 0);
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
  await visit(writeReport("matmul_full.klt"), "session", async (page, problems) => {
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
  visit(writeReport("matmul_full.klt"), "summary", async (page) => {
    await page.addInitScript("delete Uint8Array.fromBase64");
    await page.reload();
    await settled(page);
    assert.match(await page.innerText("main"), /matmul_naive/);
    await page.close();
  }));

test("a damaged report says so", async () => {
  const damaged = join(folder, "damaged.html");
  writeFileSync(
    damaged,
    readFileSync(writeReport("matmul_full.klt"), "utf8").replace(
      /(part-events-\d+">.{40}).{8}/,
      "$1",
    ),
  );
  await visit(damaged, "timeline", async (page, problems) => {
    assert.match(await page.innerText(".warning"), /cannot be shown.*write it again/);
    await press(page, "1");
    assert.match(await page.innerText("main"), /Where the time went/);
    problems.length = 0;
  });
});
