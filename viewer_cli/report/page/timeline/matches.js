// The events that the search finds, in order of their start, and then of their row.
import { countText } from "../format.js";
import { finder } from "../search.js";
import { numberValue, value } from "../state.js";
import { firstAtLeast } from "./rows.js";

/** @typedef {import("./model.js").EventPlace} EventPlace */
/** @typedef {import("./rows.js").EventRow} EventRow */

const LEAST_PIXELS = 8;

export class Matches {
  isOn = false;
  count = 0;
  /** @type {EventRow[]} */
  #rows = [];

  /** @param {import("./model.js").TimelineModel} model */
  constructor(model) {
    this.model = model;
  }

  /** Dims all but what the address names: one launch shape, or a text. */
  search() {
    const { model } = this;
    const kernel = numberValue("kernel");
    const finds = finder(model.report, value("find"));
    const holds = (/** @type {LookData} */ look) =>
      kernel !== null
        ? look.kernel === kernel
        : (finds?.(
            [look.name, look.alias, look.kernel === null ? model.labelOf(look) : null],
            look.kernel,
          ) ?? false);
    this.isOn = kernel !== null || finds !== null;
    const isFound = this.isOn ? model.data.looks.map(holds) : null;
    const counts = new Map(model.eventRows.map((row) => [row, row.search(isFound)]));
    // A range or a sample that is drawn on a GPU's rows too counts once.
    const all = model.eventRows.filter((row) => counts.get(row));
    const own = all.filter(({ role }) => role === "events" || role === "modules");
    this.#rows = own.length > 0 ? own : all;
    this.count = this.#rows.reduce((sum, row) => sum + (counts.get(row) ?? 0), 0);
  }

  /**
   * For each row, how many of its matches come before this event or moment.
   * @param {EventPlace | number} place
   */
  #before(place) {
    const { eventRows } = this.model;
    const time = typeof place === "number" ? place : place.row.start(place.index);
    const turn = typeof place === "number" ? 0 : eventRows.indexOf(place.row);
    return this.#rows.map((row) => {
      if (typeof place !== "number" && row === place.row) return row.found?.[place.index] ?? 0;
      return (
        row.found?.[firstAtLeast(row.starts, eventRows.indexOf(row) < turn ? time + 1 : time)] ?? 0
      );
    });
  }

  #isSelected() {
    const { selected } = this.model;
    return (
      selected !== null &&
      this.#rows.includes(selected.row) &&
      !selected.row.isDimmed(selected.index, selected.index + 1)
    );
  }

  /**
   * @param {EventPlace | number} from
   * @param {number} direction
   * @returns {EventPlace | undefined}
   */
  #neighbour(from, direction) {
    const before = this.#before(from);
    const candidates = this.#rows.flatMap((row, i) => {
      const isOwn = typeof from !== "number" && row === from.row && this.#isSelected();
      const nth = (before[i] ?? 0) + (direction > 0 ? 1 + Number(isOwn) : 0);
      const index = row.found && nth > 0 ? firstAtLeast(row.found, nth) - 1 : row.count;
      return index < row.count ? [{ row, index }] : [];
    });
    return candidates
      .sort((a, b) => a.row.start(a.index) - b.row.start(b.index))
      .at(direction > 0 ? 0 : -1);
  }

  /** @param {number} direction From the selected event, or else from the edge of the view. It wraps. */
  go(direction) {
    const { model } = this;
    const { axis } = model;
    const from = model.selected ?? axis.window()[direction > 0 ? 0 : 1];
    const next =
      this.#neighbour(from, direction) ?? this.#neighbour(-direction * Infinity, direction);
    if (!next) return;
    model.goTo(next);
    if (axis.x(next.row.end(next.index)) - axis.x(next.row.start(next.index)) < LEAST_PIXELS)
      model.zoomToFocus(8);
  }

  get text() {
    const { selected } = this.model;
    if (!this.isOn) return "";
    if (this.count === 0) return "None found";
    if (!selected || !this.#isSelected()) return `${countText(this.count)} found`;
    const number = this.#before(selected).reduce((sum, count) => sum + count, 1);
    return `${countText(number)} of ${countText(this.count)}`;
  }
}
