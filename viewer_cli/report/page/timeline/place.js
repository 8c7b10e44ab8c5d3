// The timeline's state as keys of the address. A link names only a place: a mark, a step, a kernel
// or a text to find. The window and the selection are worked out from that, and then written too.
import { parseSpan, spanText } from "../format.js";
import { amend, listValue, numberValue, value } from "../state.js";
import { EventRow } from "./rows.js";

/** @typedef {import("./model.js").TimelineModel} Model */

const MARK_MARGIN = 1.2;
const COLLECTIVE_MARGIN = 0.3;
const LEAST_NS_AROUND_MARK = 50_000;

/**
 * @param {Model} model
 * @param {string} text GROUP.ROW.INDEX
 */
function eventNamed({ groups }, text) {
  const [id, place = NaN, index = NaN] = text.split(".").map(Number);
  const row = groups.find((group) => group.id === id)?.rows[place];
  return row instanceof EventRow && row.starts[index] !== undefined ? { row, index } : null;
}

/**
 * @param {Model} model
 * @param {import("./model.js").Mark} mark
 */
function goToMark(model, mark) {
  const { axis, groups } = model;
  if (2 * (axis.placeOf(mark.end) - axis.placeOf(mark.start)) < mark.end - mark.start)
    axis.fold(false);
  model.select(
    model.eventOf(
      groups.filter(({ data }) => data.process === mark.process),
      mark,
    ).exact,
  );
  const spans = [mark, ...model.joined.map(({ arrival }) => arrival)];
  const [start, end] = [
    Math.min(...spans.map((each) => each.start)),
    Math.max(...spans.map((each) => each.end)),
  ];
  axis.show(start, end, spans.length > 1 ? COLLECTIVE_MARGIN : MARK_MARGIN, LEAST_NS_AROUND_MARK);
}

/**
 * @param {Model} model
 * @param {import("./matches.js").Matches} matches
 */
function goToPlace(model, matches) {
  const { axis, data } = model;
  const { steps } = model.report;
  const numbered = (/** @type {number | null | undefined} */ number) =>
    steps?.list.find((step) => step.number === number);
  const step = numbered(numberValue("step")) ?? numbered(steps?.typical);
  if (step) model.showStep(step);
  else axis.show(...data.busiest, 0.03);
  if (model.selected) model.goTo(model.selected);
  else matches.go(1);
}

/**
 * Makes the model what the address says. The result tells what of that it does not have.
 * @param {Model} model
 * @param {import("./matches.js").Matches} matches
 */
export function restore(model, matches) {
  const { axis, data, report } = model;
  for (const group of model.groups) group.isOpen = !listValue("closed").has(String(group.id));
  model.layOut();
  axis.fold(value("fold") !== "0");
  const inTrace = (/** @type {[number, number] | null} */ span) =>
    span && span[0] <= data.end && span[1] >= data.start ? span : null;
  const [time, mark] = [inTrace(parseSpan(value("time"))), inTrace(parseSpan(value("mark")))];
  model.mark = mark && {
    start: Math.max(mark[0], data.start),
    end: Math.min(mark[1], data.end),
    process: numberValue("on"),
  };
  const event = eventNamed(model, value("event") ?? "");
  model.select(event);
  matches.search();
  if (time) axis.show(...time);
  else if (model.mark) goToMark(model, model.mark);
  else goToPlace(model, matches);

  const spanAdvice = " Write FROM:TO with units, such as 14s:14.1s.";
  /** @type {[string, unknown, string][]} */
  const asked = [
    ["time", time, spanAdvice],
    ["mark", mark, spanAdvice],
    ["event", event, ""],
    ["step", report.steps?.list.some((step) => step.number === numberValue("step")), ""],
    ["kernel", report.kernels.list[numberValue("kernel") ?? -1], ""],
  ];
  return asked
    .filter(([key, found]) => value(key) !== null && !found)
    .map(([key, , advice]) => `This timeline has no ${key} “${value(key) ?? ""}”.${advice}`);
}

/**
 * @param {Model} model
 * @param {number} scrolled
 */
export function save(model, scrolled) {
  const { axis, selected, mark, groups } = model;
  const group = selected && model.groupOf(selected.row);
  amend({
    time: spanText(...axis.window()),
    event: group && `${group.id}.${group.rows.indexOf(selected.row)}.${selected.index}`,
    mark: mark && spanText(mark.start, mark.end),
    on: mark?.process,
    // A finding goes with the mark that its link has set.
    finding: typeof mark?.process === "number" ? value("finding") : null,
    step: null,
    fold: axis.isFolded ? null : 0,
    closed: groups.flatMap(({ id, isOpen }) => (isOpen ? [] : [id])).join() || null,
    top: Math.round(scrolled),
  });
}
