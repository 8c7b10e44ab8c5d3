import { el, prose } from "../dom.js";
import { address, kernelLink, placeLink } from "../links.js";

const FIRST_FINDINGS = 7;
const FIRST_ITEMS = 4;

/** @param {string} evidence A window that it names for the terminal opens on the timeline. */
function evidenceView(evidence) {
  const pieces = evidence.split(/--time ([\d.]+ms:[\d.]+ms)/);
  const link = (/** @type {string} */ time) =>
    el("a", { href: address("timeline", { time }) }, time.replace(":", " to "));
  return el(
    "span",
    "",
    pieces.map((piece, i) => (i % 2 === 1 ? link(piece) : piece)),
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
  const findingView = (/** @type {FindingData} */ finding, /** @type {number} */ index) =>
    el(
      "details",
      {
        class: "finding",
        open: index === 0 || (namesKernels && findings.length === 2) ? "" : null,
      },
      el(
        "summary",
        "",
        el("span", "rank", String(index + 1)),
        el(
          "span",
          "what",
          el("strong", "", finding.title),
          el(
            "span",
            "where",
            el("span", "code", finding.rule),
            namesKernels &&
              (finding.kernel === null ? finding.kernelName : kernelLink(report, finding.kernel)),
            finding.source && placeLink(report, finding.kernel, finding.source),
          ),
        ),
        el(
          "span",
          "saved",
          el(
            "small",
            "",
            finding.isHidden
              ? "later saves about "
              : `saves ${finding.saving.split(finding.saved)[0] ?? ""}`,
          ),
          finding.saved,
        ),
      ),
      el(
        "dl",
        "",
        field("Evidence", evidenceView(finding.evidence)),
        finding.source?.text ? field("Source", el("span", "code", finding.source.text)) : null,
        finding.related.flatMap((place) =>
          field(
            "See also",
            el(
              "span",
              "",
              placeLink(report, null, place),
              " ",
              el("span", "code", place.text ?? ""),
            ),
          ),
        ),
        field("Fix", el("span", "", prose(finding.advice))),
        field("Saves", finding.saving),
        finding.model && field("Model", el("span", "faint", finding.model)),
      ),
    );
  return shortList(findings.map(findingView), namesKernels ? FIRST_FINDINGS : FIRST_ITEMS);
}

/** @param {ReportData} report */
export function soundKernelsView(report) {
  const rows = report.diagnosis.soundKernels.flatMap(({ kernel, text }) =>
    kernel === null ? [] : [el("p", "sound", kernelLink(report, kernel), el("span", "", text))],
  );
  return rows.length > 0 && [el("h3", "", "Kernels without findings"), ...shortList(rows)];
}

/** @param {HTMLElement[]} items */
function shortList(items, first = FIRST_ITEMS) {
  if (items.length <= first + 1) return items;
  const rest = items.slice(first);
  return [
    ...items.slice(0, first),
    el("details", "rest", el("summary", "", `${rest.length} more`), rest),
  ];
}
