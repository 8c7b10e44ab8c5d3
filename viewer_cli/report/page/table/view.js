// An analysis's table or tree, to sort, open and search. Its keys in the address start with its own.
import { at, button, el, meter, notesView, refill, styled } from "../dom.js";
import { countText } from "../format.js";
import { eventAddress, kernelLink, placeLink } from "../links.js";
import { finder } from "../search.js";
import { amend, listValue, numberValue, value } from "../state.js";
import { setListed } from "../widgets.js";
import { branchesOf, byColumn, flatten, levelsAtFirst, withAncestors } from "./order.js";

/** @typedef {import("./order.js").Branch} Branch */
/**
 * @typedef {object} TableOptions
 * @property {number | null} [owner] The kernel whose source lines the rows may name.
 * @property {number} [limit] Of the rows at first.
 * @property {string} [searchKey]
 */

const FIRST_ROWS = 12;
const FIRST_ROWS_OF_TREE = 40;
const MORE_ROWS = 500;
const DEEPEST_INDENT = 16;

export class TableView {
  node = el("div", "table");
  #columns;
  #branches;
  #isTree;
  #levels;

  /**
   * @param {ReportData} report
   * @param {string} key
   * @param {TableData} table
   * @param {TableOptions} options
   */
  constructor(report, key, table, options = {}) {
    this.report = report;
    this.key = key;
    this.table = table;
    this.options = options;
    // The terminal puts names last, where they can be cut.
    const name = table.columns.findIndex(({ role }) => role === "kernel" || role === "name");
    const all = [...table.columns.keys()];
    const leads = name >= 0 && table.name !== "devices" && table.name !== "nccl_sum";
    this.#columns = leads ? [name, ...all.filter((i) => i !== name)] : all;
    this.#branches = branchesOf(table.rows);
    this.#isTree = table.rows.some((row) => row.depth > 0);
    this.#levels = levelsAtFirst(table.rows);
    this.draw();
  }

