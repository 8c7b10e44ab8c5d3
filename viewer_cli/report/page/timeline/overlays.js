// What is drawn over the timeline's events: the mark, the selection and its links, and the cursor.
import { amountText } from "../format.js";
import { CounterRow } from "./rows.js";

/** @typedef {import("./model.js").TimelineModel} Model */
/** @typedef {import("./model.js").EventPlace} Place */
/** @typedef {import("./palette.js").Palette} Palette */
/** @typedef {CanvasRenderingContext2D} Pen */

export const BAR_INSET = 1;
const MOST_ARROWS = 24;
const HATCH_PIXELS = 6;

/**
 * Cut to the canvas, whose arithmetic is coarse far outside it.
 * @param {import("./axis.js").TimeAxis} axis
 * @param {{top: number, height: number}} row
 * @param {number} start
 * @param {number} end
 * @returns {[number, number, number, number]}
 */
export function boxOf(axis, { top, height }, start, end) {
  const cut = (/** @type {number} */ time) =>
    Math.round(Math.min(Math.max(axis.x(time), -3), axis.width + 3));
  return [cut(start), top + BAR_INSET, Math.max(1, cut(end) - cut(start)), height - 2 * BAR_INSET];
}

/**
 * @param {Pen} pen
 * @param {Model} model
 * @param {Palette} palette
 */
function paintMark(pen, { mark, axis, groups }, palette) {
  if (!mark) return;
  for (const { top, height, data } of groups) {
    const [x, , width] = boxOf(axis, { top, height }, mark.start, mark.end);
    const isOwn = (mark.process ?? data.process) === data.process;
    pen.fillStyle = palette.get("marked");
    pen.globalAlpha = isOwn ? 0.13 : 0;
    pen.fillRect(x, top, width, height);
    pen.globalAlpha = isOwn ? 1 : 0.35;
    for (const edge of [x - 1, x + width]) pen.fillRect(edge, top, 1, height);
  }
  pen.globalAlpha = 1;
}

/**
 * @param {Pen} pen
 * @param {Model} model
 * @param {Place} selected
 */
function paintSelection(pen, model, selected) {
  const box = (/** @type {Place} */ { row, index }) =>
    boxOf(model.axis, row, row.start(index), row.end(index));
  const outline = (/** @type {Place} */ place, /** @type {number} */ thickness) => {
    const [x, y, width, height] = box(place);
    pen.lineWidth = thickness;
    if (place.row.height > 0)
      pen.strokeRect(x - thickness / 2, y - thickness / 2, width + thickness, height + thickness);
  };
  const isCall = model.lookOf(selected).kind === "call";
  model.linked.forEach((other, i) => {
    outline(other, 1);
    if (i >= MOST_ARROWS || other.row.height === 0 || selected.row.height === 0) return;
    const [callX, fromY, callWidth] = box(isCall ? selected : other);
    const [x, top, , height] = box(isCall ? other : selected);
    const [fromX, y] = [callX + callWidth / 2, top + height];
    const bend = (fromY + y) / 2;
    pen.lineWidth = 1.25;
    pen.stroke(new Path2D(`M${fromX} ${fromY}C${fromX} ${bend} ${x} ${bend + 6} ${x} ${y + 6}`));
    pen.fill(new Path2D(`M${x} ${y}l-4 7h8z`));
  });
  outline(selected, 2);
}

/**
 * Each rank's wait is hatched, and a band joins the parts in which they transfer.
 * @param {Pen} pen
 * @param {Model} model
 */
function paintCollective(pen, { joined, axis }) {
  /** @type {[number, number, number] | null} */
  let above = null;
  pen.lineWidth = 1;
  for (const { arrival, place } of joined.filter((each) => each.place.row.height > 0)) {
    const [x, y, width, height] = boxOf(axis, place.row, arrival.start, arrival.end);
    const [from, , across] = boxOf(
      axis,
      place.row,
      arrival.start + (arrival.wait ?? 0),
      arrival.end,
    );
    pen.strokeRect(x - 0.5, y - 0.5, width + 1, height + 1);
    for (let at = x; at + HATCH_PIXELS <= from; at += HATCH_PIXELS) {
      pen.stroke(new Path2D(`M${at} ${y + height}l4 -4`));
    }
    if (above) {
      const band = new Path2D(
        `M${above[0]} ${above[1]}h${above[2]}L${from + across} ${y}H${from}Z`,
      );
      pen.globalAlpha = 0.12;
      pen.fill(band);
      pen.globalAlpha = 1;
      pen.stroke(band);
    }
    above = [from, y + height, across];
  }
}

/**
 * With the value of each counter lane beside it.
 * @param {Pen} pen
 * @param {Model} model
 * @param {Palette} palette
 * @param {CounterRow[]} counters
 */
function paintCursor(pen, { cursor, axis, height }, palette, counters) {
  if (cursor === null) return;
  pen.fillStyle = palette.get("faint");
  pen.fillRect(Math.round(cursor), 0, 1, height);
  for (const row of counters) {
    const value = row.mean(axis.timeAt(cursor), axis.timeAt(cursor + 1));
    if (Number.isNaN(value)) continue;
    const text = amountText(value, row.data.unit);
    const width = pen.measureText(text).width + 8;
    const x = cursor > width + 4 ? cursor - width - 2 : cursor + 3;
    pen.fillStyle = palette.get("surface");
    pen.fillRect(x, row.top + 6, width, 15);
    pen.fillStyle = palette.get("ink");
    pen.fillText(text, x + 4, row.top + 14);
  }
}

/**
 * @param {Pen} pen
 * @param {Model} model
 * @param {Palette} palette
 * @param {(row: {top: number, height: number}) => boolean} isInView
 */
export function paintOverlays(pen, model, palette, isInView) {
  paintMark(pen, model, palette);
  pen.strokeStyle = pen.fillStyle = palette.get("ink");
  paintCollective(pen, model);
  if (model.selected) paintSelection(pen, model, model.selected);
  const rows = model.groups.filter(isInView).flatMap((group) => group.rows.filter(isInView));
  paintCursor(
    pen,
    model,
    palette,
    rows.filter((row) => row instanceof CounterRow),
  );
}
