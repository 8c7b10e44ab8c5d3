// How soon the report of a million synthetic events with stacks, and that of a job of 1,024 ranks,
// are on the screen, and how smoothly their timelines zoom.
//   node tests/bench/report_speed.js [LAUNCHES [RANKS]]     (each launch makes two events)
// Needs tests/report/install, and no GPU. Exits with 1 if a target is missed.
import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { launchChromium, settled } from "../report/browser.js";
import { output, partOf, writeReport } from "../report/sandbox.js";

const MOST_FIRST_PAINT_MS = 3000;
const MOST_FRAME_MS = 34; // Two frames of a 60 Hz screen, for 95 frames in 100.
const ROUNDS = 5;
const LAUNCHES_OF_RANK = 2000;

/**
 * @param {number[]} values
 * @param {number} share
 */
function quantile(values, share) {
  return [...values].sort((a, b) => a - b)[Math.round(share * (values.length - 1))] ?? NaN;
}

/**
 * Runs in the page: one turn of the wheel a frame, from the whole run to single launches and back.
 * @param {Element} canvas
 */
async function zoomFrames(canvas) {
  const { x, y, width } = canvas.getBoundingClientRect();
  /** @type {() => Promise<number>} */
  const nextFrame = () => new Promise(requestAnimationFrame);
  const times = [];
  for (let turn = 0, last = await nextFrame(); turn < 240; turn++) {
    const place = { clientX: x + 0.4 * width, clientY: y + 40 };
    canvas.dispatchEvent(
      new WheelEvent("wheel", { ...place, ctrlKey: true, deltaY: turn < 120 ? -40 : 40 }),
    );
    const now = await nextFrame();
    times.push(now - last);
    last = now;
  }
  return times;
}

/**
 * The result is whether it meets the targets.
 * @param {import("playwright-core").Browser} browser
 * @param {string} trace
 * @param {string[]} views
 */
async function measure(browser, trace, views) {
  const start = performance.now();
  const path = writeReport(trace);
  const seconds = (performance.now() - start) / 1000;
  const { events, summarised } = /** @type {TimelineData} */ (partOf(path, "timeline"));
  const size = `${(statSync(path).size / 1e6).toFixed(1)} MB`;
  console.log(
    `${trace}: ${events} events, ${summarised ? "summarised" : "all kept"}, ${size}, written in ${seconds.toFixed(1)} s`,
  );
  /** @type {number[]} */
  const frames = [];
  let latest = 0;
  for (const view of views) {
    /** @type {number[]} */
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
      await page.goto(`${pathToFileURL(path).href}#${view}`);
      await settled(page);
      times.push(await page.evaluate(() => performance.now()));
      if (view === "timeline") {
        await page.keyboard.press("0");
        frames.push(...(await page.locator(".events").evaluate(zoomFrames)));
      }
      await page.close();
    }
    const [median = NaN, most = NaN] = [0.5, 1].map((share) => Math.round(quantile(times, share)));
    console.log(
      `  From opening to the drawn ${view}: median ${median} ms, most ${most} ms (target: ${MOST_FIRST_PAINT_MS})`,
    );
    latest = Math.max(latest, most);
  }
  const [median = "", high = "", most = ""] = [0.5, 0.95, 1].map((share) =>
    quantile(frames, share).toFixed(1),
  );
  console.log(
    `  A frame while zooming: median ${median} ms, 95th percentile ${high} ms (target: ${MOST_FRAME_MS}), most ${most} ms`,
  );
  return latest <= MOST_FIRST_PAINT_MS && quantile(frames, 0.95) <= MOST_FRAME_MS;
}

const [launches = "500000", ranks = "1024"] = process.argv.slice(2);
output('synthetic "$1" large.klt python', launches);
output(`synthetic_job "$1" ${LAUNCHES_OF_RANK} job`, ranks);
const browser = await launchChromium();
console.log(`Chromium ${browser.version()}, drawing without a GPU; ${ROUNDS} rounds`);
const outcomes = [
  await measure(browser, "large.klt", ["summary", "timeline", "code"]),
  await measure(browser, "job", ["summary", "timeline", "ranks"]),
];
await browser.close();
process.exitCode = Number(outcomes.includes(false));
