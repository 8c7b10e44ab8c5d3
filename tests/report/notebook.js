// For tests/python/test_notebook.py: uses the report inside a notebook's page, and takes a
// screenshot.
//   node notebook.js PAGE.html SCREENSHOT.png
import { pathToFileURL } from "node:url";
import { launchChromium } from "./browser.js";

const [page = "", screenshot] = process.argv.slice(2);
const browser = await launchChromium();
try {
  const tab = await browser.newPage({ viewport: { width: 1200, height: 900 } });
  // Jupyter's page asks for scripts that nothing here needs.
  await tab.route(/^https?:/, (route) => route.abort());
  await tab.goto(pathToFileURL(page).href);
  await tab.getByText("Faster: 41.0 µs → 12.0 µs").waitFor();
  await tab.locator("iframe").scrollIntoViewIfNeeded();
  const report = tab.frameLocator("iframe");
  await report.getByRole("link", { name: "Timeline" }).first().click();
  await report.locator("canvas").first().waitFor();
  await tab.screenshot({ path: screenshot, fullPage: true });
} finally {
  await browser.close();
}
