// Counters over the time of one launch.
import { el, svg } from "../dom.js";
import { amountText, durationText } from "../format.js";
import { hideTip, showTip } from "../tooltip.js";

/** @param {SamplesData} samples */
export function samplesChart({ ns, lanes }) {
  const laneView = (/** @type {SamplesData["lanes"][number]} */ { label, unit, full, values }) => {
    const column = (/** @type {number | null} */ value, /** @type {number} */ i) =>
      value === null ? "" : `M${i} 100v${-2 - Math.min(98, (98 * value) / (full || 1))}h1V100Z`;
    const box = { viewBox: `0 0 ${values.length} 100`, preserveAspectRatio: "none" };
    const chart = svg(
      "svg",
      { ...box, role: "img", "aria-label": label },
      svg("path", { d: values.map(column).join("") }),
    );
    chart.addEventListener("pointermove", ({ clientX, clientY }) => {
      const { left, width } = chart.getBoundingClientRect();
      const share = Math.max(0, clientX - left) / width;
      const value = values[Math.floor(share * values.length)] ?? null;
      const text = value === null ? "no value" : amountText(value, unit);
      showTip(clientX, clientY, [
        el("strong", "", `${label}: ${text}`),
        ` at ${durationText(share * ns)}`,
      ]);
    });
    chart.addEventListener("pointerleave", hideTip);
    return [el("span", "", label), chart];
  };
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => el("small", "", durationText(share * ns)));
  return el("figure", "samples", lanes.flatMap(laneView), el("div", "", ticks));
}
