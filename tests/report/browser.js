// Chromium for the tests and the benchmark of `kernelight report`.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

// KERNELIGHT_CHROMIUM names it, or else it is on the PATH.
export function launchChromium() {
  const onPath = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) =>
      ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)),
    );
  const executablePath = process.env.KERNELIGHT_CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath)
    throw new Error("There is no Chromium. Run scripts/install-packages chromium.");
  // The browser's own services must not look for their hosts.
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  return chromium.launch({ executablePath, args });
}

/** @param {import("playwright-core").Page} page */
export async function nextFrames(page) {
  await page.evaluate(
    () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
  );
}

/**
 * Waits until the page that the address names is built and drawn, and the address is up to date.
 * @param {import("playwright-core").Page} page
 */
export async function settled(page) {
  await page.evaluate(async () => {
    const frame = () => new Promise(requestAnimationFrame);
    for (let calm = 0, turns = 0; calm < 3; turns++) {
      if (turns > 2000) throw new Error("the page stays busy");
      await frame();
      calm = document.querySelector(":root:not(.unsaved) main[aria-busy=false]") ? calm + 1 : 0;
    }
  });
}
