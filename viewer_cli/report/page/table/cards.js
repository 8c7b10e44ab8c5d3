// Tables as the pages hold them. `key` tells each from the others of its page, in the address.
import { at, card, el, factsView, notesView } from "../dom.js";
import { amend } from "../state.js";
import { choices, searchBox } from "../widgets.js";
import { TableView } from "./view.js";

/**
 * @param {ReportData} report
 * @param {string} key
 * @param {TableData} table
 * @param {import("./view.js").TableOptions} options
 */
export function tableView(report, key, table, options = {}) {
  if (!table.isRecords) return new TableView(report, key, table, options).node;
  const recordView = (/** @type {TableRowData} */ row) =>
    factsView(
      table.columns.flatMap(({ title }, i) => (row.texts[i] ? [[title, row.texts[i]]] : [])),
      "record",
    );
  return el("div", "", table.rows.map(recordView), notesView(table.notes));
}

/**
 * A card that shows one of several tables, with one search box for all.
 * @param {ReportData} report
 * @param {string} key
 * @param {string} title
 * @param {TableData[]} tables
 * @param {number} [limit]
 */
export function tablesCard(report, key, title, tables, limit) {
  const { chosen, node } = choices(
    key,
    tables.map((table) => [table.name, table.title]),
    at(tables, 0).name,
  );
  const table = tables.find(({ name }) => name === chosen) ?? at(tables, 0);
  const searchKey = `${key}.find`;
  const view = new TableView(report, tables.length > 1 ? `${key}.${chosen}` : key, table, {
    limit,
    searchKey,
  });
  const search = searchBox(searchKey, "Search", () => {
    amend({ [`${view.key}.flip`]: null });
    view.draw();
  });
  return card([el("h2", "", title), node, search], view.node);
}

/**
 * A row for a table that the page puts together.
 * @param {(string | null)[]} texts
 * @param {(number | null)[]} values
 * @param {Partial<TableRowData>} more
 * @returns {TableRowData}
 */
export function tableRow(texts, values, more = {}) {
  return { texts, values, depth: 0, kernel: null, place: null, event: null, ...more };
}

/**
 * @param {TableData["columns"]} columns
 * @param {TableRowData[]} rows
 * @returns {TableData}
 */
export function tableOf(columns, rows, notes = /** @type {string[]} */ ([])) {
  return { name: "", title: "", columns, rows, notes, isRecords: false };
}
