// How soon a report of a million synthetic events is on the screen, and how smoothly it zooms.
//   node tests/bench/report_speed.js [LAUNCHES]     (each makes two events)
// Needs tests/report/install, and no GPU. Exits with 1 if a target is missed.
import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { launchChromium, settled } from "../report/browser.js";
import { output, partOf, writeReport } from "../report/sandbox.js";

const MOST_FIRST_PAINT_MS = 3000;
const MOST_FRAME_MS = 34; // Two frames of a 60 Hz screen, for 95 frames in 100.
const ROUNDS = 5;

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
    canvas.dispatchEvent(new WheelEvent("wheel", { ...place, deltaY: turn < 120 ? -40 : 40 }));
    const now = await nextFrame();
    times.push(now - last);
    last = now;
  }
  return times;
}

output('synthetic "$1" large.klt', process.argv[2] ?? "500000");
const start = performance.now();
const path = writeReport("large.klt");
const seconds = (performance.now() - start) / 1000;
const { events, summarised } = /** @type {TimelineData} */ (partOf(path, "timeline"));
console.log(
  `${events} events, ${summarised ? "summarised" : "all kept"}: ${(statSync(path).size / 1e6).toFixed(1)} MB, written in ${seconds.toFixed(1)} s`,
);

const browser = await launchChromium();
/** @type {Record<string, number[]>} */
const paints = { summary: [], timeline: [] };
/** @type {number[]} */
const frames = [];
for (let round = 0; round < ROUNDS; round++) {
  for (const [view, times] of Object.entries(paints)) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    await page.goto(`${pathToFileURL(path).href}#${view}`);
    await settled(page);
    times.push(await page.evaluate(() => performance.now()));
    if (view === "timeline") frames.push(...(await page.locator(".events").evaluate(zoomFrames)));
    await page.close();
  }
}
console.log(`Chromium ${browser.version()}, drawing without a GPU; ${ROUNDS} rounds`);
await browser.close();

for (const [view, times] of Object.entries(paints)) {
  const [median, most] = [0.5, 1].map((share) => Math.round(quantile(times, share)));
  console.log(
    `From opening to the drawn ${view}: median ${median ?? ""} ms, most ${most ?? ""} ms (target: ${MOST_FIRST_PAINT_MS})`,
  );
}
const [median, high, most] = [0.5, 0.95, 1].map((share) => quantile(frames, share).toFixed(1));
console.log(
  `A frame while zooming: median ${median ?? ""} ms, 95th percentile ${high ?? ""} ms (target: ${MOST_FRAME_MS}), most ${most ?? ""} ms`,
);
const isLate = Math.max(...Object.values(paints).flat()) > MOST_FIRST_PAINT_MS;
process.exitCode = Number(isLate || quantile(frames, 0.95) > MOST_FRAME_MS);
