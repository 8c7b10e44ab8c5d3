// Ranks against steps: as a grid of links, and for a large job all of it as a picture too.
import { Colours, penOf } from "../canvas.js";
import { at, el, styled } from "../dom.js";
import { durationText } from "../format.js";
import { momentAddress } from "../links.js";
import { go } from "../state.js";
import { hideTip, showTip, withTip } from "../tooltip.js";

export const MEASURES = ["Made the others wait", "Waited", "Computed"];

const MOST_COLUMNS_WITH_TEXT = 16;
const MOST_COLUMN_LABELS = 24;

export class RankMap {
  /**
   * @param {RanksData} data
   * @param {number} measure Into MEASURES, and into each cell.
   */
  constructor(data, measure) {
    this.data = data;
    this.measure = measure;
    // A warm-up would leave all steady steps pale.
    const counts = (/** @type {number} */ column) =>
      at(data.columns, column).isSteady || data.columns.every((each) => !each.isSteady);
    this.full = data.rows.reduce(
      (most, { cells }) =>
        Math.max(most, ...cells.filter((_, i) => counts(i)).map((cell) => at(cell, measure))),
      1,
    );
  }

  /** @param {number[]} cell */
  #heat(cell) {
    return Math.min(1, at(cell, this.measure) / this.full);
  }

  /**
   * To its worst collective, or else to its step.
   * @param {RankRowData} row
   * @param {number} column
   */
  #address({ process, cells }, column) {
    const step = at(this.data.columns, column);
    const [start = step.start, end = step.end] = at(cells, column).slice(MEASURES.length);
    return momentAddress({ process, start, end });
  }

  /**
   * @param {RankRowData} row
   * @param {number} column
   */
  #tip(row, column) {
    const { title, isSteady } = at(this.data.columns, column);
    const line = (/** @type {string} */ name, /** @type {number} */ i) =>
      (this.data.hasWaits || i === 2) &&
      el("div", "", `${name}: ${durationText(at(at(row.cells, column), i))}`);
    return [
      el("strong", "", `${row.name}, ${title}${isSteady ? "" : " (warm-up, or not whole)"}`),
      ...MEASURES.map(line),
    ];
  }

  /** @param {RankRowData[]} rows */
  grid(rows) {
    const { columns, hasSteps } = this.data;
    const stride = Math.ceil(columns.length / (hasSteps ? MOST_COLUMN_LABELS : 8));
    const cellView = (/** @type {RankRowData} */ row, /** @type {number} */ column) => {
      const cell = at(row.cells, column);
      const text = durationText(at(cell, this.measure));
      const label = `${row.name}, ${at(columns, column).title}: ${text}`;
      const node = el(
        "a",
        { href: this.#address(row, column), "aria-label": label },
        columns.length <= MOST_COLUMNS_WITH_TEXT && at(cell, this.measure) > 0 && text,
      );
      return withTip(styled(node, { "--heat": this.#heat(cell) }), () => this.#tip(row, column));
    };
    const node = el(
      "nav",
      { class: "rank-map", "aria-label": "Ranks against steps" },
      el("small", "name", hasSteps ? "Step" : "Time"),
      columns.map(({ label, isSteady }, i) =>
        el("small", isSteady ? "" : "unsteady", i % stride === 0 && label),
      ),
      el("small", "sum", "In all"),
      rows.flatMap((row) => [
        el("span", "name", row.name),
        ...columns.map((_, column) => cellView(row, column)),
        el("b", "sum", durationText(at(row.total, this.measure))),
      ]),
    );
    return styled(node, { "--columns": columns.length });
  }

  // Where ranks share a line of pixels, the line has the worst of them.
  picture() {
    const { rows, columns } = this.data;
    const canvas = el("canvas", {
      class: "rank-picture",
      role: "img",
      "aria-label": "All ranks against steps",
    });
    const worstAt = (/** @type {number} */ y, /** @type {number} */ column) => {
      const place = (/** @type {number} */ pixel) =>
        Math.min(
          Math.max(0, Math.floor((pixel / canvas.clientHeight) * rows.length)),
          rows.length - 1,
        );
      const near = rows.slice(place(y - 1), place(y + 1) + 1);
      return near.reduce((a, b) =>
        this.#heat(at(b.cells, column)) > this.#heat(at(a.cells, column)) ? b : a,
      );
    };
    const paint = () => {
      const colours = new Colours();
      const pen = penOf(canvas, colours);
      const pitch = canvas.clientWidth / columns.length;
      pen.fillStyle = `rgb(${colours.get("heat-colour")})`;
      for (let y = 0; y < canvas.clientHeight; y++) {
        columns.forEach((_, column) => {
          pen.globalAlpha = this.#heat(at(worstAt(y, column).cells, column));
          pen.fillRect(Math.round(column * pitch), y, Math.round(pitch) - 1, 1);
        });
      }
    };
    const cellAt = (/** @type {MouseEvent} */ { offsetX, offsetY }) => {
      const column = Math.min(
        Math.floor((Math.max(offsetX, 0) / canvas.clientWidth) * columns.length),
        columns.length - 1,
      );
      return /** @type {const} */ ([worstAt(offsetY, column), column]);
    };
    canvas.addEventListener("pointermove", (event) =>
      showTip(event.clientX, event.clientY, this.#tip(...cellAt(event))),
    );
    canvas.addEventListener("pointerleave", hideTip);
    canvas.addEventListener("click", (event) => go(this.#address(...cellAt(event))));
    new ResizeObserver(paint).observe(canvas);
    const repaint = () =>
      canvas.isConnected ? paint() : removeEventListener("themechange", repaint);
    addEventListener("themechange", repaint);
    const names = [0, 0.25, 0.5, 0.75, 1].map((share) =>
      el("small", "", at(rows, Math.min(Math.floor(share * rows.length), rows.length - 1)).name),
    );
    return el("figure", "all-ranks", el("div", "", names), canvas);
  }
}
