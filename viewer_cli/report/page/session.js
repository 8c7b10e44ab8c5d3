import { card, el, notesView, warningsView } from "./dom.js";
import { tablesCard, tableView } from "./table.js";

/** @param {ReportData} report */
export function sessionPage(report) {
  const cards = report.session.map((table) =>
    table.rows.length > 20 && !table.isRecords
      ? tablesCard(report, table.title, [table], 6)
      : card(table.title, tableView(report, table)),
  );
  return el(
    "div",
    "page",
    el("h1", "", "Session"),
    warningsView(report.warnings),
    el(
      "div",
      "pair uneven",
      el("div", "column", cards.slice(0, 1)),
      el("div", "column", cards.slice(1)),
    ),
    notesView([...report.omissions, `This report was written by ${report.producer}.`]),
  );
}
