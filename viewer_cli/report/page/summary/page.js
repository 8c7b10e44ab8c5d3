import { programRoofline } from "../charts/roofline.js";
import { commentsView } from "../comments.js";
import { at, card, el, notesView, prose, warningsView } from "../dom.js";
import { countOf, countText } from "../format.js";
import { tablesCard } from "../table/cards.js";
import { breakdownCard } from "./breakdown.js";
import { findingsView, soundKernelsView } from "./findings.js";
import { stepsCard } from "./steps.js";

/**
 * @param {string} label
 * @param {string | null | undefined} figure
 * @param {string} caption
 */
function tile(label, figure, caption) {
  return (
    figure &&
    el("div", "", el("dt", "", label), el("dd", "", figure), el("dd", "caption", prose(caption)))
  );
}

/** @param {ReportData} report */
function tilesView({ diagnosis: { breakdown, wallNote }, kernels, steps, limits }) {
  const own = kernels.names.filter(({ shapes }) => !at(kernels.list, at(shapes, 0)).isGroup);
  const shapes = own.reduce((sum, name) => sum + name.shapes.length, 0);
  const unit = steps && /token/i.test(steps.loop) ? "token" : "step";
  return el(
    "dl",
    "tiles",
    steps
      ? tile(
          `A ${unit}`,
          steps.median,
          `The median of ${countOf(steps.steady, `steady ${unit}`)}, as traced`,
        )
      : tile("Working time", breakdown?.working, "Without what happens once a run"),
    limits
      ? tile("At the hardware's limits", limits.time, limits.caption)
      : tile("At the hardware's limits", own.length > 0 ? "–" : null, "Needs `record --set basic`"),
    tile("GPU busy", breakdown?.busy, "Of the working time, without tracing"),
    tile(
      "Wall time",
      breakdown?.wall,
      wallNote ? "Not all of the run; see below" : "All of the run",
    ),
    tile(
      "Kernels",
      own.length > 0 ? countText(own.length) : null,
      `In ${countOf(shapes, "launch shape")}`,
    ),
  );
}

/**
 * @param {ReportData} report
 * @param {ComparisonData} comparison
 */
function comparisonCard(report, { name, headline, warnings, tables }) {
  const title = `Against ${name}`;
  const node = tables.length > 0 ? tablesCard(report, "against", title, tables, 6) : card(title);
  node.firstElementChild?.after(el("p", "headline", headline), ...warningsView(warnings));
  return node;
}

/**
 * @param {ReportData} report
 * @param {LimitsData} limits
 */
function limitsCard(report, { sentence, tables }) {
  const node = tablesCard(report, "limits", "Against the hardware's limits", tables, 6);
  node.firstElementChild?.after(el("p", "headline", sentence));
  return node;
}

/** @param {ReportData} report */
export function summaryPage(report) {
  const { diagnosis, statistics, heading, steps, limits } = report;
  const isOfKernels = (/** @type {TableData} */ table) =>
    table.name === "cuda_gpu_kern_sum" || table.name === "kernels";
  const others = statistics.filter((table) => !isOfKernels(table) && table.rows.length > 0);
  const findings = card(
    "What to fix first",
    diagnosis.findings.length > 0
      ? findingsView(report, diagnosis.findings)
      : el("p", "empty", diagnosis.noFindings),
    soundKernelsView(report),
  );
  const title = heading.commandLine || report.name;
  const node = el(
    "div",
    "page",
    el(
      "header",
      "lead",
      el("h1", { class: "code", title }, title),
      el("p", "", heading.facts.join(" · ")),
    ),
    tilesView(report),
    warningsView(report.warnings),
    commentsView(report.comments),
    report.comparison && comparisonCard(report, report.comparison),
    diagnosis.breakdown
      ? el(
          "div",
          "pair",
          findings,
          el(
            "div",
            "column",
            steps && stepsCard(steps),
            breakdownCard(diagnosis, diagnosis.breakdown, steps),
          ),
        )
      : [
          diagnosis.findings.length > 0 && findings,
          card("Nothing to diagnose", notesView(diagnosis.notes)),
        ],
    limits && limitsCard(report, limits),
    tablesCard(report, "kernels", "Kernels", statistics.filter(isOfKernels)),
    report.kernels.list.length > 0 && programRoofline(report),
    others.length > 0 &&
      tablesCard(report, "more", others.length > 1 ? "More" : at(others, 0).title, others),
  );
  return { node };
}
