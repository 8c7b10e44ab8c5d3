import { card, el, notesView, warningsView } from "./dom.js";
import { partData } from "./parts.js";
import { tablesCard, tableView } from "./table/cards.js";

const MOST_RECORDS = 8;
const MOST_ROWS_WITHOUT_SEARCH = 20;

/** @param {ReportData} report */
export async function sessionPage(report) {
  const tables = /** @type {TableData[]} */ (await partData("session"));
  const isJob = (tables[0]?.rows.length ?? 0) > MOST_RECORDS;
  const cards = tables.map((table, i) =>
    (table.isRecords ? isJob && i === 0 : table.rows.length > MOST_ROWS_WITHOUT_SEARCH)
      ? tablesCard(report, table.name, table.title, [table], 6)
      : card(table.title, tableView(report, table.name, table)),
  );
  const node = el(
    "div",
    "page",
    el("h1", "", "Session"),
    warningsView(report.warnings),
    isJob
      ? cards
      : el(
          "div",
          "pair uneven",
          el("div", "column", cards.slice(0, 1)),
          el("div", "column", cards.slice(1)),
        ),
    notesView([...report.omissions, `This report was written by ${report.producer}.`]),
  );
  return { node };
}
