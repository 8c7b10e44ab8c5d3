// What the timeline shows and what is selected. It tells `changed` whenever that is different.
import { at } from "../dom.js";
import { kernelName } from "../links.js";
import { TimeAxis } from "./axis.js";
import { CounterRow, EventRow, firstAtLeast } from "./rows.js";

/** @typedef {{row: EventRow, index: number}} EventPlace */
/** @typedef {import("./rows.js").RowGroup} RowGroup */
/** @typedef {{start: number, end: number, process: number | null}} Mark */

export const GROUP_HEADING_HEIGHT = 26;
const ROW_HEIGHTS = { events: 22, idle: 22, ranges: 18, modules: 18, counter: 44 };
const GROUP_GAP = 6;
const MOST_LINKED = 1000;
const HIT_PIXELS = 4;
const SAMPLED = ["running", "blocked", "held"];

export class TimelineModel {
  /** @type {RowGroup[]} */
  groups = [];
  /** @type {EventRow[]} */
  eventRows = [];
  /** @type {EventPlace | null} */
  selected = null;
  /** @type {EventPlace[]} The call of the selected work, or the work of the selected call. */
  linked = [];
  /** @type {EventPlace | null} What was selected before. */
  #previous = null;
  /** @type {Mark | null} A span that the reader has dragged, or that a link has led to. */
  mark = null;
  /** @type {number | null} The pointer's pixel. */
  cursor = null;
  height = 0;
  /** @type {Map<LookData, string>} */
  #labels = new Map();

  /**
   * @param {ReportData} report
   * @param {TimelineData} data
   * @param {(what: "view" | "selection" | "cursor") => void} changed
   */
  constructor(report, data, changed) {
    this.report = report;
    this.data = data;
    this.changed = changed;
    this.axis = new TimeAxis(data);
  }

  /** @param {RowGroup[]} groups */
  showGroups(groups) {
    this.groups = groups;
    this.eventRows = groups.flatMap(({ rows }) => rows.filter((row) => row instanceof EventRow));
    this.layOut();
  }

  layOut() {
    let top = 0;
    for (const group of this.groups) {
      group.top = top;
      top += GROUP_HEADING_HEIGHT;
      for (const row of group.rows) {
        row.top = top;
        top += row.height = group.isOpen
          ? ROW_HEIGHTS[row instanceof CounterRow ? "counter" : row.role]
          : 0;
      }
      if (group.isOpen) top += GROUP_GAP;
      group.height = top - group.top;
    }
    this.height = top;
  }

  /** @param {EventRow} row One that is shown. */
  groupOf(row) {
    return at(
      this.groups,
      this.groups.findIndex(({ rows }) => rows.includes(row)),
    );
  }

  /** @param {EventPlace} place */
  lookOf({ row, index }) {
    return at(this.data.looks, at(row.looks, index));
  }

  /** @param {LookData} look A kernel has its name as on the other pages, and a sample its line. */
  labelOf(look) {
    let label = this.#labels.get(look);
    if (label !== undefined) return label;
    const line = SAMPLED.includes(look.kind)
      ? look.facts.find(([name]) => name === "line")?.[1]
      : undefined;
    if (look.kernel !== null) label = kernelName(this.report, look.kernel).brief;
    else if (line && look.kind === "held") label = `${look.name}, ${line}`;
    else if (line) label = look.kind === "running" ? line : `${line}, ${look.name}`;
    else label = look.name;
    this.#labels.set(look, label);
    return label;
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

  /**
   * The event that is this span, or in a summarised row the one that holds it.
   * @param {RowGroup[]} groups
   * @param {{start: number, end: number}} span
   */
  eventOf(groups, { start, end }) {
    const holders = groups
      .flatMap(({ rows }) => rows.filter((row) => row instanceof EventRow))
      .filter((row) => row.role === "events")
      .map((row) => ({ row, index: firstAtLeast(row.ends, end) }))
      .filter(({ row, index }) => row.start(index) <= start);
    const isIt = (/** @type {EventPlace} */ { row, index }) =>
      row.start(index) === start && row.end(index) === end;
    return {
      exact: holders.find(isIt) ?? null,
      merged: holders.find(({ row, index }) => row.merged?.[index]) ?? null,
    };
  }

  /** The collective that is selected or marked, on each GPU that is shown. */
  get joined() {
    const { selected, mark } = this;
    const start = selected ? selected.row.start(selected.index) : mark?.start;
    const end = selected ? selected.row.end(selected.index) : mark?.end;
    const owners = selected
      ? [this.groupOf(selected.row)]
      : this.groups.filter(({ data }) => data.process === mark?.process);
    const own = owners.flatMap(({ arrivals }) =>
      arrivals.filter((each) => each.start === start && each.end === end),
    )[0];
    if (!own) return [];
    return this.groups.flatMap((group) => {
      const arrival = group.arrivals.find((each) => each.collective === own.collective);
      const { exact, merged } = arrival ? this.eventOf([group], arrival) : {};
      const place = exact ?? merged;
      return arrival && place ? [{ group, arrival, place }] : [];
    });
  }

  /** @param {EventPlace} call The result is the ranges that are drawn over it, from the top. */
  rangesOver({ row: own, index }) {
    return this.groupOf(own)
      .rows.filter((row) => row instanceof EventRow)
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
    this.#previous = this.selected;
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
    this.changed("selection");
  }

  /** From a graph's launch, that is the node that the reader came from. */
  get counterpart() {
    const [selected, previous] = [this.selected, this.#previous];
    const link = selected?.row.links[selected.index];
    const leadsBack =
      link && previous?.row !== selected.row && previous?.row.links[previous.index] === link;
    const isCall = (/** @type {EventPlace} */ each) => this.lookOf(each).kind === "call";
    return leadsBack && isCall(selected) && this.eventRows.includes(previous.row)
      ? previous
      : this.linked[0];
  }

  /**
   * Selects it, and pans if it is out of view.
   * @param {EventPlace | undefined} place
   */
  goTo(place) {
    if (!place) return;
    const { axis } = this;
    const [start, end] = [axis.x(place.row.start(place.index)), axis.x(place.row.end(place.index))];
    if (end <= 0 || start >= axis.width) axis.pan(start - axis.width / 3);
    this.select(place);
  }

  /** The selected event's times, or else the mark's. */
  get focus() {
    const { selected } = this;
    return selected
      ? { start: selected.row.start(selected.index), end: selected.row.end(selected.index) }
      : this.mark;
  }

  zoomToFocus(margin = this.selected ? 0.6 : 0.05) {
    const { focus } = this;
    if (focus && focus.end > focus.start) this.axis.show(focus.start, focus.end, margin);
    this.changed("view");
  }

  /** @param {number} factor Above 1 it zooms out. What is selected and in view stays in view. */
  zoom(factor) {
    const { axis, focus } = this;
    const [from, to] = focus
      ? [Math.max(axis.x(focus.start), 0), Math.min(axis.x(focus.end), axis.width)]
      : [1, 0];
    axis.zoom(factor, from <= to ? (from + to) / 2 : undefined);
    this.changed("view");
  }

  /** @param {StepData | undefined} step */
  showStep(step) {
    if (step) this.axis.show(step.start, step.end, 0.03);
    this.changed("view");
  }

  /** @param {number} direction */
  showNextStep(direction) {
    const middle = this.axis.timeAt(this.axis.width / 2);
    const steps = this.report.steps?.list ?? [];
    this.showStep(
      direction > 0
        ? steps.find(({ start }) => start > middle)
        : steps.filter(({ end }) => end < middle).at(-1),
    );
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
    const [from, to] = axis.window();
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
}
