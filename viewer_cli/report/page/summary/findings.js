import { el, prose } from "../dom.js";
import { findingAddress, findingPlaceLink, kernelLink, placeLink } from "../links.js";
import { disclosure, shortList } from "../widgets.js";

const FIRST_FINDINGS = 7;
const FIRST_ITEMS = 4;

/**
 * A window that it names for the terminal is that of its moment.
 * @param {ReportData} report
 * @param {FindingData} finding
 */
function evidenceView(report, finding) {
  const pieces = finding.evidence.split(/--time ([\d.]+ms:[\d.]+ms)/);
  const link = (/** @type {string} */ time) =>
    el("a", { href: findingAddress(report, finding) }, time.replace(":", " to "));
  return el(
    "span",
    "",
    pieces.flatMap((piece, i) => (i % 2 === 1 ? link(piece) : prose(piece))),
  );
}

/**
 * @param {ReportData} report
 * @param {FindingData} finding
 * @param {boolean} namesKernel
 */
function findingHeading(report, finding, namesKernel) {
  const href = findingAddress(report, finding);
  const lead = finding.isHidden
    ? "later saves about "
    : `saves ${finding.saving.split(finding.saved)[0] ?? ""}`;
  return el(
    "span",
    "heading",
    el("span", "rank", String(report.diagnosis.findings.indexOf(finding) + 1)),
    el(
      "span",
      "what",
      el("strong", "", finding.title),
      finding.source &&
        el(
          "span",
          "line",
          findingPlaceLink(report, finding),
          el("span", "code", finding.source.text),
        ),
      el(
        "span",
        "where",
        href && el("a", { class: "moment", href }, "Show on the timeline"),
        namesKernel &&
          (finding.kernel === null ? finding.kernelName : kernelLink(report, finding.kernel)),
        el("span", "code", finding.rule),
      ),
    ),
    finding.saving.includes(finding.saved) &&
      el("span", "saved", el("small", "", lead), finding.saved),
  );
}

/**
 * The first is open, and the others open on request.
 * @param {ReportData} report
 * @param {FindingData[]} findings
 */
export function findingsView(report, findings, namesKernels = true) {
  const field = (/** @type {string} */ label, /** @type {Node | string} */ value) => [
    el("dt", "", label),
    el("dd", "", value),
  ];
  const related = (/** @type {PlaceData} */ place) =>
    field(
      "See also",
      el("span", "", placeLink(report, place), " ", el("span", "code", place.text)),
    );
  const findingView = (/** @type {FindingData} */ finding, /** @type {number} */ index) => {
    const body = el(
      "dl",
      "",
      field("Evidence", evidenceView(report, finding)),
      finding.related.flatMap(related),
      field("Fix", el("span", "", prose(finding.advice))),
      field("Saves", finding.saving),
      finding.model && field("Model", el("span", "faint", finding.model)),
    );
    const isOpen = index === 0 || (namesKernels && findings.length === 2);
    return disclosure(
      `finding ${index + 1}`,
      "finding",
      [findingHeading(report, finding, namesKernels), body],
      isOpen,
    );
  };
  return shortList(
    "findings",
    findings.map(findingView),
    namesKernels ? FIRST_FINDINGS : FIRST_ITEMS,
  );
}

/** @param {ReportData} report */
export function soundKernelsView(report) {
  const rows = report.diagnosis.soundKernels.flatMap(({ kernel, text }) =>
    kernel === null ? [] : [el("p", "sound", kernelLink(report, kernel), el("span", "", text))],
  );
  return (
    rows.length > 0 && [
      el("h3", "", "Kernels without findings"),
      ...shortList("sound", rows, FIRST_ITEMS),
    ]
  );
}

/**
 * For another page, beside the place that it is about.
 * @param {ReportData} report
 * @param {FindingData} finding
 * @param {import("../dom.js").Child} link To its other place.
 */
export function findingNote(report, finding, link) {
  const number = report.diagnosis.findings.indexOf(finding) + 1;
  return el(
    "aside",
    "finding-note",
    el("strong", "", `Finding ${number}: ${finding.title}`),
    el("p", "", link),
    disclosure(`note ${number}`, "rest", [
      "Evidence and fix",
      el("p", "", prose(finding.evidence.replace(/ \(--time [^)]*\)/, ""))),
      el("p", "", prose(finding.advice)),
    ]),
  );
}
