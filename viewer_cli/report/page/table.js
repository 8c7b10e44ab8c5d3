// An analysis's table, to sort and search.
import { at, button, card, choices, el, factsView, meter } from "./dom.js";
import { notesView, refill, searchBox } from "./dom.js";
import { countText } from "./format.js";
import { kernelLink, kernelName, placeLink } from "./links.js";

const FIRST_ROWS = 12;
const MORE_ROWS = 500;

class TableView {
  /** @type {{column: number, sign: number} | null} */
  #order = null;
  #query = "";
  #limit;
  #columns;
  node = el("div", "table");

  /**
   * @param {ReportData} report
   * @param {TableData} table
   * @param {number | null} owner The kernel whose source lines the rows may name.
   */
  constructor(report, table, owner, limit = FIRST_ROWS) {
    this.owner = owner;
    this.report = report;
    this.table = table;
    this.#limit = limit;
    // The terminal puts names last, where they can be cut.
    const name = table.columns.findIndex(({ role }) => role === "kernel" || role === "name");
    const rest = [...table.columns.keys()].filter((i) => i !== name);
    this.#columns =
      name >= 0 && table.name !== "devices" ? [name, ...rest] : [...table.columns.keys()];
    this.#draw();
  }

  /** @param {string} query */
  search(query) {
    this.#query = query;
    this.#draw();
  }

  #rows() {
    const rows = this.table.rows.filter((row) => {
      const full = row.kernel === null ? "" : kernelName(this.report, row.kernel).full;
      return !this.#query || [...row.texts, full].join("\n").toLowerCase().includes(this.#query);
    });
    if (!this.#order) return rows;
    const { column, sign } = this.#order;
    return rows.sort((a, b) => {
      const [x, y] = [a.texts[column] ?? null, b.texts[column] ?? null];
      if (x === null || y === null) return Number(x === null) - Number(y === null);
      const [u, v] = [a.values[column] ?? null, b.values[column] ?? null];
      return sign * (u !== null && v !== null ? u - v : x.trim().localeCompare(y.trim()));
    });
  }

  /** @param {number} column */
  #heading(column) {
    const { title, role } = at(this.table.columns, column);
    const isText = role !== "number" && role !== "percent";
    const side = role === "code" ? "text" : role;
    // Finished text such as "4.1 ms" has no order.
    const hasOrder = isText || this.table.rows.some((row) => row.values[column] !== null);
    if (!hasOrder || this.table.rows.length < 2 || !title.trim()) return el("th", side, title);
    const sign = this.#order?.column === column ? this.#order.sign : 0;
    const sort = () => {
      this.#order = { column, sign: sign ? -sign : isText ? 1 : -1 };
      this.#draw();
      /** @type {HTMLElement | null} */ (this.node.querySelector("[aria-sort] button"))?.focus();
    };
    const order = sign === 0 ? null : sign > 0 ? "ascending" : "descending";
    return el("th", { class: side, "aria-sort": order }, button(title, sort, ""));
  }

  /**
   * @param {TableRowData} row
   * @param {number} column
   */
  #cell(row, column) {
    const { role } = at(this.table.columns, column);
    const [text, value] = [row.texts[column] ?? null, row.values[column] ?? null];
    if (text === null) return el("td", `${role} missing`, "–");
    if (role === "kernel" && column === this.#columns[0] && row.kernel !== null) {
      return el("td", role, kernelLink(this.report, row.kernel, text));
    }
    if (column === this.#columns[0] && row.place && this.owner !== null) {
      return el("td", role, placeLink(this.report, this.owner, row.place));
    }
    if (role === "percent" && value !== null)
      return el("td", role, meter(value / 100), el("span", "", text));
    return el(
      "td",
      { class: role, title: role === "name" || role === "kernel" ? text : null },
      text,
    );
  }

  #draw() {
    const rows = this.#rows();
    const shown = rows.slice(0, rows.length <= this.#limit + 3 ? rows.length : this.#limit);
    const rowView = (/** @type {TableRowData} */ row) =>
      el(
        "tr",
        "",
        this.#columns.map((column) => this.#cell(row, column)),
      );
    const head = el(
      "thead",
      "",
      el(
        "tr",
        "",
        this.#columns.map((i) => this.#heading(i)),
      ),
    );
    const showMore = () => {
      this.#limit += MORE_ROWS;
      this.#draw();
    };
    const left = rows.length - shown.length;
    const more = left > MORE_ROWS ? `${MORE_ROWS} more of ${countText(left)}` : `${left} more`;
    refill(
      this.node,
      rows.length > 0
        ? el("div", "scrolls", el("table", "", head, el("tbody", "", shown.map(rowView))))
        : el("p", "empty", this.table.rows.length > 0 ? "No row matches." : "None."),
      left > 0 && button(`Show ${more}`, showMore, "more"),
      notesView(this.table.notes),
    );
  }
}

/**
 * @param {ReportData} report
 * @param {TableData} table
 * @param {number | null} owner
 */
export function tableView(report, table, owner = null) {
  if (!table.isRecords) return new TableView(report, table, owner).node;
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
 * @param {string} title
 * @param {TableData[]} tables
 */
export function tablesCard(report, title, tables, limit = FIRST_ROWS) {
  const views = tables.map((table) => new TableView(report, table, null, limit));
  const body = el("div");
  const picker = choices(
    tables.map((table) => table.title),
    (index) => refill(body, at(views, index).node),
  );
  const search = searchBox("Search", (query) => views.forEach((view) => view.search(query)));
  return card([el("h2", "", title), tables.length > 1 && picker, search], body);
}
