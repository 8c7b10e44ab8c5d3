// All that is known of the selected event.
import { at, button, el, factsView } from "../dom.js";
import { countText, durationText, momentText } from "../format.js";
import { hottestLineView, verdictParts } from "../kernel/page.js";
import { address, kernelName } from "../links.js";
import { KIND_TITLES } from "./palette.js";

/** @typedef {import("./model.js").TimelineModel} Inspected */

/**
 * @param {Inspected} model
 * @param {import("./model.js").EventPlace} place
 */
export function eventTitle(model, place) {
  const merged = place.row.merged?.[place.index];
  const { name } = model.lookOf(place);
  return merged ? `${countText(merged)} events, among them ${name}` : name;
}

/**
 * @param {Inspected} model
 * @param {import("./model.js").EventPlace} place
 */
export function eventFacts(model, place) {
  const { row, index } = place;
  const { kind, remark, profilerTime, facts: given } = model.lookOf(place);
  const isMerged = Boolean(row.merged?.[index]);
  /** @type {[string, string][]} */
  const facts = [
    ["Start", momentText(row.start(index), 1)],
    [
      isMerged ? "Together" : "Duration",
      kind === "mark" ? "" : durationText(row.sum(index, index + 1)),
    ],
    ["Of that, the profiler's", isMerged ? "" : profilerTime],
    [kind === "transfer" ? "Size" : "Note", isMerged ? "" : remark],
    ["Timed", kind === "replayed" && !isMerged ? "by its counters, in a replay" : ""],
  ];
  return [...facts.filter(([, text]) => text), ...(isMerged ? [] : given)];
}

/** @param {Inspected} model */
function linkView(model) {
  const { selected, linked } = model;
  const other = linked[0];
  if (!selected || !other) return null;
  const isCall = model.lookOf(selected).kind === "call";
  const [call, work] = isCall ? [selected, other] : [other, selected];
  const wait = work.row.start(work.index) - call.row.end(call.index);
  const when = wait > 0 ? `${durationText(wait)} after the call` : "during the call";
  const jump = (/** @type {import("./model.js").EventPlace} */ place) =>
    button(model.lookOf(place).name, () => model.goTo(place), "inline code");
  const ranges = model.rangesOver(call).map((range) => el("li", "", jump(range)));
  const submission = el(
    "p",
    "link",
    isCall ? "Submitted " : "Submitted by ",
    jump(other),
    `${isCall && linked.length > 1 ? " and more" : ""}. It started ${when}.`,
  );
  return [
    submission,
    ranges.length > 0 && el("ol", { class: "path", "aria-label": "NVTX ranges" }, ranges),
  ];
}

/**
 * @param {ReportData} report
 * @param {number} id
 */
function kernelGlance(report, id) {
  const { overview, facts, isGraph } = at(report.kernels.list, id);
  const [verdict, reasons] = overview
    ? verdictParts(overview.summary)
    : ["All launches of this shape", ""];
  const finding = report.diagnosis.findings.find((each) => each.kernel === id);
  return el(
    "div",
    "glance",
    el(
      "header",
      "",
      el("h2", "", verdict),
      el(
        "a",
        { class: "button primary", href: address("kernel", { id }) },
        isGraph ? "Open graph" : "Open kernel",
      ),
    ),
    el("p", "", reasons),
    finding && el("p", "", el("strong", "", finding.title), `. A fix saves ${finding.saving}.`),
    hottestLineView(report, id),
    factsView(facts),
  );
}

/**
 * @param {ReportData} report
 * @param {Inspected} model
 */
export function inspectorContent(report, model) {
  const { selected } = model;
  if (!selected) {
    return [
      el(
        "p",
        "empty",
        "Click an event, or press ↓, to see its details. Turn the wheel to zoom, drag to pan, and drag with Shift to choose a window.",
      ),
    ];
  }
  const { kind, kernel, title: kindTitle } = model.lookOf(selected);
  const isOneKernel = kernel !== null && !selected.row.merged?.[selected.index];
  const title = isOneKernel ? kernelName(report, kernel).brief : eventTitle(model, selected);
  return [
    el(
      "div",
      "event",
      el("p", "kind", el("i", `swatch ${kind}`), kindTitle || KIND_TITLES[kind]),
      el("h2", "code", title),
      factsView(eventFacts(model, selected)),
      linkView(model),
    ),
    kernel !== null && kernelGlance(report, kernel),
  ];
}
