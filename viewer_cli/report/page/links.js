// Every link to a place in the report is made here.
import { at, el } from "./dom.js";
import { fileName, spanText } from "./format.js";
import { address } from "./state.js";

/**
 * @param {ReportData} report
 * @param {number} id
 */
export function kernelName(report, id) {
  return at(report.kernels.names, at(report.kernels.list, id).name);
}

/**
 * @param {number} id
 * @param {import("./state.js").Values} more
 */
export function kernelAddress(id, more = {}) {
  return address("kernel", { id, ...more });
}

/**
 * @param {ReportData} report
 * @param {number} id
 */
export function kernelLink(report, id, text = kernelName(report, id).brief) {
  return el(
    "a",
    { class: "code", href: kernelAddress(id), title: kernelName(report, id).full },
    text,
  );
}

/**
 * To a line of a kernel's own source, or else of the code that submits work. It is plain text if the
 * report has neither.
 * @param {ReportData} report
 * @param {{file: string, line: number}} place
 * @param {{kernel?: number | null, instruction?: number | null, text?: string}} options
 */
export function placeLink(
  report,
  { file, line },
  { kernel = null, instruction = null, text } = {},
) {
  const label = text ?? `${fileName(file)}:${line}`;
  const href =
    kernel !== null && at(report.kernels.list, kernel).overview?.hottestLine
      ? kernelAddress(kernel, {
          view: "source",
          file,
          line,
          instruction: instruction?.toString(16),
        })
      : report.codeLines.some((each) => each.file === file && each.lines.includes(line))
        ? address("code", { file, line })
        : null;
  return el(href ? "a" : "span", { class: "code place", href, title: `${file}:${line}` }, label);
}

/**
 * @param {ReportData} report
 * @param {FindingData} finding
 */
export function findingPlaceLink(report, { source, kernel, instruction }) {
  return source && placeLink(report, source, instruction === null ? {} : { kernel, instruction });
}

/**
 * The timeline, with this moment marked and in view.
 * @param {MomentData} moment
 * @param {import("./state.js").Values} more
 */
export function momentAddress({ process, start, end }, more = {}) {
  return address("timeline", { ...more, on: process, mark: spanText(start, end) });
}

/**
 * @param {ReportData} report
 * @param {FindingData} finding
 */
export function findingAddress(report, finding) {
  const number = report.diagnosis.findings.indexOf(finding) + 1;
  return finding.moment && momentAddress(finding.moment, { finding: number });
}

/**
 * For a link that keeps the other keys of the Code page.
 * @param {number} id
 * @param {"frame" | "module"} tree
 */
export function frameAddress(id, tree = "frame") {
  return address("code", { frame: "", module: "", file: "", line: "", [tree]: id });
}

/** @param {StepData} step */
export function stepAddress(step) {
  return address("timeline", { step: step.number });
}

/** @param {string} name The timeline goes to an event of this name. */
export function eventAddress(name) {
  return address("timeline", { find: name });
}

/**
 * The launches of a kernel on the timeline; null if it has nothing there.
 * @param {ReportData} report
 * @param {number} id
 */
export function launchesAddress(report, id) {
  const { totalNs, moment } = at(report.kernels.list, id);
  if (totalNs !== null) return address("timeline", { kernel: id });
  return moment && momentAddress(moment);
}
