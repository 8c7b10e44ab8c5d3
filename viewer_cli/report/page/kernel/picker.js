// The list of kernels beside the kernel page. A row is a kernel in all its shapes, as in the Summary.
import { at, el, meter, notesView, refill } from "../dom.js";
import { countOf, countText, durationText } from "../format.js";
import { eventAddress, kernelAddress } from "../links.js";
import { finder } from "../search.js";
import { value } from "../state.js";
import { searchBox } from "../widgets.js";

const MOST_LISTED = 300;

// What the reader has set up, and wants for the next kernel too.
export const KEPT_AMONG_KERNELS = "find view raw tally file line open";

let scrolled = 0; // So that the list stays still under a click.

/**
 * The costliest with counters, or else the costliest.
 * @param {ReportData} report
 * @param {number[]} shapes
 */
export function firstShape({ kernels }, shapes) {
  return shapes.find((id) => at(kernels.list, id).overview) ?? at(shapes, 0);
}

/**
 * @param {ReportData} report
 * @param {KernelNameData} name
 * @param {boolean} isCurrent
 */
function entryView(report, { brief, full, shapes, totalNs, launches }, isCurrent) {
  const id = firstShape(report, shapes);
  const { overview } = at(report.kernels.list, id);
  const largest = report.kernels.names[0]?.totalNs ?? 0;
  const attributes = {
    href: kernelAddress(id),
    title: full,
    "aria-current": isCurrent ? "page" : null,
    "data-keeps": KEPT_AMONG_KERNELS,
    tabindex: -1,
  };
  return el(
    "a",
    attributes,
    el("span", "code", brief),
    el(
      "small",
      "",
      totalNs > 0 && el("b", "", durationText(totalNs)),
      el(
        "span",
        "",
        shapes.length > 1
          ? countOf(shapes.length, "shape")
          : launches > 0 && countOf(launches, "launch", "launches"),
      ),
      overview && el("span", "tag", overview.verdict ?? "counters"),
    ),
    meter(largest > 0 ? totalNs / largest : 0),
  );
}

/**
 * @param {ReportData} report
 * @param {number | null} current A name.
 */
function entriesView(report, current) {
  const finds = finder(report, value("find"));
  const found = [...report.kernels.names.entries()].filter(
    ([, { shapes }]) => finds?.([], at(shapes, 0)) ?? true,
  );
  const shown = found.filter(([i], place) => place < MOST_LISTED || i === current);
  const copies = report.statistics
    .filter(({ name }) => name === "cuda_gpu_mem_time_sum")
    .flatMap(({ rows }) =>
      rows.flatMap(({ event }) => (event !== null && finds?.([event]) ? [event] : [])),
    );
  const copyView = (/** @type {string} */ name) =>
    el(
      "a",
      { href: eventAddress(name), tabindex: -1 },
      el("span", "code", name),
      el("small", "", "No kernel; on the timeline"),
    );
  const left = found.length - shown.length;
  return [
    ...shown.map(([i, name]) => entryView(report, name, i === current)),
    ...copies.map(copyView),
    ...notesView([
      found.length === 0
        ? "No kernel matches."
        : left > 0
          ? `Search finds the other ${countText(left)}.`
          : "",
    ]),
  ];
}

/**
 * The list is one stop for Tab, and the arrows move in it.
 * @param {ReportData} report
 * @param {number | null} current A name.
 */
export function kernelPicker(report, current) {
  const list = el("div", "list");
  const stop = () =>
    /** @type {HTMLElement | null} */ (
      list.querySelector("[aria-current]") ?? list.querySelector("a")
    );
  const draw = () => {
    refill(list, entriesView(report, current));
    stop()?.setAttribute("tabindex", "0");
    stop()?.setAttribute("data-key", "picker");
  };
  list.addEventListener("keydown", (event) => {
    const next =
      event.key === "ArrowDown"
        ? document.activeElement?.nextElementSibling
        : event.key === "ArrowUp"
          ? document.activeElement?.previousElementSibling
          : null;
    if (!(next instanceof HTMLAnchorElement)) return;
    event.preventDefault();
    next.focus();
  });
  list.addEventListener("scroll", () => (scrolled = list.scrollTop));
  draw();
  const shown = () => {
    const { offsetTop: top = 0, offsetHeight: height = 0 } = stop() ?? {};
    list.scrollTop = Math.min(Math.max(scrolled, top + height - list.clientHeight), top);
  };
  const node = el(
    "nav",
    { class: "picker", "aria-label": "Kernels" },
    searchBox("find", "Search kernels", draw),
    list,
  );
  return { node, shown };
}
