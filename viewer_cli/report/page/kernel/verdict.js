// What is said of a profiled kernel in brief, here and on the timeline.
import { at, el, sentence } from "../dom.js";
import { placeLink } from "../links.js";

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
  return el("p", "hottest", "Hottest line ", placeLink(report, place, { kernel: id }), code);
}
