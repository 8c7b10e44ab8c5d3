// Every view has an address, #PAGE?NAME=VALUE, so the browser's history and bookmarks work.
import { at, el } from "./dom.js";
import { fileName } from "./format.js";

/**
 * @param {string} page
 * @param {Record<string, string | number>} values
 */
export function address(page, values = {}) {
  const query = new URLSearchParams(Object.entries(values).map(([k, v]) => [k, String(v)]));
  return `#${page}?${query.toString()}`.replace(/\?$/, "");
}

/**
 * @param {ReportData} report
 * @param {number} id
 */
export function kernelName(report, id) {
  return at(report.kernels.names, at(report.kernels.list, id).name);
}

/**
 * @param {ReportData} report
 * @param {number} id
 */
export function kernelLink(report, id, text = kernelName(report, id).brief) {
  const title = kernelName(report, id).full;
  return el("a", { class: "code", href: address("kernel", { id }), title }, text);
}

/**
 * A link, if the kernel has its lines in the report.
 * @param {ReportData} report
 * @param {number | null} id
 * @param {PlaceData} place
 */
export function placeLink(report, id, { file, line }) {
  const text = `${fileName(file)}:${line}`;
  if (id === null || !at(report.kernels.list, id).overview?.hottestLine) {
    return el("span", { class: "code", title: file }, text);
  }
  const href = address("kernel", { id, view: "source", file, line });
  return el("a", { class: "code place", href, title: file }, text);
}
