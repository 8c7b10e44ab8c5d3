// Reports opened from disk in Chromium, and used as a person would. Every visit also fails on a
// console message, an uncaught error, a dialog, or a request for anything but a report.
import assert from "node:assert/strict";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { launchChromium, nextFrames, settled } from "./browser.js";
import { folder } from "./sandbox.js";

/** @typedef {import("playwright-core").Page} Tab */

const folderUrl = pathToFileURL(folder).href;
const browser = await launchChromium();
after(() => browser.close());
const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
context.setDefaultTimeout(20_000);

/** @type {string[]} */
const problems = [];
/** @type {Tab | undefined} */
let tab; // It serves all visits, until one closes it, since each new one starts a process.
let visits = 0;

async function openTab() {
  const page = await context.newPage();
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => {
    const isReport = request.isNavigationRequest() && request.url().startsWith(`${folderUrl}/`);
    if (!isReport) problems.push(request.url());
  });
  page.on("dialog", (dialog) => {
    problems.push(`dialog ${dialog.message()}`);
    void dialog.dismiss();
  });
  return page;
}

/**
 * @param {string} path
 * @param {string} view
 * @param {(page: Tab, problems: string[]) => Promise<void>} use
 */
export async function visit(path, view, use) {
  if (!tab || tab.isClosed()) tab = await openTab();
  try {
    // The query has it loaded anew.
    await tab.goto(`${pathToFileURL(path).href}?${++visits}#${view}`);
    await tab.waitForSelector("main[aria-busy=false], body > .page, main > .page > .warning");
    await nextFrames(tab);
    await use(tab, problems);
  } finally {
    assert.deepEqual(problems.splice(0), []);
  }
}

/**
 * @param {Tab} page
 * @param {...string} keys
 */
export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await settled(page);
}

/**
 * @param {Tab} page
 * @param {string | RegExp} name
 */
export async function follow(page, name) {
  await page.getByRole("link", { name, exact: true }).first().click();
  await settled(page);
}

/** @param {Tab} page The result is in nanoseconds. */
export async function shownWindow(page) {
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
export async function middleOf(page, label) {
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
export function pixelAt(page, point) {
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
export async function zoomTo(page, name) {
  await press(page, "/");
  await page.keyboard.type(name);
  await press(page, "Enter", "Escape", "f");
}

/** @param {Tab} page */
export async function assertFits(page) {
  assert.equal(
    await page.evaluate(
      () => document.documentElement.scrollWidth - document.documentElement.clientWidth,
    ),
    0,
  );
  assert.doesNotMatch(await page.innerText("body"), /\b(NaN|undefined|Infinity|null)\b|\[object/);
}

/**
 * @param {Tab} page
 * @param {string} hash
 */
export async function open(page, hash) {
  await page.evaluate((next) => (location.hash = next), hash);
  await settled(page);
}

/**
 * @param {Tab} page
 * @param {import("playwright-core").Locator} target
 */
export async function click(page, target) {
  await target.click();
  await settled(page);
}

/**
 * @param {Tab} page
 * @param {string} title
 */
export function cardOf(page, title) {
  return page.locator(".card", { has: page.getByRole("heading", { name: title, exact: true }) });
}

/** @param {Tab} page All that a reader could tell two views apart by. */
async function snapshot(page) {
  await page.mouse.move(640, 4);
  await settled(page);
  return page.evaluate(() => {
    const all = (/** @type {string} */ selector) => [...document.querySelectorAll(selector)];
    const digest = (/** @type {string} */ text) =>
      new TextEncoder().encode(text).reduce((sum, byte) => (sum * 31 + byte) % 1_000_000_007, 0);
    return {
      text: document.querySelector("main")?.innerText,
      fields: all("input, select").map((each) =>
        each instanceof HTMLInputElement
          ? `${each.value} ${String(each.checked)}`
          : /** @type {HTMLSelectElement} */ (each).value,
      ),
      chosen: all("[aria-current], [aria-pressed=true], [aria-sort]").map(
        (each) => each.textContent,
      ),
      pictures: all("canvas.ruler").map((each) =>
        digest(/** @type {HTMLCanvasElement} */ (each).toDataURL()),
      ),
      theme: document.documentElement.classList.contains("dark"),
      scrolls: [scrollY, document.querySelector(".lanes")?.scrollTop],
    };
  });
}

/** @param {Tab} page The view must be the same after Back from another, and after a reload. */
export async function assertComesBack(page) {
  const view = await snapshot(page);
  const isSession = page.url().includes("#session");
  await follow(page, isSession ? "Summary" : "Session");
  await page.goBack();
  assert.deepEqual(await snapshot(page), view, "after Back");
  await page.reload();
  assert.deepEqual(await snapshot(page), view, "after a reload");
}