  // The column, and 1 or -1. The address counts columns from 1, and has a minus for descending.
  get #order() {
    const number = Number(value(`${this.key}.sort`));
    const column = Math.abs(number) - 1;
    return this.table.columns[column] ? { column, sign: Math.sign(number) } : null;
  }

  #shown() {
    const finds = finder(
      this.report,
      this.options.searchKey ? value(this.options.searchKey) : null,
    );
    const isFound = (/** @type {Branch} */ { row }) =>
      finds?.(row.texts, row.kernel) ?? row.isCurrent ?? false;
    const found = withAncestors(this.#branches.filter(isFound));
    const flipped = listValue(`${this.key}.flip`);
    const opensAll = value(`${this.key}.all`) !== null;
    const isUsuallyOpen = (/** @type {Branch} */ { row, children }) =>
      children.some((child) => found.has(child)) ||
      (!finds && (opensAll || row.depth + 1 < this.#levels));
    const isOpen = (/** @type {Branch} */ branch) =>
      isUsuallyOpen(branch) !== flipped.has(String(branch.id));
    const narrowed = (/** @type {Branch[]} */ some) =>
      finds ? some.filter((each) => found.has(each)) : some;
    const childrenOf = (/** @type {Branch} */ branch) =>
      !isOpen(branch) ? [] : isUsuallyOpen(branch) ? narrowed(branch.children) : branch.children;
    const roots = narrowed(this.#branches.filter((branch) => !branch.parent));
    const order = this.#order;
    return {
      rows: flatten(roots, childrenOf, order && byColumn(order.column, order.sign)),
      isOpen,
    };
  }

  /**
   * @param {string} name Of the control, which gets the focus back.
   * @param {string} label
   * @param {() => void} act
   * @param {import("../dom.js").Attributes} attributes
   */
  #control(name, label, act, attributes = {}) {
    const press = () => {
      act();
      this.draw();
      /** @type {HTMLElement | null} */ (
        this.node.querySelector(`[data-control="${name}"]`)
      )?.focus();
    };
    return button(label, press, { ...attributes, "data-control": name });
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
    const sort = () =>
      amend({ [`${this.key}.sort`]: (column + 1) * (sign ? -sign : isText ? 1 : -1) });
    const order = sign === 0 ? null : sign > 0 ? "ascending" : "descending";
    return el(
      "th",
      { class: side, "aria-sort": order },
      this.#control(`sort-${column}`, title, sort),
    );
  }

  /**
   * @param {TableRowData} row
   * @param {number} column
   * @param {string} text
   */
  #linked(row, column, text) {
    const { report } = this;
    const { role } = at(this.table.columns, column);
    const leads = column === this.#columns[0];
    const href = row.href ?? (row.event === null ? null : eventAddress(row.event));
    if (leads && href) return el("a", { href, "data-keeps": row.keeps ?? null }, text);
    if (leads && role === "kernel" && row.kernel !== null)
      return kernelLink(report, row.kernel, text);
    const namesLine = leads
      ? role !== "kernel"
      : /line|from/i.test(at(this.table.columns, column).title);
    if (!row.place || !namesLine) return text;
    return placeLink(report, row.place, { kernel: this.options.owner ?? null, text });
  }

  /**
   * @param {Branch} branch
   * @param {number} column
   * @param {boolean} isOpen
   */
  #cell({ row, id, children }, column, isOpen) {
    const { role } = at(this.table.columns, column);
    const [text, number] = [row.texts[column] ?? null, row.values[column] ?? null];
    if (text === null) return el("td", `${role} missing`, "–");
    if (role === "percent" && number !== null)
      return el("td", role, meter(number / 100), el("span", "", text));
    const title = role === "name" || role === "kernel" ? text : null;
    const cell = el("td", { class: role, title }, this.#linked(row, column, text));
    if (!this.#isTree || column !== this.#columns[0]) return cell;
    const key = `${this.key}.flip`;
    const flip = () => setListed(key, String(id), !listValue(key).has(String(id)));
    const attributes = {
      class: "twist",
      "aria-expanded": String(isOpen),
      "aria-label": `Rows in ${text}`,
    };
    cell.prepend(
      children.length > 0 ? this.#control(`row-${id}`, "", flip, attributes) : el("span", "twist"),
    );
    return styled(cell, { "padding-left": `${12 * Math.min(row.depth, DEEPEST_INDENT)}px` });
  }

  /** @param {number} shown The first new row gets the focus. */
  #moreButton(shown, left = 0) {
    const more = left > MORE_ROWS ? `${MORE_ROWS} more of ${countText(left)}` : `${left} more`;
    const show = () => {
      amend({ [`${this.key}.rows`]: shown + MORE_ROWS });
      this.draw();
      const row = this.node.querySelectorAll("tbody tr")[shown];
      if (row instanceof HTMLElement)
        Object.assign(row, { tabIndex: -1 }).focus({ preventScroll: true });
    };
    return button(`Show ${more}`, show, "more");
  }

  draw() {
    const { key, table } = this;
    const { rows, isOpen } = this.#shown();
    const first = this.#isTree ? FIRST_ROWS_OF_TREE : (this.options.limit ?? FIRST_ROWS);
    const current = rows.findIndex(({ row }) => row.isCurrent);
    const limit = Math.max(numberValue(`${key}.rows`) ?? first, current + 1);
    const shown = rows.slice(0, rows.length <= limit + 3 ? rows.length : limit);
    const rowView = (/** @type {Branch} */ branch) =>
      el(
        "tr",
        { "data-depth": branch.row.depth, "aria-current": branch.row.isCurrent ? "true" : null },
        this.#columns.map((column) => this.#cell(branch, column, isOpen(branch))),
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
    const opensAll = value(`${key}.all`) !== null;
    const openAll = () =>
      amend({
        [`${key}.all`]: opensAll ? null : 1,
        [`${key}.flip`]: null,
        [`${key}.rows`]: opensAll ? null : MORE_ROWS,
      });
    refill(
      this.node,
      rows.length > 0
        ? el("div", "scrolls", el("table", "", head, el("tbody", "", shown.map(rowView))))
        : el("p", "empty", table.rows.length > 0 ? "No row matches." : "None."),
      rows.length > shown.length && this.#moreButton(shown.length, rows.length - shown.length),
      this.#levels < Infinity &&
        this.#isTree &&
        this.#control("all", opensAll ? "Close again" : "Open all", openAll, { class: "more" }),
      notesView(table.notes),
    );
  }
}
