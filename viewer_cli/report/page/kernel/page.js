import { curvesView } from "../charts/occupancy.js";
import { commentsView } from "../comments.js";
import { at, card, el, factsView, refill, sentence } from "../dom.js";
import { address, kernelName, placeLink } from "../links.js";
import { partData } from "../parts.js";
import { findingsView } from "../summary/findings.js";
import { tableView } from "../table.js";
import { detailsView } from "./details.js";
import { KernelPicker } from "./picker.js";
import { rawView } from "./raw.js";
import { sourceView } from "./source.js";

const KERNEL_VIEWS = { details: "Details", source: "Source", raw: "Raw metrics" };

/**
 * @param {string} summary Such as "Bound by latency: compute is at 3%."
 * @returns {[string, string]}
 */
export function verdictParts(summary) {
  const [, title, reasons] = /^([^.:]+): (.*)$/.exec(summary) ?? [];
  return [title ?? "Verdict", sentence(reasons ?? summary)];
}

/**
 * @param {ReportData} report
 * @param {number} id
 */
export function hottestLineView(report, id) {
  const place = at(report.kernels.list, id).overview?.hottestLine;
  if (!place) return null;
  const code = el("span", "code", place.text?.trim());
  return el("p", "hottest", "Hottest line ", placeLink(report, id, place), code);
}

/**
 * @param {ReportData} report
 * @param {number} id
 */
function kernelHeading(report, id) {
  const { brief, full } = kernelName(report, id);
  const showOnTimeline = el(
    "a",
    { class: "button", href: address("timeline", { kernel: id }) },
    "Show on the timeline",
  );
  return el(
    "header",
    "kernel-heading",
    el(
      "div",
      "title",
      el("h1", "code", brief),
      full !== brief && el("details", "signature", el("summary", "code", full)),
    ),
    factsView(at(report.kernels.list, id).facts),
    showOnTimeline,
  );
}

/**
 * What is known of a kernel with counters or without.
 * @param {ReportData} report
 * @param {number} id
 */
function kernelCards(report, id) {
  const { timeChange, overview } = at(report.kernels.list, id);
  const ticks = overview
    ? ["Below, changes are between single profiled launches, and a tick marks the old value."]
    : [];
  const findings = report.diagnosis.findings.filter((finding) => finding.kernel === id);
  const sound = report.diagnosis.soundKernels.find((each) => each.kernel === id);
  return [
    sound && card("What to fix", el("p", "", sound.text)),
    findings.length > 0 && card("What to fix", findingsView(report, findings, false)),
    report.comparison &&
      card(
        `Against ${report.comparison.name}`,
        timeChange
          ? tableView(report, { ...timeChange, notes: [...timeChange.notes, ...ticks] })
          : el(
              "p",
              "empty",
              "The baseline has no match for this kernel. --match OLD=NEW names one.",
            ),
      ),
  ];
}

/**
 * @param {ReportData} report
 * @param {number} id
 */
async function unprofiledView(report, id) {
  const { occupancy: part, isGraph } = at(report.kernels.list, id);
  const { selector, comments } = kernelName(report, id);
  const occupancy = part === null ? null : /** @type {OccupancyData} */ (await partData(part));
  const command = `kernelight record ${isGraph ? "--cuda-graph-trace node" : `--set full -k ${selector}`} -- PROGRAM`;
  const lack = isGraph
    ? "This CUDA graph was traced whole. To see its kernels:"
    : "This kernel has no counters in this trace. To learn what limits it:";
  return [
    el("div", "verdict plain", el("p", "", lack), el("p", "code", command)),
    ...commentsView(comments),
    ...kernelCards(report, id),
    occupancy &&
      card(
        "Occupancy",
        el("p", "headline", occupancy.headline),
        curvesView(occupancy.curves),
        tableView(report, occupancy.limits),
      ),
  ];
}

