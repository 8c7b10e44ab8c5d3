// What the timeline shows and what is selected. It tells `changed` whenever that needs drawing.
import { at } from "../dom.js";
import { TimeAxis } from "./axis.js";
import { CounterRow, EventRow, firstAtLeast } from "./rows.js";

/** @typedef {{row: EventRow, index: number}} EventPlace */

export const GROUP_HEADING_HEIGHT = 28;
const EVENT_ROW_HEIGHT = 24;
const COUNTER_ROW_HEIGHT = 22;
const GROUP_GAP = 6;
const MOST_LINKED = 1000;
const HIT_PIXELS = 4;

export class TimelineModel {
  /** @type {EventPlace | null} */
  selected = null;
  /** @type {EventPlace[]} The call of the selected work, or the work of the selected call. */
  linked = [];
  /** @type {[number, number] | null} Pixels that a drag is choosing. */
  band = null;
  height = 0;

  /**
   * @param {TimelineData} data
   * @param {import("./rows.js").RowGroup[]} groups
   * @param {(isSelection?: boolean) => void} changed
   */
  constructor(data, groups, changed) {
    this.data = data;
    this.groups = groups;
    this.changed = changed;
    this.axis = new TimeAxis(data);
    this.eventRows = groups.flatMap(({ rows }) => rows.filter((row) => row instanceof EventRow));
    this.layOut();
  }

  layOut() {
    let top = 0;
    for (const group of this.groups) {
      group.top = top;
      top += GROUP_HEADING_HEIGHT;
      for (const row of group.rows) {
        const height = row instanceof CounterRow ? COUNTER_ROW_HEIGHT : EVENT_ROW_HEIGHT;
        row.top = top;
        top += row.height = group.isOpen ? height : 0;
      }
      if (group.isOpen) top += GROUP_GAP;
      group.height = top - group.top;
    }
    this.height = top;
  }

  /** @param {EventPlace} place */
  lookOf({ row, index }) {
    return at(this.data.looks, at(row.looks, index));
  }

  /** @param {number} y */
  rowAt(y) {
    const group = this.groups.find(({ top, height }) => y < top + height);
    return group?.rows.find(({ top, height }) => y >= top && y < top + height);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {EventPlace | null}
   */
  eventAt(x, y) {
    const row = this.rowAt(y);
    if (!(row instanceof EventRow)) return null;
    const index = row.nearest(this.axis.timeAt(x));
    const isNear =
      x >= this.axis.x(row.start(index)) - HIT_PIXELS &&
      x <= this.axis.x(row.end(index)) + HIT_PIXELS;
    return isNear ? { row, index } : null;
  }

  /** @param {EventPlace} call The result is the ranges that are drawn over it, from the top. */
  rangesOver({ row: own, index }) {
    const rows = this.groups.find((group) => group.rows.includes(own))?.rows ?? [];
    return rows
      .filter((row) => row instanceof EventRow)
      .map((row) => ({ row, index: firstAtLeast(row.ends, own.end(index)) }))
      .filter(
        (each) =>
          each.row.start(each.index) <= own.start(index) &&
          !each.row.merged?.[each.index] &&
          this.lookOf(each).kind === "range",
      );
  }

  /** @param {EventPlace | null} place */
  select(place) {
    this.selected = place;
    this.linked = [];
    const link = place?.row.links[place.index];
    if (place && link) {
      const isCall = (/** @type {EventPlace} */ each) => this.lookOf(each).kind === "call";
      for (const row of this.eventRows) {
        if (isCall({ row, index: 0 }) === isCall(place)) continue;
        let index = -1;
        while (
          this.linked.length < MOST_LINKED &&
          (index = row.links.indexOf(link, index + 1)) >= 0
        ) {
          this.linked.push({ row, index });
        }
      }
      this.linked.sort((a, b) => a.row.start(a.index) - b.row.start(b.index));
    }
    this.changed(true);
  }

  /**
   * Selects it, and pans if it is out of view.
   * @param {EventPlace | undefined} place
   */
  goTo(place) {
    if (!place) return;
    const { axis } = this;
    const [start, end] = [axis.x(place.row.start(place.index)), axis.x(place.row.end(place.index))];
    if (end < 0 || start > axis.width) axis.pan(start - axis.width / 3);
    this.select(place);
  }

  zoomToSelected(margin = 0.6) {
    if (!this.selected) return;
    const { row, index } = this.selected;
    if (row.end(index) > row.start(index)) this.axis.show(row.start(index), row.end(index), margin);
    this.changed();
  }

  /** @param {number} step To the event before or after. */
  stepAlong(step) {
    const { row, index = 0 } = this.selected ?? {};
    if (!row) this.stepAcross(1);
    else if (index + step >= 0 && index + step < row.count) this.goTo({ row, index: index + step });
  }

  /** @param {number} step To the nearest event in the next row that has one in view. */
  stepAcross(step) {
    const { axis, selected } = this;
    const [from, to] = [axis.timeAt(0), axis.timeAt(axis.width)];
    const time = selected
      ? (Math.max(from, selected.row.start(selected.index)) +
          Math.min(to, selected.row.end(selected.index))) /
        2
      : axis.timeAt(axis.width / 2);
    const rows = step > 0 ? this.eventRows : [...this.eventRows].reverse();
    const next = rows
      .slice(selected ? rows.indexOf(selected.row) + 1 : 0)
      .map((row) => ({ row, index: row.nearest(time) }))
      .find(({ row, index }) => row.height > 0 && row.end(index) >= from && row.start(index) <= to);
    this.goTo(next);
  }

  /**
   * Dims all events but those that `finds`, and returns their number.
   * @param {((look: LookData) => boolean) | null} finds
   */
  search(finds) {
    const isFound = finds && this.data.looks.map(finds);
    this.changed();
    return this.eventRows.reduce((sum, row) => sum + row.search(isFound), 0);
  }

  // The first that starts after the selected event, or else the very first.
  goToNextFound() {
    const firstFrom = (/** @type {number} */ time) =>
      this.eventRows
        .flatMap((row) => {
          let index = firstAtLeast(row.starts, time);
          while (index < row.count && row.isDimmed(index, index + 1)) index++;
          return row.found && index < row.count ? [{ row, index }] : [];
        })
        .sort((a, b) => a.row.start(a.index) - b.row.start(b.index))[0];
    const after = this.selected ? this.selected.row.start(this.selected.index) + 1 : -Infinity;
    const next = firstFrom(after) ?? firstFrom(-Infinity);
    if (!next) return;
    this.goTo(next);
    const pixels = this.axis.x(next.row.end(next.index)) - this.axis.x(next.row.start(next.index));
    if (pixels < 8) this.zoomToSelected(8);
  }
}
