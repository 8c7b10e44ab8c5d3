import { curvesView } from "../charts/occupancy.js";
import { commentsView } from "../comments.js";
import { at, card, el, prose, warningsView } from "../dom.js";
import { countOf, durationText } from "../format.js";
import { kernelAddress, kernelName, placeLink } from "../links.js";
import { partData } from "../parts.js";
import { amend, change, numberValue, value } from "../state.js";
import { findingsView } from "../summary/findings.js";
import { tableView } from "../table/cards.js";
import { detailsView } from "./details.js";
import { kernelHeading } from "./heading.js";
import { firstShape, kernelPicker } from "./picker.js";
import { rawView } from "./raw.js";
import { sourceView } from "./source.js";
import { hottestLineView, verdictParts } from "./verdict.js";

/** @typedef {{nodes: import("../dom.js").Child[], shown?: () => void, isWide?: boolean}} Body */

const KERNEL_VIEWS = { details: "Details", source: "Source", raw: "Raw metrics" };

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
  const { lines, shapes } = kernelName(report, id);
  const lineView = (/** @type {KernelNameData["lines"][number]} */ line) =>
    el(
      "p",
      "",
      placeLink(report, line),
      el(
        "span",
        "faint",
        ` ${countOf(line.launches, "launch", "launches")}, ${durationText(line.ns)}`,
      ),
    );
  return [
    sound && card("What to fix", el("p", "", sound.text)),
    findings.length > 0 && card("What to fix", findingsView(report, findings, false)),
    report.comparison &&
      card(
        `Against ${report.comparison.name}`,
        timeChange
          ? tableView(report, "against", { ...timeChange, notes: [...timeChange.notes, ...ticks] })
          : el(
              "p",
              "empty",
              "The baseline has no match for this kernel. --match OLD=NEW names one.",
            ),
      ),
    lines.length > 0 &&
      card(
        shapes.length > 1 ? "Launched from, in all shapes" : "Launched from",
        lines.map(lineView),
      ),
  ];
}

/**
 * @param {ReportData} report
 * @param {number} id
 * @returns {Promise<Body>}
 */
async function unprofiledView(report, id) {
  const { occupancy: part, whyNoOccupancy, adviceIfLeftOut } = at(report.kernels.list, id);
  const { advice, comments } = kernelName(report, id);
  const occupancy = part === null ? null : /** @type {OccupancyData} */ (await partData(part));
  const steps = (adviceIfLeftOut ?? advice).flatMap(([text, command]) => [
    el("p", "", prose(text)),
    el("p", "code command", command),
  ]);
  const nodes = [
    el("div", "verdict plain", steps),
    ...commentsView(comments),
    ...kernelCards(report, id),
    occupancy
      ? card(
          "Occupancy",
          el("p", "headline", occupancy.headline),
          curvesView(occupancy.curves),
          tableView(report, "limits", occupancy.limits),
        )
      : whyNoOccupancy && card("Occupancy", el("p", "empty", prose(whyNoOccupancy))),
  ];
  return { nodes };
}

/**
 * @param {KernelData} kernel
 * @param {{id: number, launch: number, view: string}} place
 */
function viewSwitch({ launches }, place) {
  const tab = (/** @type {[string, string]} */ [view, label]) => {
    const current = view === place.view ? "page" : null;
    const href = kernelAddress(place.id, { view });
    return el("a", { href, "aria-current": current, "data-keeps": "*", "data-key": view }, label);
  };
  const picker = el(
    "select",
    { "aria-label": "Launch", "data-key": "launch" },
    launches.map(({ label }) => el("option", "", label)),
  );
  picker.selectedIndex = place.launch;
  picker.addEventListener("change", () => change({ launch: picker.selectedIndex }));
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
 * @returns {Promise<Body>}
 */
async function profiledView(report, id) {
  const kernel = at(report.kernels.list, id);
  const isKnown =
    value("launch") === null || kernel.launches[numberValue("launch") ?? -1] !== undefined;
  const index = isKnown ? (numberValue("launch") ?? 0) : 0;
  const launch = /** @type {LaunchData} */ (await partData(at(kernel.launches, index).part));
  const view = Object.keys(KERNEL_VIEWS).find((each) => each === value("view")) ?? "details";
  const top = [
    ...warningsView([
      isKnown
        ? ""
        : `This kernel has no launch “${value("launch") ?? ""}” here, so its first is shown.`,
    ]),
    viewSwitch(kernel, { id, launch: index, view }),
  ];
  if (view === "raw") return { nodes: [...top, rawView(report, launch.raw)] };
  if (view === "source") {
    const { node, shown } = sourceView(launch.source);
    return { nodes: [...top, node], shown, isWide: true };
  }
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
  const comments = commentsView(kernelName(report, id).comments);
  return {
    nodes: [
      ...top,
      verdict,
      ...comments,
      ...kernelCards(report, id),
      detailsView(report, id, launch),
    ],
  };
}

/** @param {ReportData} report */
export async function kernelPage(report) {
  const { list } = report.kernels;
  if (list.length === 0) {
    return {
      node: el(
        "div",
        "page",
        card("Kernels", el("p", "empty", "No kernel ran in this trace, or passes its filters.")),
      ),
    };
  }
  const id =
    value("id") === null ? firstShape(report, [...list.keys()]) : (numberValue("id") ?? -1);
  const kernel = list[id];
  /** @type {Body} */
  const body = kernel
    ? await (kernel.launches.length > 0 ? profiledView : unprofiledView)(report, id)
    : {
        nodes: warningsView([
          `This report has no kernel “${value("id") ?? ""}”. Choose one from the list.`,
        ]),
      };
  const picker = kernelPicker(report, kernel?.name ?? null);
  // The kernel comes before the list for Tab, though the list stands to its left.
  const node = el(
    "div",
    body.isWide ? "kernel-page wide" : "kernel-page",
    el("div", "kernel", kernel && kernelHeading(report, id), body.nodes),
    picker.node,
  );
  const shown = () => {
    if (value("id") === null) amend({ id });
    picker.shown();
    body.shown?.();
  };
  return { node, shown };
}
