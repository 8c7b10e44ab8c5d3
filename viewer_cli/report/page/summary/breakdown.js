// Where the wall time went.
import { card, el, notesView, styled } from "../dom.js";
import { withTip } from "../tooltip.js";

/** @param {TimePartData} part */
function partClass(part) {
  if (part.ofWorking === null) return "part once";
  return `part ${part.key.startsWith("idle") ? "idle" : part.key}`;
}

/**
 * @param {string} label
 * @param {BreakdownData} breakdown
 * @param {boolean} isWorkingOnly
 */
function breakdownBar(label, breakdown, isWorkingOnly) {
  const parts = breakdown.parts.filter((part) => !isWorkingOnly || part.ofWorking !== null);
  const total = parts.reduce((sum, part) => sum + part.ns, 0);
  const segment = (/** @type {TimePartData} */ part) => {
    const share = (isWorkingOnly ? part.ofWorking : null) ?? part.ofWall;
    const text = part.ns > 0.3 * total && el("span", "", part.label);
    const node = el("span", { class: partClass(part), "data-part": part.key }, text);
    return withTip(styled(node, { "flex-grow": (1000 * part.ns) / total }), () => [
      el("strong", "", part.label),
      el("div", "", `${part.group}: ${part.time}, ${share}`),
    ]);
  };
  return [
    el("span", { class: "label", title: label }, label),
    el("span", "time", isWorkingOnly ? breakdown.working : breakdown.wall),
    el("span", { class: "stack", "aria-hidden": "true" }, parts.map(segment)),
  ];
}

/**
 * @param {BreakdownData} breakdown
 * @param {BreakdownData | null} baseline
 */
function partsTable(breakdown, baseline) {
  const oldParts = baseline?.parts ?? [];
  const gone = oldParts.filter(({ key }) => !breakdown.parts.some((part) => part.key === key));
  const columns = ["Time", "Wall", "Working", ...(breakdown.step ? ["A step"] : [])];
  const row = (/** @type {TimePartData} */ part) => {
    const texts = gone.includes(part) ? [] : [part.time, part.ofWall, part.ofWorking, part.inStep];
    const before = oldParts.find(({ key }) => key === part.key)?.time;
    return el(
      "tr",
      { "data-part": part.key },
      el("td", "", el("i", `swatch ${partClass(part)}`), part.label),
      baseline && el("td", "number before", before ?? "–"),
      columns.map((_, i) => el("td", "number", texts[i] ?? (i === 0 ? "–" : ""))),
    );
  };
  const all = [...breakdown.parts, ...gone];
  const titles = [...(baseline ? ["Baseline"] : []), ...columns];
  const groupRows = (/** @type {string} */ group, /** @type {number} */ index) => [
    el(
      "tr",
      "",
      el("th", "", group),
      titles.map((title) => el("th", "number", index === 0 && title)),
    ),
    ...all.filter((part) => part.group === group).map(row),
  ];
  const groups = [...new Set(all.map((part) => part.group))];
  return el("table", "parts", el("tbody", "", groups.flatMap(groupRows)));
}

/**
 * @param {DiagnosisData} diagnosis
 * @param {BreakdownData} breakdown
 * @param {StepsData | null} steps
 */
export function breakdownCard({ gpus, baseline, notes, wallNote }, breakdown, steps) {
  const hasWorking = breakdown.busy !== null;
  const bars = el(
    "div",
    "stacks",
    breakdownBar("Wall time", breakdown, false),
    hasWorking && breakdownBar("Working time", breakdown, true),
    gpus.flatMap((gpu) => breakdownBar(gpu.name, gpu, true)),
    baseline?.busy ? breakdownBar("Baseline, working", baseline, true) : null,
  );
  const stepNote =
    breakdown.step && steps && breakdown.step !== steps.median
      ? `The working time is ${breakdown.step} a step. That is a mean, without the cost of tracing, whereas ${steps.median} is the median as measured.`
      : "";
  const node = card(
    "Where the time went",
    bars,
    partsTable(breakdown, baseline),
    notesView([wallNote, stepNote, ...notes]),
  );
  // Parts of one group look alike, so pointing at one picks it out in the bars and in the table.
  node.addEventListener("pointerover", ({ target }) => {
    const keyOf = (/** @type {Element | null} */ each) => each?.getAttribute("data-part");
    const key = target instanceof Element ? keyOf(target.closest("[data-part]")) : null;
    for (const each of node.querySelectorAll("[data-part]")) {
      each.classList.toggle("other", Boolean(key) && keyOf(each) !== key);
    }
  });
  return node;
}
