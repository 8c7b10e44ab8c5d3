// The frame around the pages, and which of them an address shows.
import { at, button, el, factsView, refill, svg, warningsView } from "./dom.js";
import { KernelPage } from "./kernel/page.js";
import { address } from "./links.js";
import { partData } from "./parts.js";
import { sessionPage } from "./session.js";
import { summaryPage } from "./summary/page.js";
import { timelinePage } from "./timeline/page.js";
import { hideTip } from "./tooltip.js";

/** @typedef {{node: HTMLElement, show?: (query: URLSearchParams) => void | Promise<void>}} Page */

/** @type {{name: string, title: string, build: (report: ReportData) => Page | Promise<Page>}[]} */
const PAGES = [
  { name: "summary", title: "Summary", build: (report) => ({ node: summaryPage(report) }) },
  { name: "timeline", title: "Timeline", build: timelinePage },
  { name: "kernel", title: "Kernels", build: (report) => new KernelPage(report) },
  { name: "session", title: "Session", build: (report) => ({ node: sessionPage(report) }) },
];

/** @type {[string, string][]} */
const KEYS = [
  ["1 to 4", "Go to a page"],
  ["/", "Search"],
  ["T", "Light or dark"],
  ["W, S or +, −", "Zoom the timeline; or turn the wheel, or drag with Shift"],
  ["A, D or ←, →", "Pan; or drag"],
  ["↑, ↓", "Select an event in the row above or below"],
  [", and .", "Select the event before or after"],
  ["F", "Zoom to the selected event; or click it twice"],
  ["L", "Go from GPU work to its launch call, and back"],
  ["Enter", "Open the selected kernel"],
  ["0", "Show the whole timeline"],
  ["Esc", "Select nothing"],
];

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  dispatchEvent(new Event("themechange"));
}

function switchTheme() {
  setTheme(!document.documentElement.classList.contains("dark"));
}

function keysDialog() {
  const dialog = el(
    "dialog",
    { "aria-label": "Keys" },
    el("h2", "", "Keys"),
    factsView(KEYS, "record"),
  );
  dialog.append(button("Close", () => dialog.close()));
  return dialog;
}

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

/** @param {HTMLDialogElement} keys */
function listenToPageKeys(keys) {
  addEventListener("keydown", (event) => {
    const isTyping =
      event.target instanceof Element && event.target.matches("[type=search], select");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const page = PAGES[Number(event.key) - 1];
    if (page) location.hash = address(page.name);
    else if (event.key === "t") switchTheme();
    else if (event.key === "?") keys.showModal();
    else if (event.key === "/")
      /** @type {HTMLElement | null} */ (document.querySelector("main [type=search]"))?.focus();
    else return;
    event.preventDefault();
  });
}

/** @param {ReportData} report */
function openReport(report) {
  document.title = `${report.name} · Kernelight`;
  const links = PAGES.map(({ name, title }) => el("a", { href: address(name) }, title));
  const keys = keysDialog();
  const main = el("main");
  const subject = [
    report.name,
    report.filterFlags,
    report.comparison && `against ${report.comparison.name}`,
  ];
  const bar = el(
    "header",
    "bar",
    el("span", "brand", logo(), "Kernelight"),
    el("nav", { class: "tabs", "aria-label": "Pages" }, links),
    el("span", "subject code", subject.filter(Boolean).join(" ")),
    button("Keys", () => keys.showModal()),
    button("◐", switchTheme, {
      class: "button",
      "aria-label": "Light or dark",
      title: "Light or dark",
    }),
  );
  document.body.append(bar, main, keys);
  listenToPageKeys(keys);

  /** @type {Map<number, Page | Promise<Page>>} */
  const built = new Map();
  /** @type {Map<string, number>} */
  const scrolls = new Map();
  history.scrollRestoration = "manual";
  const follow = async () => {
    const { hash } = location;
    const [name, query] = hash.slice(1).split("?");
    const index = Math.max(
      0,
      PAGES.findIndex((page) => page.name === name),
    );
    links.forEach((link, i) => (link.ariaCurrent = i === index ? "page" : null));
    main.ariaBusy = "true";
    hideTip();
    const building = built.get(index) ?? at(PAGES, index).build(report);
    built.set(index, building);
    const page = await building;
    if (location.hash !== hash) return;
    if (main.firstChild !== page.node) refill(main, page.node);
    await page.show?.(new URLSearchParams(query));
    scrollTo(0, scrolls.get(hash) ?? 0);
    main.ariaBusy = "false";
  };
  const followOrFail = () => {
    follow().catch((/** @type {unknown} */ problem) => {
      refill(main, failureView(problem));
      reportError(problem);
    });
  };
  addEventListener("hashchange", ({ oldURL }) => {
    scrolls.set(new URL(oldURL).hash, scrollY);
    followOrFail();
  });
  followOrFail();
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
darkness.addEventListener("change", () => setTheme(darkness.matches));
setTheme(darkness.matches);
document.getElementById("unopened")?.remove();
try {
  openReport(/** @type {ReportData} */ (await partData("report")));
} catch (problem) {
  document.body.append(failureView(problem));
  reportError(problem);
}
