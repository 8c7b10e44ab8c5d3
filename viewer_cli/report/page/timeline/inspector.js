// All that is known of the selected event, or else of the marked span.
import { at, button, el, factsView } from "../dom.js";
import { countOf, countText, durationText, momentText } from "../format.js";
import { hottestLineView, verdictParts } from "../kernel/verdict.js";
import { findingAddress, findingPlaceLink, kernelAddress, placeLink } from "../links.js";
import { numberValue } from "../state.js";
import { findingNote } from "../summary/findings.js";
import { disclosure } from "../widgets.js";
import { KIND_TITLES } from "./palette.js";
import { countersView, totalsView } from "./totals.js";

/** @typedef {import("./model.js").TimelineModel} Inspected */

const MOST_FINDINGS = 12;

/**
 * @param {Inspected} model
 * @param {import("./model.js").EventPlace} place
 */
export function eventTitle(model, place) {
  const merged = place.row.merged?.[place.index];
  const name = model.labelOf(model.lookOf(place));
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
    button(model.labelOf(model.lookOf(place)), () => model.goTo(place), "inline code");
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
 * Innermost first. The frames of Python and of frameworks open on request.
 * @param {Inspected} model
 * @param {import("./model.js").EventPlace} place
 */
function stackView({ report, data }, { row, index }) {
  const { frames, places } = data.stacks;
  const all = [];
  for (let frame = row.stacks?.[index] ?? 0; frame > 0; frame = at(frames, 2 * frame - 2)) {
    all.push(at(places, at(frames, 2 * frame - 1)));
  }
  const list = (/** @type {typeof places} */ some) =>
    el(
      "ol",
      "frames",
      some.map((each) => el("li", "", placeLink(report, each, { text: each.label }))),
    );
  const own = all.filter(({ isOwn }) => isOwn);
  return (
    all.length > 0 &&
    el(
      "section",
      "stack-of-event",
      el("h3", "", "Stack"),
      list(own),
      own.length < all.length &&
        disclosure("frames", "rest", [`All ${all.length} frames`, list(all)]),
    )
  );
}

/** @param {Inspected} model */
function collectiveView(model) {
  const { joined, data } = model;
  const any = joined[0]?.arrival;
  if (!any) return null;
  const line = (/** @type {(typeof joined)[number]} */ { group, arrival: { wait, last }, place }) =>
    el(
      "p",
      "total",
      button(`${data.processWord} ${group.data.process}`, () => model.goTo(place), "inline"),
      el("span", "faint", wait !== null && group.data.process === last && "came last"),
      el("b", "", wait === null ? "wait unknown" : `waited ${durationText(wait)}`),
    );
  const title = `Collective of ${countOf(any.ranks, "rank")}${joined.length < any.ranks ? `, ${joined.length} shown` : ""}`;
  return el("section", "collective", el("h3", "", title), joined.map(line));
}

/**
 * @param {ReportData} report
 * @param {number} id
 */
function kernelGlance(report, id) {
  const { overview, facts, isGroup } = at(report.kernels.list, id);
  const [verdict, reasons] = overview
    ? verdictParts(overview.summary)
    : ["All launches of this shape", ""];
  const finding = report.diagnosis.findings.find((each) => each.kernel === id);
  const open = el(
    "a",
    { class: "button primary", href: kernelAddress(id) },
    isGroup ? "Open graph" : "Open kernel",
  );
  return el(
    "section",
    "glance",
    el("header", "", el("h3", "", verdict), open),
    el("p", "", reasons),
    finding && el("p", "", el("strong", "", finding.title), `. A fix saves ${finding.saving}.`),
    hottestLineView(report, id),
    factsView(facts),
  );
}

/**
 * @param {Inspected} model
 * @param {import("./model.js").EventPlace} selected
 */
function eventView(model, selected) {
  const { row, index } = selected;
  const { kind, kernel, title } = model.lookOf(selected);
  const group = model.groupOf(row);
  const lane = group.rows
    .slice(0, group.rows.indexOf(row) + 1)
    .filter(({ label }) => label)
    .at(-1);
  const merged = [row.looks[index], ...(row.others.get(index) ?? [])].map((look) =>
    model.labelOf(at(model.data.looks, look ?? 0)),
  );
  const others = [...new Set(merged)].slice(1);
  return [
    el(
      "section",
      "event",
      el("p", "kind", el("i", `swatch ${kind}`), title || KIND_TITLES[kind]),
      el("h2", "code", eventTitle(model, selected)),
      el("p", "owner", [group.data.heading, lane?.label].filter(Boolean).join(" · ")),
      factsView(eventFacts(model, selected)),
      others.length > 0 && el("p", "link", `Also among them: ${others.join(", ")}`),
      linkView(model),
    ),
    collectiveView(model),
    kernel !== null && countersView([group], { start: row.start(index), end: row.end(index) }),
    stackView(model, selected),
    kernel !== null && kernelGlance(model.report, kernel),
  ];
}

/** @param {Inspected} model */
function introduction(model) {
  const { report, axis } = model;
  const markView = () => {
    const [start, end] = axis.window();
    model.mark = { start, end, process: null };
    model.select(null);
  };
  const links = report.diagnosis.findings
    .slice(0, MOST_FINDINGS)
    .map((finding) =>
      el("li", "", el("a", { href: findingAddress(report, finding) }, finding.title)),
    );
  return [
    el(
      "section",
      "glance",
      el(
        "p",
        "empty",
        "Click an event, or press ↓, to see its details. Drag to pan, and turn the wheel with Ctrl to zoom.",
      ),
      el("p", "empty", "Drag with Shift, or on the ruler, for the totals of a span."),
      el("p", "", button("Totals of this view", markView)),
    ),
    links.length > 0 && el("section", "", el("h3", "", "Findings"), el("ol", "findings", links)),
  ];
}

/** @param {Inspected} model */
export function inspectorContent(model) {
  const { report, selected, mark } = model;
  const finding =
    typeof mark?.process === "number" &&
    report.diagnosis.findings[(numberValue("finding") ?? 0) - 1];
  const note = finding && findingNote(report, finding, findingPlaceLink(report, finding));
  if (selected) return [note, ...eventView(model, selected)];
  if (mark) return [note, collectiveView(model), ...totalsView(model, mark)];
  return introduction(model);
}
