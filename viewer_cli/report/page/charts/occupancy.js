// Occupancy as one of a launch's figures changes.
import { el, notesView, svg } from "../dom.js";
import { countText } from "../format.js";
import { hideTip, showTip } from "../tooltip.js";

/** @param {CurveData} curve */
function curveView({ title, axis, corners, current: [own, percent], advice }) {
  const [width, left, right, top, bottom] = [300, 52, 292, 8, 112];
  const most = Math.max(own, ...corners.map(([value]) => value), 1);
  const x = (/** @type {number} */ value) => left + (value / most) * (right - left);
  const y = (/** @type {number} */ share) => bottom - (share / 100) * (bottom - top);
  const steps = corners.map(([value, share]) => `V${y(share)}H${x(value)}`).join("");
  const edge = `M${left} ${y(corners[0]?.[1] ?? 0)}${steps}`;
  const stride = 2 ** Math.ceil(Math.log2(most / 4));
  const ticks = [0, 1, 2, 3, 4].map((i) => i * stride).filter((value) => value <= most);
  const chart = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} 146`, role: "img", "aria-label": title },
    [0, 50, 100].flatMap((share) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(share), y2: y(share) }),
      svg("text", { class: "end", x: left - 5, y: y(share) + 4 }, `${share}%`),
    ]),
    ticks.map((value) =>
      svg(
        "text",
        { class: value === most ? "end" : "middle", x: x(value), y: 126 },
        countText(value),
      ),
    ),
    svg("path", { class: "area", d: `${edge}V${bottom}H${left}Z` }),
    svg("path", { class: "edge", d: edge }),
    svg("circle", { class: "dot own", cx: x(own), cy: y(percent), r: 4.5 }),
    svg("text", { class: "middle", x: (left + right) / 2, y: 143 }, axis),
    svg(
      "text",
      { class: "middle", transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` },
      "Occupancy",
    ),
  );
  chart.addEventListener("pointermove", ({ clientX, clientY }) => {
    const box = chart.getBoundingClientRect();
    const corner = corners.find(
      ([value]) => x(value) >= ((clientX - box.left) / box.width) * width,
    );
    if (!corner) return;
    showTip(clientX, clientY, [
      `Up to ${countText(corner[0])}: ${Number(corner[1].toPrecision(3))}%`,
    ]);
  });
  chart.addEventListener("pointerleave", hideTip);
  const key = el(
    "figcaption",
    "legend",
    el(
      "span",
      "",
      el("i", "swatch own"),
      `As launched: ${countText(own)}, for ${Number(percent.toPrecision(3))}%`,
    ),
    el("span", "", el("i", "swatch curve"), "If only this changed"),
  );
  return el("figure", "", el("h3", "", title), chart, key, notesView([advice]));
}

/** @param {CurveData[]} curves */
export function curvesView(curves) {
  return curves.length > 0 && el("div", "curves", curves.map(curveView));
}
