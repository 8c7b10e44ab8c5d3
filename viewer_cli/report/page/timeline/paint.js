// Draws the timeline. A frame's work grows with its pixels, not with the events in view: what is
// narrower than a few pixels is found by bisection, and drawn as one column of its density.
import { at } from "../dom.js";
import { countText, momentText } from "../format.js";
import { GROUP_HEADING_HEIGHT } from "./model.js";
import { CounterRow, EventRow, firstAtLeast } from "./rows.js";

/** @typedef {import("./model.js").TimelineModel} Model */
/** @typedef {import("./model.js").EventPlace} Place */
/** @typedef {import("./palette.js").Palette} Colours */

const WIDE_PIXELS = 3;
const LABEL_PIXELS = 28;
const DENSITY_LEVELS = 4;
const DIMMED = 0.15;
const BAR_INSET = 2;
const MOST_ARROWS = 24;

/**
 * Cleared, sized to its box, and scaled so that units are CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {Colours} palette
 */
function penOf(canvas, palette) {
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("there is no canvas");
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [
    Math.round(width * devicePixelRatio),
    Math.round(height * devicePixelRatio),
  ];
  if (canvas.width !== across || canvas.height !== down)
    Object.assign(canvas, { width: across, height: down });
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = palette.font;
  pen.textBaseline = "middle";
  return pen;
}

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
    const [x, y, width, height] = this.#box({ row, index });
    const merged = row.merged?.[index] ?? 0;
    const alpha = row.isDimmed(index, index + 1) ? DIMMED : 1;
    const share = merged ? row.sum(index, index + 1) / (row.end(index) - row.start(index)) : 1;
    pen.globalAlpha = alpha * (0.4 + 0.6 * share);
    pen.fillStyle = merged ? look.colour || palette.get(look.kind) : palette.fill(look);
    pen.fillRect(x, y, width > 5 ? width - 1 : width, height);
    if (width < LABEL_PIXELS) return;
    pen.globalAlpha = alpha < 1 ? 0.45 : 1;
    pen.fillStyle = alpha < 1 || share < 0.5 ? palette.get("ink") : palette.ink(look);
    const text = merged ? `${countText(merged)} events` : look.name;
    pen.fillText(this.#fitted(text, width - 10), Math.max(x, 0) + 5, y + height / 2 + 0.5);
  }

  /**
   * @param {string} whole
   * @param {number} room
   */
  #fitted(whole, room) {
    const text = whole.slice(0, room / 3); // No letter is narrower.
    const width = this.pen.measureText(text).width;
    if (width <= room && text === whole) return text;
    return `${text.slice(0, Math.max(1, Math.floor(text.length * Math.min(1, (room - 10) / width))))}…`;
  }

  /**
   * Cut to the canvas, whose arithmetic is coarse far outside it.
   * @param {Place} place
   * @returns {[number, number, number, number]}
   */
  #box({ row, index }) {
    const cut = (/** @type {number} */ time) =>
      Math.round(Math.min(Math.max(this.axis.x(time), -3), this.axis.width + 3));
    const x = cut(row.start(index));
    return [
      x,
      row.top + BAR_INSET,
      Math.max(1, cut(row.end(index)) - x),
      row.height - 2 * BAR_INSET,
    ];
  }

  /** @param {CounterRow} row */
  counter(row) {
    const { pen, edges } = this;
    const floor = row.top + row.height - BAR_INSET;
    pen.fillStyle = this.palette.get("grid");
    pen.fillRect(0, floor - 1, this.axis.width, 1);
    pen.fillStyle = this.palette.get("counter");
    for (let x = 0; x < this.axis.width; x++) {
      const value = row.mean(at(edges, x), at(edges, x + 1));
      if (Number.isNaN(value)) continue;
      // A hairline tells a sampled 0 from no sample.
      const height = 1 + (Math.max(value, 0) / (row.full || 1)) * (row.height - 2 * BAR_INSET - 1);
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

  /** @param {Place} selected */
  selection(selected) {
    const { pen, model } = this;
    pen.strokeStyle = pen.fillStyle = this.palette.get("ink");
    const outline = (/** @type {Place} */ place, /** @type {number} */ thickness) => {
      const [x, y, width, height] = this.#box(place);
      pen.lineWidth = thickness;
      if (place.row.height > 0)
        pen.strokeRect(x - thickness / 2, y - thickness / 2, width + thickness, height + thickness);
    };
    const isCall = model.lookOf(selected).kind === "call";
    model.linked.forEach((other, i) => {
      outline(other, 1);
      if (i >= MOST_ARROWS || other.row.height === 0 || selected.row.height === 0) return;
      const [callX, fromY, callWidth] = this.#box(isCall ? selected : other);
      const [x, top, , height] = this.#box(isCall ? other : selected);
      const [fromX, y] = [callX + callWidth / 2, top + height];
      const bend = (fromY + y) / 2;
      pen.lineWidth = 1.25;
      pen.stroke(new Path2D(`M${fromX} ${fromY}C${fromX} ${bend} ${x} ${bend + 6} ${x} ${y + 6}`));
      pen.fill(new Path2D(`M${x} ${y}l-4 7h8z`));
    });
    outline(selected, 2);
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
  const { axis, band } = model;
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
  if (model.selected) painter.selection(model.selected);
  pen.fillStyle = palette.get("wash");
  if (band) pen.fillRect(band[0], scrolled, band[1] - band[0], tall);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {Colours} palette
 */
export function paintRuler(canvas, { axis }, palette) {
  const pen = penOf(canvas, palette);
  const { step, times } = axis.ticks();
  const tall = canvas.clientHeight;
  for (const time of times) {
    const x = Math.round(axis.x(time));
    pen.fillStyle = palette.get("line");
    pen.fillRect(x, 4, 1, tall);
    pen.fillStyle = palette.get("muted");
    const text = momentText(time, step, axis.timeAt(axis.width));
    // Half of a number would read as another.
    if (x + 5 + pen.measureText(text).width <= axis.width) pen.fillText(text, x + 5, 11);
  }
  pen.fillStyle = palette.get("muted");
  for (const x of axis.foldMarks()) pen.fill(new Path2D(`M${x} ${tall}l-4 -6h8z`));
}

/**
 * How busy the busiest row of a GPU is, over all of the time.
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {Colours} palette
 */
export function paintOverview(canvas, { axis, groups, data }, palette) {
  const pen = penOf(canvas, palette);
  const gpus = groups.filter((group) => group.data.isGpu);
  const rows = (gpus.length > 0 ? gpus : groups).flatMap((group) =>
    group.rows.filter((row) => row instanceof EventRow),
  );
  const pixel = axis.length / axis.width;
  pen.fillStyle = palette.get(gpus.length > 0 ? "kernel" : "call");
  for (let x = 0; x < axis.width; x++) {
    const [from, to] = [
      axis.timeOf(data.start + x * pixel),
      axis.timeOf(data.start + (x + 1) * pixel),
    ];
    const busy = rows.reduce(
      (most, row) => Math.max(most, row.busyBefore(to) - row.busyBefore(from)),
      0,
    );
    const height = busy > 0 ? 1 + Math.min(busy / pixel, 1) * (canvas.clientHeight - 5) : 0;
    pen.fillRect(x, canvas.clientHeight - height, 1, height);
  }
}
