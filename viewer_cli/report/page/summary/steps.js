// The time of each step. A bar opens its step on the timeline.
import { card, el, notesView, svg } from "../dom.js";
import { countOf, countText, durationText, roundStep } from "../format.js";
import { stepAddress } from "../links.js";
import { withTip } from "../tooltip.js";

const BOX = { width: 520, height: 116, left: 52, right: 516, top: 8, bottom: 98 };
const NAMED_OUTLIERS = 4;
// A warm-up can take a thousand steps' time, so the axis ends at this many medians.
const MOST_MEDIANS = 4;

/** @param {StepsData} steps */
function stepsChart({ list, medianNs, typical }) {
  const { width, height, left, right, top, bottom } = BOX;
  const longest = Math.max(
    ...list.map((step) => (step.kind === "warm-up" ? 0 : step.ns)),
    medianNs,
  );
  const full = 1.15 * Math.min(longest, MOST_MEDIANS * medianNs) || 1;
  const y = (/** @type {number} */ ns) => bottom - Math.min(ns / full, 1) * (bottom - top);
  const pitch = Math.min((right - left) / list.length, 40);
  const bar = (/** @type {StepData} */ step, /** @type {number} */ i) => {
    const x = left + i * pitch;
    const across = { x, width: pitch > 3 ? 0.8 * pitch : pitch };
    const title = `Step ${step.number}: ${durationText(step.ns)}`;
    const attributes = {
      href: stepAddress(step),
      class: `step ${step.kind}`,
      "aria-label": title,
      tabindex: -1,
    };
    const link = svg(
      "a",
      attributes,
      svg("rect", { class: "hit", x, width: pitch, y: top, height: bottom - top }),
      svg("rect", {
        ...across,
        y: Math.min(y(step.ns), bottom - 1),
        height: Math.max(1, bottom - y(step.ns)),
      }),
      step.ns > full && svg("rect", { class: "break", ...across, y: top + 6, height: 3 }),
    );
    return withTip(link, () => [
      el("strong", "", title),
      el("div", "", `GPU busy: ${durationText(step.busyNs)}`),
      el("div", "faint", step.number === typical ? "typical" : step.kind),
    ]);
  };
  const [tick, stride] = [roundStep(full / 4), roundStep(44 / pitch)];
  const ticks = [0, 1, 2, 3, 4].map((i) => i * tick).filter((ns) => ns <= full);
  return svg(
    "svg",
    { class: "chart steps", viewBox: `0 0 ${width} ${height}`, "aria-label": "The steps' times" },
    ticks.flatMap((ns) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(ns), y2: y(ns) }),
      svg("text", { class: "end", x: left - 6, y: y(ns) + 4 }, ns ? durationText(ns) : "0"),
    ]),
    list.map(bar),
    svg("line", { class: "median", x1: left, x2: right, y1: y(medianNs), y2: y(medianNs) }),
    list.map(
      (step, i) =>
        i % stride === 0 &&
        svg(
          "text",
          { class: "middle", x: left + (i + 0.4) * pitch, y: height - 3 },
          String(step.number),
        ),
    ),
  );
}

/** @param {StepsData} steps */
export function stepsCard(steps) {
  const { list, count, typical, owner, loop } = steps;
  const link = (/** @type {StepData} */ step) =>
    el("a", { href: stepAddress(step) }, `step ${step.number} (${durationText(step.ns)})`);
  const outliers = list.filter((step) => step.kind === "outlier").sort((a, b) => b.ns - a.ns);
  const named = outliers.slice(0, NAMED_OUTLIERS).flatMap((step, i) => [i > 0 && ", ", link(step)]);
  const leftOut = list.some((step) => step.kind === "warm-up" || step.kind === "cut");
  return card(
    [
      el("h2", "", "Steps"),
      el("span", "faint", [countOf(count, "step"), loop, owner].filter(Boolean).join(" · ")),
    ],
    stepsChart(steps),
    el(
      "p",
      "step-links",
      "Typical: ",
      list.filter((step) => step.number === typical).map(link),
      ". ",
      named.length > 0 && [outliers.length > 1 ? "Slowest outliers: " : "Outlier: ", ...named, "."],
    ),
    notesView([
      "The dashed line is the median." +
        (leftOut ? " Grey steps are warm-up or not whole, and do not count in it." : "") +
        (list.length < count
          ? ` Each bar is the longest of about ${countText(Math.round(count / list.length))} steps.`
          : ""),
    ]),
  );
}
