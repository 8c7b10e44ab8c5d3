// What lies in the marked span. Events that reach beyond it count with the part inside.
import { button, el, factsView } from "../dom.js";
import { amountText, countText, durationText, momentText, shareText } from "../format.js";
import { kernelLink } from "../links.js";
import { shortList } from "../widgets.js";
import { CounterRow, EventRow, firstAtLeast } from "./rows.js";

/** @typedef {import("./model.js").TimelineModel} Model */
/** @typedef {{start: number, end: number}} Span */

const FIRST_NAMES = 5;
const MOST_NAMES = 50;

/**
 * @param {EventRow} row
 * @param {Span} span
 * @param {(index: number, start: number, end: number) => void} visit
 */
function forEachInside(row, { start, end }, visit) {
  for (let i = firstAtLeast(row.ends, start + 1); row.start(i) < end; i++) {
    visit(i, Math.max(start, row.start(i)), Math.min(end, row.end(i)));
  }
}

/**
 * How long any of the rows was busy.
 * @param {EventRow[]} rows
 * @param {Span} span
 */
function busyIn(rows, span) {
  /** @type {[number[], number[]]} */
  const [starts, ends] = [[], []];
  for (const row of rows) {
    forEachInside(row, span, (i, start, end) => {
      starts.push(start);
      ends.push(row.merged?.[i] ? start + row.busyBefore(end) - row.busyBefore(start) : end);
    });
  }
  // A union's length stays the same if starts and ends are paired in order.
  const sortedEnds = Float64Array.from(ends).sort();
  return Float64Array.from(starts)
    .sort()
    .reduce(
      (sum, start, i) => sum + (sortedEnds[i] ?? 0) - Math.max(start, sortedEnds[i - 1] ?? start),
      0,
    );
}

/**
 * @param {Model} model
 * @param {string} title
 * @param {EventRow[]} rows
 * @param {Span} span
 */
function namesView(model, title, rows, span) {
  /** @type {Map<string, {ns: number, count: number, kernel: number | null}>} */
  const sums = new Map();
  for (const row of rows) {
    forEachInside(row, span, (index, start, end) => {
      const [look, merged] = [model.lookOf({ row, index }), row.merged?.[index] ?? 0];
      const name = merged ? "short events, drawn as one" : model.labelOf(look);
      const sum = sums.get(name) ?? { ns: 0, count: 0, kernel: merged ? null : look.kernel };
      sum.ns += merged ? row.busyBefore(end) - row.busyBefore(start) : end - start;
      sum.count += merged || 1;
      sums.set(name, sum);
    });
  }
  const lines = [...sums]
    .sort(([, a], [, b]) => b.ns - a.ns)
    .slice(0, MOST_NAMES)
    .map(([name, { ns, count, kernel }]) =>
      el(
        "p",
        "total",
        kernel === null
          ? el("span", { class: "code", title: name }, name)
          : kernelLink(model.report, kernel),
        el("span", "faint", rows[0]?.role === "idle" ? "" : `${countText(count)}×`),
        el("b", "", durationText(ns)),
      ),
    );
  return (
    lines.length > 0 && el("section", "", el("h3", "", title), shortList(title, lines, FIRST_NAMES))
  );
}

/**
 * The means of a GPU's counter lanes.
 * @param {import("./rows.js").RowGroup[]} groups
 * @param {Span} span
 */
export function countersView(groups, { start, end }) {
  /** @type {[string, string][]} */
  const facts = groups
    .flatMap(({ rows }) => rows.filter((row) => row instanceof CounterRow))
    .flatMap((row) => {
      const mean = row.mean(start + 1, end);
      return Number.isNaN(mean)
        ? []
        : [/** @type {[string, string]} */ ([row.label, amountText(mean, row.data.unit)])];
    });
  return (
    facts.length > 0 &&
    el("section", "sampled", el("h3", "", "Mean of the samples that touch it"), factsView(facts))
  );
}

/**
 * @param {Model} model
 * @param {import("./model.js").Mark} mark
 */
export function totalsView(model, mark) {
  const groups = model.groups.filter(({ data }) => (mark.process ?? data.process) === data.process);
  const gpus = groups.filter(({ data }) => data.isGpu);
  const rowsOf = (/** @type {typeof groups} */ some, role = "events") =>
    some
      .flatMap(({ rows }) => rows.filter((row) => row instanceof EventRow))
      .filter((row) => row.role === role);
  const ofKind = (/** @type {string} */ kind) =>
    rowsOf(groups).filter((row) => model.lookOf({ row, index: 0 }).kind === kind);
  const ns = mark.end - mark.start;
  const busyView = (/** @type {(typeof gpus)[number]} */ gpu) => {
    const busy = busyIn(rowsOf([gpu]), mark);
    // A kernel that never ended has no record.
    const text =
      busy === 0
        ? "No recorded work"
        : `Busy ${durationText(busy)} (${shareText(busy / (ns || 1))}), idle ${durationText(ns - busy)}`;
    return el("p", "busy", el("span", "faint", gpu.data.heading), el("b", "", text));
  };
  return [
    el(
      "section",
      "event",
      el("p", "kind", el("i", "swatch marked"), "Marked span"),
      el(
        "header",
        "",
        el("h2", "", durationText(ns)),
        button("Zoom to it", () => model.zoomToFocus()),
      ),
      el("p", "faint", `From ${momentText(mark.start, 1)}`),
      gpus.slice(0, MOST_NAMES).map(busyView),
    ),
    namesView(model, "GPU work", rowsOf(gpus), mark),
    namesView(model, "The CPU in the GPU's gaps", rowsOf(gpus, "idle"), mark),
    namesView(model, "CUDA calls", ofKind("call"), mark),
    namesView(model, "NVTX ranges", ofKind("range"), mark),
    gpus.length === 1 && countersView(gpus, mark),
  ];
}
