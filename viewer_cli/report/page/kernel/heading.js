// Which kernel a page is of, and which of its launch shapes.
import { at, el, factsView } from "../dom.js";
import { countOf, countText, durationText } from "../format.js";
import { kernelAddress, kernelName, launchesAddress } from "../links.js";
import { go } from "../state.js";
import { disclosure } from "../widgets.js";
import { KEPT_AMONG_KERNELS } from "./picker.js";

const MOST_SHAPES_LISTED = 300;

/**
 * @param {ReportData} report
 * @param {number} id
 */
function shapesView(report, id) {
  const { shapes, launches, totalNs } = kernelName(report, id);
  if (shapes.length === 1) return null;
  const option = (/** @type {number} */ each, /** @type {number} */ i) => {
    if (i >= MOST_SHAPES_LISTED && each !== id) return null;
    const { facts, overview } = at(report.kernels.list, each);
    const words = facts
      .filter(([label]) => ["Total", "Grid", "Block"].includes(label))
      .map(([label, text]) => `${label.toLowerCase()} ${text}`);
    const label = `${i + 1}: ${words.join(", ")}${overview ? ", with counters" : ""}`;
    return el("option", { value: each, selected: each === id ? "" : null }, label);
  };
  const picker = el(
    "select",
    { "aria-label": "Launch shape", "data-key": "shape" },
    shapes.map(option),
  );
  picker.addEventListener("change", () =>
    go(kernelAddress(Number(picker.value)), KEPT_AMONG_KERNELS),
  );
  return el(
    "p",
    "shapes",
    el(
      "span",
      "",
      el(
        "strong",
        "",
        `Shape ${countText(shapes.indexOf(id) + 1)} of ${countText(shapes.length)}.`,
      ),
      ` All shapes together: ${countOf(launches, "launch", "launches")}, ${durationText(totalNs)}.`,
    ),
    picker,
  );
}

/**
 * @param {ReportData} report
 * @param {number} id
 */
export function kernelHeading(report, id) {
  const { brief, full } = kernelName(report, id);
  const href = launchesAddress(report, id);
  return el(
    "header",
    "kernel-heading",
    el("h1", "code", brief),
    href
      ? el("a", { class: "button", href }, "Show on the timeline")
      : el("span", "faint", "It has no place on the timeline."),
    full !== brief && disclosure("signature", "signature code", [full]),
    shapesView(report, id),
    factsView(at(report.kernels.list, id).facts),
  );
}
