// The figures, the findings and the kernels of the chosen frame, module or line.
import { el, factsView, meter, notesView } from "../dom.js";
import { changeText, countOf, countText, durationText } from "../format.js";
import { eventAddress, findingAddress, kernelLink } from "../links.js";
import { findingNote } from "../summary/findings.js";

const MEAN_OF_RANKS = "A step is the mean over all ranks. `report --rank N` shows one.";

/**
 * @typedef {object} Subject
 * @property {string} label
 * @property {PlaceData | null} place
 * @property {CodeCostsData | null} costs
 * @property {TimesData | null} [before]
 * @property {string} [note]
 */

/**
 * @param {ReportData} report
 * @param {CodeCostsData} costs
 * @param {import("./measure.js").Measure} measure
 */
function kernelsView(report, { work, kinds, times }, measure) {
  const shown = work
    .filter((each) => measure.gpu(each.times) > 0)
    .sort((a, b) => measure.gpu(b.times) - measure.gpu(a.times));
  const line = (/** @type {(typeof work)[number]} */ { what, launches, times: own }) =>
    el(
      "div",
      { class: "total", title: `${countOf(launches, "launch", "launches")} in the whole run` },
      typeof what === "number"
        ? kernelLink(report, what)
        : el("a", { class: "code", href: eventAddress(what) }, what),
      meter(measure.gpu(own) / measure.gpu(times)),
      el("b", "", durationText(measure.gpu(own))),
    );
  const more =
    kinds > work.length ? `${countText(kinds - work.length)} smaller ones are left out.` : "";
  return (
    shown.length > 0 &&
    el(
      "section",
      "kernels-of-line",
      el("h3", "", "Kernels and copies"),
      shown.map(line),
      notesView([more]),
    )
  );
}

/**
 * @param {ReportData} report
 * @param {Subject} subject
 * @param {import("./measure.js").Measure | null} measure
 */
export function subjectView(report, { label, place, costs, before, note = "" }, measure) {
  const isHere = (/** @type {PlaceData | null} */ line) =>
    line !== null && line.file === place?.file && line.line === place.line;
  const findings = report.diagnosis.findings.filter(({ source, related }) =>
    [source, ...related].some(isHere),
  );
  const notes = findings.map((finding) => {
    const href = findingAddress(report, finding);
    return findingNote(report, finding, href && el("a", { href }, "Show on the timeline"));
  });
  const heading = el("h2", { class: "code", title: label }, label);
  if (!costs || !measure) {
    return [
      heading,
      ...notes,
      el("p", "empty", "No GPU work or idle time is put down to this line."),
    ];
  }
  const [forward, backward, idle] = measure.all(costs.times);
  /** @type {[string, string | false][]} */
  const facts = [
    [`GPU ${measure.unit}`, durationText(forward + backward)],
    ["Forward", backward > 0 && durationText(forward)],
    ["Backward", backward > 0 && durationText(backward)],
    ["Idle", idle > 0 && durationText(idle)],
    ["Change", before ? changeText(measure.of(costs.times) - measure.of(before)) : false],
  ];
  return [
    heading,
    factsView(facts.filter(([, text]) => text)),
    ...notesView([note, report.hasRanks && measure.per === "step" ? MEAN_OF_RANKS : ""]),
    ...notes,
    kernelsView(report, costs, measure),
  ];
}