/**
 * @param {KernelData} kernel
 * @param {{id: number, launch: number, view: string}} place
 */
function viewSwitch({ launches }, place) {
  const tab = (/** @type {[string, string]} */ [view, label]) =>
    el(
      "a",
      {
        href: address("kernel", { ...place, view }),
        "aria-current": view === place.view ? "page" : null,
      },
      label,
    );
  const picker = el(
    "select",
    { "aria-label": "Launch" },
    launches.map(({ label }) => el("option", "", label)),
  );
  picker.selectedIndex = place.launch;
  picker.addEventListener("change", () => {
    location.hash = address("kernel", { ...place, launch: picker.selectedIndex });
  });
  return el(
    "nav",
    { class: "tabs", "aria-label": "Views" },
    Object.entries(KERNEL_VIEWS).map(tab),
    launches.length > 1 && picker,
  );
}

/**
 * @param {ReportData} report
 * @param {number} id
 * @param {URLSearchParams} query
 */
async function profiledView(report, id, query) {
  const kernel = at(report.kernels.list, id);
  const index = indexIn(kernel.launches, query.get("launch"));
  const launch = /** @type {LaunchData} */ (await partData(at(kernel.launches, index).part));
  const view = Object.keys(KERNEL_VIEWS).find((each) => each === query.get("view")) ?? "details";
  const tabs = viewSwitch(kernel, { id, launch: index, view });
  if (view === "source") return [tabs, sourceView(launch.source, query)];
  if (view === "raw") return [tabs, rawView(report, launch.raw)];
  const { comments } = kernelName(report, id);
  const { before } = launch;
  const [title, reasons] = verdictParts(launch.summary);
  const verdict = el(
    "div",
    "verdict",
    el("strong", "", title),
    el("p", "", reasons),
    el("p", "faint", launch.cache),
    before &&
      el("p", "faint", `Baseline, launch ${before.launch} of ${before.kernel}: ${before.summary}`),
    index === 0 && hottestLineView(report, id),
  );
  return [
    tabs,
    verdict,
    ...commentsView(comments),
    ...kernelCards(report, id),
    detailsView(report, id, launch),
  ];
}

/**
 * The first, if an address names none of them.
 * @param {unknown[]} items
 * @param {string | null} text
 */
function indexIn(items, text) {
  return items[Number(text)] === undefined ? 0 : Number(text);
}

export class KernelPage {
  #main = el("div", "kernel");
  #query = new URLSearchParams();

  /** @param {ReportData} report */
  constructor(report) {
    this.report = report;
    this.picker = new KernelPicker(report);
    this.node =
      report.kernels.list.length > 0
        ? el("div", "kernel-page", this.picker.node, this.#main)
        : el(
            "div",
            "page",
            card(
              "Kernels",
              el("p", "empty", "No kernel ran in this trace, or passes its filters."),
            ),
          );
  }

  /** @param {URLSearchParams} asked Without a kernel, it is the one shown last. */
  async show(asked) {
    const { list } = this.report.kernels;
    if (list.length === 0) return;
    const query = (this.#query = asked.has("id") ? asked : this.#query);
    const profiled = Math.max(
      0,
      list.findIndex((kernel) => kernel.overview),
    );
    const id = query.has("id") ? indexIn(list, query.get("id")) : profiled;
    const hasCounters = at(list, id).launches.length > 0;
    const body = await (hasCounters
      ? profiledView(this.report, id, query)
      : unprofiledView(this.report, id));
    if (query !== this.#query) return; // Another was asked for meanwhile.
    const hadFocus = this.#main.contains(document.activeElement);
    this.node.classList.toggle("wide", hasCounters && query.get("view") === "source");
    refill(this.#main, kernelHeading(this.report, id), body);
    this.picker.mark(id);
    if (hadFocus)
      /** @type {HTMLElement | null} */ (this.#main.querySelector(".tabs [aria-current]"))?.focus();
  }
}
