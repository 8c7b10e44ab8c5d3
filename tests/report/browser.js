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

/**
 * Waits until the page that the address names is built and drawn.
 * @param {import("playwright-core").Page} page
 */
export async function settled(page) {
  const twoFrames = () =>
    new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  await page.evaluate(twoFrames);
  await page.waitForSelector("main[aria-busy=false]");
  await page.evaluate(twoFrames);
}
