// The frame around the pages, and which of them the address shows.
import { codePage } from "./code/page.js";
import { button, el, refill, svg, warningsView } from "./dom.js";
import { kernelPage } from "./kernel/page.js";
import { keysDialog, listenToPageKeys } from "./keys.js";
import { partData } from "./parts.js";
import { ranksPage } from "./ranks/page.js";
import { sessionPage } from "./session.js";
import { address, currentAddress, currentPage, followAddress } from "./state.js";
import { summaryPage } from "./summary/page.js";
import { applyTheme, switchTheme } from "./theme.js";
import { timelinePage } from "./timeline/page.js";
import { hideTip } from "./tooltip.js";

/** @typedef {{node: HTMLElement, shown?: () => void}} View `shown` runs once it has its size. */

/** @type {{name: string, title: string, view: (report: ReportData) => View | Promise<View>}[]} */
const PAGES = [
  { name: "summary", title: "Summary", view: summaryPage },
  { name: "timeline", title: "Timeline", view: timelinePage },
  { name: "code", title: "Code", view: codePage },
  { name: "kernel", title: "Kernels", view: kernelPage },
  { name: "ranks", title: "Ranks", view: ranksPage },
  { name: "session", title: "Session", view: sessionPage },
];

function logo() {
  const bar = (/** @type {number[]} */ [x = 0, y = 0, width = 0]) =>
    svg("rect", { x, y, width, height: 4, rx: 1.5 });
  const bars = [
    [1, 2, 11],
    [5, 8, 14],
    [3, 14, 8],
  ].map(bar);
  return svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, bars);
}

/** @param {unknown} problem */
function failureView(problem) {
  const advice = "The file may be damaged, or the browser too old: write it again, or try another.";
  return el(
    "div",
    "page",
    warningsView([`This report cannot be shown (${String(problem)}). ${advice}`]),
  );
}

/**
 * @param {ReportData} report
 * @param {HTMLAnchorElement[]} tabs
 */
function frameView(report, tabs) {
  const keys = keysDialog();
  const subject = [
    report.name,
    report.filterFlags,
    report.comparison && `against ${report.comparison.name}`,
  ];
  const search = () =>
    /** @type {HTMLElement | null} */ (document.querySelector("main [type=search]"))?.focus();
  listenToPageKeys(
    new Map([
      ...tabs.map((tab, i) => /** @type {const} */ ([String(i + 1), () => tab.click()])),
      ["t", switchTheme],
      ["?", () => keys.showModal()],
      ["/", search],
    ]),
  );
  const bar = el(
    "header",
    "bar",
    el("span", "brand", logo(), "Kernelight"),
    el("nav", { class: "tabs", "aria-label": "Pages" }, tabs),
    el("span", "subject code", subject.filter(Boolean).join(" ")),
    button("Keys", () => keys.showModal()),
    button("◐", switchTheme, {
      class: "button",
      "aria-label": "Light or dark",
      title: "Light or dark",
    }),
  );
  return [bar, keys];
}

/**
 * A control that was drawn anew gets the focus back. Otherwise the next Tab goes into the view.
 * @param {HTMLElement} main
 * @param {View} view
 */
function present(main, { node, shown }) {
  const key = document.activeElement?.getAttribute("data-key");
  if (main.firstChild !== node) refill(main, node);
  shown?.();
  if (main.contains(document.activeElement)) return;
  const twin = key ? main.querySelector(`[data-key="${CSS.escape(key)}"]`) : null;
  (twin instanceof HTMLElement ? twin : main).focus({ preventScroll: true });
}

/** @param {ReportData} report */
function openReport(report) {
  document.title = `${report.name} · Kernelight`;
  const pages = PAGES.filter(({ name }) => name !== "ranks" || report.hasRanks);
  const tabs = pages.map(({ name, title }) => el("a", { href: address(name) }, title));
  const main = el("main", { tabindex: -1 });
  document.body.append(...frameView(report, tabs), main);
  // A tab leads back to where the reader last was on its page.
  const remember = () =>
    tabs.find((tab) => tab.ariaCurrent)?.setAttribute("href", currentAddress());
  addEventListener("click", remember, { capture: true });
  addEventListener("keydown", remember, { capture: true });

  let turns = 0;
  const draw = async (/** @type {number} */ scroll) => {
    const turn = ++turns;
    const name = currentPage();
    const page = pages.find((each) => each.name === name);
    tabs.forEach((tab, i) => (tab.ariaCurrent = pages[i] === page ? "page" : null));
    main.ariaBusy = "true";
    applyTheme();
    hideTip();
    const lack = `This report has no page “${name}”.`;
    const view = (await page?.view(report)) ?? { node: el("div", "page", warningsView([lack])) };
    if (turn !== turns) return;
    present(main, view);
    scrollTo(0, scroll);
    remember();
    main.ariaBusy = "false";
  };
  followAddress((scroll) => {
    draw(scroll).catch((/** @type {unknown} */ problem) => {
      refill(main, failureView(problem));
      reportError(problem);
    });
  });
}

applyTheme();
document.getElementById("unopened")?.remove();
try {
  openReport(/** @type {ReportData} */ (await partData("report")));
} catch (problem) {
  document.body.append(failureView(problem));
  reportError(problem);
}
