// Occupancy as one of a launch's figures changes.
import { el, notesView, svg } from "../dom.js";
import { countText } from "../format.js";
import { hideTip, showTip } from "../tooltip.js";

/** @param {CurveData} curve */
function curveView({ title, corners, current: [own, percent], advice }) {
  const [width, left, right, top, bottom] = [300, 38, 290, 20, 124];
  const most = Math.max(own, ...corners.map(([value]) => value), 1);
  const x = (/** @type {number} */ value) => left + (value / most) * (right - left);
  const y = (/** @type {number} */ share) => bottom - (share / 100) * (bottom - top);
  const steps = corners.map(([value, share]) => `V${y(share)}H${x(value)}`).join("");
  const edge = `M${left} ${y(corners[0]?.[1] ?? 0)}${steps}`;
  const stride = 2 ** Math.ceil(Math.log2(most / 4));
  const ticks = [0, 1, 2, 3, 4].map((i) => i * stride).filter((value) => value <= most);
  const isLate = x(own) > width / 2;
  const chart = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} 144`, role: "img", "aria-label": title },
    [0, 50, 100].flatMap((share) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(share), y2: y(share) }),
      svg("text", { class: "end", x: left - 5, y: y(share) + 4 }, `${share}%`),
    ]),
    ticks.map((value) =>
      svg(
        "text",
        { class: value === most ? "end" : "middle", x: x(value), y: 140 },
        countText(value),
      ),
    ),
    svg("path", { class: "area", d: `${edge}V${bottom}H${left}Z` }),
    svg("path", { class: "edge", d: edge }),
    svg("circle", { class: "dot own", cx: x(own), cy: y(percent), r: 4.5 }),
    svg(
      "text",
      {
        class: `strong halo ${isLate ? "end" : ""}`,
        x: x(own) + (isLate ? 4 : -4),
        y: y(percent) - 9,
      },
      `${countText(own)}: ${Number(percent.toPrecision(3))}%`,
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
  return el("figure", "", el("h3", "", title), chart, notesView([advice]));
}

/** @param {CurveData[]} curves */
export function curvesView(curves) {
  return curves.length > 0 && el("div", "curves", curves.map(curveView));
}
