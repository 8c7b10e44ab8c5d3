// Draws the timeline. A frame's work grows with its pixels, not with the events in view: what is
// narrower than a few pixels is found by bisection, and drawn as one column of its density.
import { penOf } from "../canvas.js";
import { at } from "../dom.js";
import { countText } from "../format.js";
import { GROUP_HEADING_HEIGHT } from "./model.js";
import { BAR_INSET, boxOf, paintOverlays } from "./overlays.js";
import { CounterRow, EventRow, firstAtLeast } from "./rows.js";

/** @typedef {import("./model.js").TimelineModel} Model */
/** @typedef {import("./palette.js").Palette} Colours */

const WIDE_PIXELS = 3;
const LABEL_PIXELS = 28;
const DENSITY_LEVELS = 4;
const DIMMED = 0.15;

class LanePainter {
  // Neighbouring columns that look alike are filled at once.
  #run = { from: 0, to: 0, colour: "", alpha: 0 };

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Model} model
   * @param {Colours} palette
   */
  constructor(pen, model, palette) {
    this.pen = pen;
    this.model = model;
    this.palette = palette;
    this.axis = model.axis;
    this.edges = Float64Array.from({ length: Math.ceil(model.axis.width) + 2 }, (_, x) =>
      model.axis.timeAt(x),
    );
  }

  /** @param {EventRow} row */
  events(row) {
    const { axis, edges } = this;
    const end = firstAtLeast(row.starts, axis.timeAt(axis.width) + 1);
    const isWide = (/** @type {number} */ i) =>
      axis.x(row.end(i)) - axis.x(row.start(i)) >= WIDE_PIXELS;
    for (let i = firstAtLeast(row.ends, at(edges, 0)); i < end;) {
      if (isWide(i)) {
        this.#bar(row, i++);
        continue;
      }
      const x = Math.min(Math.max(0, Math.floor(axis.x(row.start(i)))), edges.length - 2);
      let next = firstAtLeast(row.starts, at(edges, x + 1), i + 1, end);
      if (next - 1 > i && isWide(next - 1)) next--;
      this.#column(row, i, next, x);
      i = next;
    }
    this.#flush(row);
    this.pen.globalAlpha = 1;
  }

  /**
   * @param {EventRow} row
   * @param {number} first
   * @param {number} end
   * @param {number} x
   */
  #column(row, first, end, x) {
    const busy = row.sum(first, end);
    const isInstant = busy === 0; // As marks are.
    const to = Math.max(x + (isInstant ? 2 : 1), Math.round(this.axis.x(row.end(end - 1))));
    // The event at half of their time lends its colour.
    const middle = firstAtLeast(row.sums, row.sum(0, first) + busy / 2, first + 1, end) - 1;
    const colour = this.palette.thin(this.model.lookOf({ row, index: middle }));
    const alpha = row.isDimmed(first, end)
      ? DIMMED
      : row.found || isInstant
        ? 1
        : this.#density(busy, to - x);
    const run = this.#run;
    if (x > run.to || colour !== run.colour || alpha !== run.alpha) {
      this.#flush(row);
      Object.assign(run, { from: Math.max(x, run.to - 1), colour, alpha });
    }
    run.to = to;
  }

  /**
   * @param {number} busy
   * @param {number} pixels
   */
  #density(busy, pixels) {
    const share = Math.min(1, busy / ((pixels * this.axis.span) / this.axis.width));
    return 0.5 + (0.5 * Math.round(share * DENSITY_LEVELS)) / DENSITY_LEVELS;
  }

  /** @param {EventRow} row */
  #flush({ top, height }) {
    const { from, to, colour, alpha } = this.#run;
    this.#run.from = this.#run.to = 0;
    this.#run.colour = "";
    if (!colour) return;
    this.pen.fillStyle = colour;
    this.pen.globalAlpha = alpha;
    this.pen.fillRect(from, top + BAR_INSET, to - from, height - 2 * BAR_INSET);
  }

  /**
   * @param {EventRow} row
   * @param {number} index
   */
  #bar(row, index) {
    const { pen, palette } = this;
    const look = this.model.lookOf({ row, index });
    const [x, y, width, height] = boxOf(this.axis, row, row.start(index), row.end(index));
    const merged = row.merged?.[index] ?? 0;
    const alpha = row.isDimmed(index, index + 1) ? DIMMED : 1;
    const share = merged ? row.sum(index, index + 1) / (row.end(index) - row.start(index)) : 1;
    pen.globalAlpha = alpha * (0.4 + 0.6 * share);
    pen.fillStyle = merged ? look.colour || palette.get(look.kind) : palette.fill(look);
    pen.fillRect(x, y, width > 5 ? width - 1 : width, height);
    if (width < LABEL_PIXELS) return;
    pen.globalAlpha = alpha < 1 ? 0.45 : 1;
    pen.fillStyle = alpha < 1 || share < 0.5 ? palette.get("ink") : palette.ink(look);
    const text = merged ? `${countText(merged)} events` : this.model.labelOf(look);
    pen.fillText(
      this.#fitted(text, width - 10, look.kind),
      Math.max(x, 0) + 5,
      y + height / 2 + 0.5,
    );
  }

  /**
   * @param {string} whole
   * @param {number} room
   * @param {EventKind} kind
   */
  #fitted(whole, room, kind) {
    const text = whole.slice(0, room / 3); // No letter is narrower.
    const width = this.pen.measureText(text).width;
    if (width <= room && text === whole) return text;
    // A line keeps its number, and a module the end of its path.
    const pattern =
      kind === "module" ? /([^ .]+(?:\.\d+)?)(?= \(|,|$)/ : /([^ /]+:\d+)(?= in |,|$)/;
    const telling = (kind === "held" ? null : pattern.exec(whole)?.[1]) ?? whole;
    const over = this.pen.measureText(telling).width / room;
    if (over <= 1) return telling;
    const [, head = "", number = ""] = /^(.*)(:\d+)$/.exec(telling) ?? [];
    if (number)
      return `${head.slice(0, Math.max(0, telling.length / over - number.length - 2))}…${number}`;
    return `${text.slice(0, Math.max(1, Math.floor(text.length * Math.min(1, (room - 10) / width))))}…`;
  }

  /** @param {CounterRow} row */
  counter(row) {
    const { pen, edges } = this;
    const [ceiling, floor] = [row.top + 4, row.top + row.height - BAR_INSET];
    pen.fillStyle = this.palette.get("line");
    pen.fillRect(0, floor - 1, this.axis.width, 1);
    pen.fillStyle = this.palette.get("grid");
    for (const y of [ceiling, Math.round((ceiling + floor) / 2)])
      pen.fillRect(0, y, this.axis.width, 1);
    pen.fillStyle = this.palette.get("counter");
    for (let x = 0; x < this.axis.width; x++) {
      const value = row.mean(at(edges, x), at(edges, x + 1));
      if (Number.isNaN(value)) continue;
      // A hairline tells a sampled 0 from no sample.
      const height = 1 + (Math.max(value, 0) / (row.full || 1)) * (floor - ceiling - 1);
      pen.fillRect(x, floor - height, 1, height);
    }
  }

  /** @param {import("./rows.js").RowGroup} group */
  backdrop({ top, height, data }) {
    const { pen, axis } = this;
    pen.fillStyle = this.palette.get("sunken");
    pen.fillRect(0, top, axis.width, GROUP_HEADING_HEIGHT - 4);
    for (const [start, end] of data.unrecorded) {
      const [from, to] = [Math.max(axis.x(start), 0), Math.min(axis.x(end), axis.width)];
      if (to <= from) continue;
      pen.fillStyle = this.palette.get("sunken");
      pen.fillRect(from, top, to - from, height);
      pen.fillStyle = this.palette.get("faint");
      if (to - from > 90)
        pen.fillText("not recorded", from + 6, top + (height + GROUP_HEADING_HEIGHT) / 2 - 3);
    }
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {Colours} palette
 * @param {number} scrolled
 */
export function paintLanes(canvas, model, palette, scrolled) {
  const pen = penOf(canvas, palette);
  const { axis } = model;
  const tall = canvas.clientHeight;
  const isInView = (/** @type {{top: number, height: number}} */ { top, height }) =>
    height > 0 && top + height > scrolled && top < scrolled + tall;
  const painter = new LanePainter(pen, model, palette);
  pen.fillStyle = palette.get("grid");
  for (const time of axis.ticks().times) pen.fillRect(Math.round(axis.x(time)), 0, 1, tall);
  pen.fillStyle = palette.get("fold");
  for (const x of axis.foldMarks()) pen.fillRect(x - 0.5, 0, 1, tall);
  pen.translate(0, -Math.round(scrolled));
  for (const group of model.groups.filter(isInView)) {
    painter.backdrop(group);
    for (const row of group.rows.filter(isInView)) {
      if (row instanceof EventRow) painter.events(row);
      else if (row instanceof CounterRow) painter.counter(row);
    }
  }
  paintOverlays(pen, model, palette, isInView);
}
