// Follows the links in the reports of the recordings, and the links that those lead to. By default it
// takes one recording of each program, all links of its findings, and one of each other kind. With
// KERNELIGHT_ALL_LINKS=1 it follows every link of every recording, which takes about ten minutes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { recordings, reportOf, writeReport } from "./sandbox.js";
import { visit } from "./tab.js";

/**
 * Runs in the page, since a round trip for each link would take minutes.
 * @param {{starts: string[], takesAll: boolean}} options
 */
async function followLinks({ starts, takesAll }) {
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
    [...span.replaceAll("µ", "u").matchAll(/(-?[\d.]+) ?(\w+)/g)].map(
      ([, number, unit = ""]) => Number(number) * 1000 ** ["ns", "us", "ms", "s"].indexOf(unit),
    );
  const showsMark = (/** @type {string} */ mark) => {
    const [from = NaN, to = NaN] = nanoseconds(text("output.window"));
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

  document.documentElement.style.opacity = "0"; // Places need only the layout, and painting is slow.
  const kindOf = (/** @type {Element} */ link, /** @type {string} */ href) =>
    takesAll || link.closest(".finding .heading") ? href : href.replace(/=[^&]+/g, "");
  const waiting = new Map(starts.map((href) => [href, href]));
  const failures = [];
  for (const href of waiting.values()) {
    history.replaceState(null, "", href);
    dispatchEvent(new HashChangeEvent("hashchange"));
    // A timer would let the browser paint each view.
    for (let turns = 0; !one("main[aria-busy=false]"); turns++)
      await (turns < 50 ? Promise.resolve() : new Promise((done) => setTimeout(done)));
    if (!leadsSomewhere(href)) failures.push(href);
    for (const link of document.querySelectorAll("a[href]")) {
      const next = link.getAttribute("href") ?? "";
      if (!waiting.has(kindOf(link, next))) waiting.set(kindOf(link, next), next);
    }
  }
  return { count: waiting.size, failures };
}

/** @param {ReportData} report The result shows all rows of the tables, and all frames. */
function wholeViews({ statistics }) {
  const whole = (/** @type {string} */ key) => `${key}.all=1&${key}.rows=10000`;
  const table = (/** @type {TableData} */ { name }) =>
    `#summary?kernels=${name}&more=${name}&${["kernels", "more", `kernels.${name}`, `more.${name}`].map(whole).join("&")}`;
  return [...statistics.map(table), `#code?show=both&per=run&${whole("modules")}`];
}

const takesAll = process.env.KERNELIGHT_ALL_LINKS === "1";
const programOf = (/** @type {string} */ path) => path.replace(/^(v1|stalls)\/|_fixed/g, "");
const chosen = recordings().filter(
  (path, _, all) => takesAll || all.find((each) => programOf(each) === programOf(path)) === path,
);

for (const options of chosen) {
  test(`the links of ${options} lead to something visible`, (context) => {
    const report = reportOf(options);
    assert.deepEqual(
      report.diagnosis.findings.filter(({ moment }) => !moment),
      [],
    );
    return visit(writeReport(options), "summary", async (page) => {
      const starts = ["#summary", ...(takesAll ? wholeViews(report) : [])];
      const { count, failures } = await page.evaluate(followLinks, { starts, takesAll });
      context.diagnostic(`${count} links`);
      assert.deepEqual(failures, []);
    });
  });
}
