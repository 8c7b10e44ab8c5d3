// Which time is at which pixel. A "place" is a time less all that is folded before it.
import { roundStep } from "../format.js";
import { firstAtLeast } from "./rows.js";

const LEAST_SPAN_NS = 20;
const TICK_PIXELS = 110;

export class TimeAxis {
  width = 1;
  from = 0;
  span = 1;
  isFolded = true;
  #foldStarts = new Float64Array();
  #foldPlaces = new Float64Array();
  #foldedBefore = new Float64Array(1);

  /** @param {TimelineData} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.fold(true);
    this.showAll();
  }

  /** @param {boolean} isOn */
  fold(isOn) {
    this.isFolded = isOn;
    const folds = isOn ? this.timeline.folds : [];
    let folded = 0;
    this.#foldStarts = Float64Array.from(folds, ([start]) => start);
    this.#foldedBefore = Float64Array.from([
      0,
      ...folds.map(([start, end]) => (folded += end - start)),
    ]);
    this.#foldPlaces = this.#foldStarts.map((start, i) => start - (this.#foldedBefore[i] ?? 0));
  }

  get length() {
    return Math.max(1, this.placeOf(this.timeline.end) - this.timeline.start);
  }

  /** @param {number} time */
  placeOf(time) {
    const before = firstAtLeast(this.#foldStarts, time);
    return Math.max(
      time - (this.#foldedBefore[before] ?? 0),
      this.#foldPlaces[before - 1] ?? -Infinity,
    );
  }

  /** @param {number} place */
  timeOf(place) {
    return place + (this.#foldedBefore[firstAtLeast(this.#foldPlaces, place)] ?? 0);
  }

  /** @param {number} time */
  x(time) {
    return ((this.placeOf(time) - this.from) / this.span) * this.width;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.timeOf(this.from + (x / this.width) * this.span);
  }

  /**
   * @param {number} from A place.
   * @param {number} span
   */
  set(from, span) {
    const { start } = this.timeline;
    this.span = Math.min(Math.max(span, LEAST_SPAN_NS), this.length);
    const centred = from + (span - this.span) / 2;
    this.from = Math.min(Math.max(centred, start), start + this.length - this.span);
  }

  /** @returns {[number, number]} The times in view, to the nanosecond. */
  window() {
    return [Math.round(this.timeOf(this.from)), Math.round(this.timeOf(this.from + this.span))];
  }

  showAll() {
    this.set(this.timeline.start, this.length);
  }

  /**
   * @param {number} start
   * @param {number} end
   * @param {number} margin On each side, as a share of the time between.
   */
  show(start, end, margin = 0, least = 0) {
    const from = this.placeOf(Math.max(start, this.timeline.start));
    const span = this.placeOf(Math.min(end, this.timeline.end)) - from;
    const wide = Math.max(span * (1 + 2 * margin), least);
    this.set(from - (wide - span) / 2, wide);
  }

  /**
   * @param {number} factor Above 1 it zooms out.
   * @param {number} x Stays where it is.
   */
  zoom(factor, x = this.width / 2) {
    const span = Math.min(Math.max(this.span * factor, LEAST_SPAN_NS), this.length);
    this.set(this.from + (x / this.width) * (this.span - span), span);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.set(this.from + (pixels / this.width) * this.span, this.span);
  }

  // The pixels at which something is folded, each once.
  foldMarks() {
    const first = firstAtLeast(this.#foldPlaces, this.from);
    const end = firstAtLeast(this.#foldPlaces, this.from + this.span + 1);
    return [
      ...new Set(this.#foldStarts.subarray(first, end).map((time) => Math.round(this.x(time)))),
    ];
  }

  // Round times, and never one inside a fold.
  ticks() {
    const step = roundStep(Math.max(1, (this.span / this.width) * TICK_PIXELS));
    const times = [];
    for (let x = 0; x < this.width;) {
      const time = Math.ceil(this.timeAt(x) / step) * step;
      const isFolded = this.timeOf(this.placeOf(time)) < time;
      if (!isFolded && this.x(time) < this.width) times.push(time);
      x = Math.max(x, this.x(time)) + (isFolded ? 1 : 0.9 * TICK_PIXELS);
    }
    return { step, times };
  }
}
