// Follows every link in the report of every recording, and every link that those lead to.
import assert from "node:assert/strict";
import { test } from "node:test";
import { recordings, reportOf, writeReport } from "./sandbox.js";
import { visit } from "./tab.js";

/**
 * Runs in the page, since a round trip for each link would take minutes.
 * @param {string[]} starts Addresses that show all rows of the tables and all frames.
 */
async function followAll(starts) {
  const one = (/** @type {string} */ selector) => document.querySelector(selector);
  const text = (/** @type {string} */ selector) => one(selector)?.textContent ?? "";
  const isInView = (/** @type {string} */ selector) => {
    const box = one(selector)?.getBoundingClientRect();
    return Boolean(box && box.height > 0 && box.top >= 0 && box.top < innerHeight);
  };
  const showsLine = (/** @type {string} */ line) => {
    const [row, list] = [".listing [aria-current]", ".listing"].map((each) =>
      one(each)?.getBoundingClientRect(),
    );
    const isInList = row && list && row.top >= list.top && row.bottom <= list.bottom;
    return (
      text(".listing [aria-current] .place") === line &&
      isInList &&
      isInView(".listing [aria-current]")
    );
  };
  const nanoseconds = (/** @type {string} */ span) =>
    span
      .split(":")
      .map(
        (side) =>
          parseFloat(side) * 1000 ** ["ns", "us", "ms", "s"].indexOf(side.replace(/[-\d.]/g, "")),
      );
  const showsMark = (/** @type {string} */ mark) => {
    const [from = NaN, to = NaN] = nanoseconds(/time=([^&]*)/.exec(location.hash)?.[1] ?? "");
    const [start = NaN, end = NaN] = nanoseconds(mark);
    return from <= end && to >= start && isInView(".inspector .event");
  };
  const leadsSomewhere = (/** @type {string} */ href) => {
    const [page, query] = href.slice(1).split("?");
    const asked = new URLSearchParams(query);
    const [line, mark] = [asked.get("line"), asked.get("mark")];
    if (/This (report|timeline|kernel) (has no|cannot)/.test(text("main .warning"))) return false;
    if (line) return showsLine(line);
    if (mark) return showsMark(mark);
    if (asked.has("kernel") || asked.has("find"))
      return /^[\d,]+ of /.test(text(".found")) && isInView(".inspector .event");
    if (asked.has("id")) return isInView(".kernel h1");
    if (page === "code" && (asked.has("frame") || asked.has("module")))
      return isInView(".details h2");
    return isInView("main .card, main .kernel");
  };

  const waiting = new Set(starts);
  const failures = [];
  for (const href of waiting) {
    location.hash = href;
    dispatchEvent(new HashChangeEvent("hashchange"));
    while (!one("main[aria-busy=false]")) await new Promise((done) => setTimeout(done));
    while (href.includes("mark=") && one(".unsaved"))
      await new Promise((done) => setTimeout(done, 10));
    if (href.includes("kernel=") || href.includes("find="))
      await new Promise(requestAnimationFrame);
    if (!leadsSomewhere(href)) failures.push(href);
    for (const link of document.querySelectorAll("a[href]"))
      waiting.add(link.getAttribute("href") ?? "");
  }
  return { count: waiting.size, failures };
}

/** @param {ReportData} report */
function startsOf({ statistics }) {
  const whole = (/** @type {string} */ key) => `${key}.all=1&${key}.rows=10000`;
  const table = (/** @type {TableData} */ { name }) =>
    `#summary?kernels=${name}&more=${name}&${["kernels", "more", `kernels.${name}`, `more.${name}`].map(whole).join("&")}`;
  return [...statistics.map(table), `#code?show=both&per=run&${whole("modules")}`];
}

for (const options of recordings()) {
  test(`every link of ${options} leads to something visible`, (context) => {
    const report = reportOf(options);
    assert.deepEqual(
      report.diagnosis.findings.filter(({ moment }) => !moment),
      [],
    );
    return visit(writeReport(options), "summary", async (page) => {
      const { count, failures } = await page.evaluate(followAll, startsOf(report));
      context.diagnostic(`${count} links`);
      assert.deepEqual(failures, []);
    });
  });
}
