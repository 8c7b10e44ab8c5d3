// Arithmetic against bytes moved, on logarithmic axes.
import { at, card, choices, el, notesView, refill, svg } from "../dom.js";
import { durationText, prefixedText, shareText } from "../format.js";
import { address, kernelLink, kernelName } from "../links.js";
import { withTip } from "../tooltip.js";

/**
 * @typedef {object} RoofPoint
 * @property {RooflineData} roofline
 * @property {RooflineLevelData} level
 * @property {string} name
 * @property {string} label
 * @property {string} style
 * @property {number} radius
 * @property {string} [href]
 */

const ROOF_BOX = { width: 760, height: 330, left: 58, top: 12, bottom: 290 };

/**
 * Over whole powers of ten.
 * @param {number[]} values
 * @param {number} from
 * @param {number} to
 */
function logScale(values, from, to) {
  const logs = values.map(Math.log10).filter(Number.isFinite);
  const low = Math.floor(Math.min(...logs));
  const high = Math.max(Math.max(...logs), low + 1);
  const stride = Math.ceil((high - low) / 10);
  const count = Math.floor((high - low) / stride) + 1;
  return {
    low: 10 ** low,
    high: 10 ** high,
    ticks: Array.from({ length: count }, (_, i) => 10 ** (low + i * stride)),
    place: (/** @type {number} */ value) =>
      from + ((Math.log10(value) - low) / (high - low)) * (to - from),
  };
}

/** @typedef {RoofPoint & {x: number, y: number}} PlacedPoint */

/** @param {PlacedPoint} point */
function roofDot({ roofline, level, name, style, radius, href, x, y }) {
  const dot = svg("circle", { class: `dot ${style}`, cx: x, cy: y, r: radius });
  return withTip(href ? svg("a", { href, "aria-label": name }, dot) : dot, () => [
    el("strong", "", name),
    el("div", "", `${roofline.operation}: ${roofline.achievedText} of ${roofline.peakText}`),
    el("div", "", `${level.name}: ${level.intensityText ?? ""}`),
  ]);
}

/** @param {PlacedPoint[]} points Each label goes beside its dot, where there is the most room. */
function roofLabels(points) {
  const taken = points.map(({ x, y, radius }) => ({ x, y, radius }));
  const room = (/** @type {{x: number, y: number, radius: number}} */ { x, y, radius }) =>
    taken.reduce(
      (least, each) => Math.min(least, Math.hypot(each.x - x, each.y - y) - each.radius - radius),
      0,
    );
  const labelView = (/** @type {PlacedPoint} */ { x, y, label, radius: own }) => {
    const radius = 3 + 3.5 * label.length;
    const [across, down] = [own + radius + 1, own + 8];
    const places = [
      [across, 0],
      [-across, 0],
      [0, down],
      [0, -down],
      [across + 14, 0],
      [-across - 14, 0],
    ].map(([dx = 0, dy = 0]) => ({ x: x + dx, y: y + dy, radius }));
    const best = places.reduce((a, b) => (room(b) > room(a) ? b : a));
    taken.push(best);
    return svg("text", { class: "strong middle halo", x: best.x, y: best.y + 4 }, label);
  };
  return points.filter((point) => point.label).map(labelView);
}

/**
 * @param {RooflineData[]} ceilings
 * @param {RooflineLevelData[]} slopes
 * @param {RoofPoint[]} points
 */
function rooflineChart(ceilings, slopes, points) {
  const { width, height, left, top, bottom } = ROOF_BOX;
  const title = (/** @type {RooflineData} */ each) => `${each.operation}, ${each.peakText}`;
  const right = width - 8 - 6 * Math.max(...ceilings.map((each) => title(each).length));
  const peak = Math.max(...ceilings.map((each) => each.peak));
  const rates = points.map((point) => point.roofline.achieved / 2);
  const y = logScale([peak * 2.5, peak / 50, ...rates], bottom, top);
  const intensities = points.flatMap(({ level }) =>
    [0.5, 3].map((k) => k * (level.intensity ?? 1)),
  );
  const ridges = slopes.flatMap((level) => [0.05, 12].map((k) => (k * peak) / level.bandwidth));
  const x = logScale([...intensities, ...ridges], left, right);
  const line = (
    /** @type {string} */ style,
    /** @type {number[]} */ [x1 = 1, y1 = 1, x2 = 1, y2 = 1],
  ) =>
    svg("line", {
      class: style,
      x1: x.place(x1),
      y1: y.place(y1),
      x2: x.place(x2),
      y2: y.place(y2),
    });

  const slopeView = (/** @type {RooflineLevelData} */ { name, bandwidth, bandwidthText }) => {
    const from = Math.max(x.low, y.low / bandwidth);
    const [x1, y1] = [x.place(from), y.place(from * bandwidth)];
    const [x2, y2] = [x.place(peak / bandwidth), y.place(peak)];
    const turn = Math.atan2(y2 - y1, x2 - x1);
    const transform = `translate(${x2} ${y2}) rotate(${(turn * 180) / Math.PI})`;
    return [
      line(`roof ${levelStyle(name)}`, [from, from * bandwidth, peak / bandwidth, peak]),
      svg("text", { class: "end", transform, x: -26, y: -5 }, `${name}, ${bandwidthText}`),
    ];
  };
  const fastest = Math.max(...slopes.map((level) => level.bandwidth));
  let labelY = -Infinity;
  const ceilingView = (/** @type {RooflineData} */ each) => {
    labelY = Math.max(y.place(each.peak) + 4, labelY + 12);
    return [
      line("roof", [Math.max(x.low, each.peak / fastest), each.peak, x.high, each.peak]),
      svg("text", { x: right + 6, y: labelY }, title(each)),
    ];
  };
  const placed = points.map((point) => ({
    ...point,
    x: x.place(point.level.intensity ?? 1),
    y: y.place(point.roofline.achieved),
  }));
  return svg(
    "svg",
    { class: "chart roofline", viewBox: `0 0 ${width} ${height}`, "aria-label": "Roofline" },
    x.ticks.flatMap((tick) => [
      line("grid", [tick, y.low, tick, y.high]),
      svg("text", { class: "middle", x: x.place(tick), y: bottom + 16 }, prefixedText(tick)),
    ]),
    y.ticks.flatMap((tick) => [
      line("grid", [x.low, tick, x.high, tick]),
      svg("text", { class: "end", x: left - 6, y: y.place(tick) + 4 }, prefixedText(tick)),
    ]),
    svg(
      "text",
      { class: "middle", x: (left + right) / 2, y: height - 5 },
      "Operations for each byte",
    ),
    svg(
      "text",
      { class: "middle", transform: "translate(10 150) rotate(-90)" },
      "Operations a second",
    ),
    slopes.flatMap(slopeView),
    [...ceilings].sort((a, b) => b.peak - a.peak).flatMap(ceilingView),
    placed.map(roofDot),
    roofLabels(placed),
  );
}

/** @param {string} name */
function levelStyle(name) {
  return `level-${name.toLowerCase()}`;
}

/**
 * @param {RooflineData} roofline
 * @param {RooflineData | null} before
 */
export function kernelRoofline(roofline, before) {
  const pointsOf = (/** @type {RooflineData} */ own) =>
    own.levels
      .filter((level) => level.intensity !== null)
      .map((level) => ({
        roofline: own,
        level,
        name: own === before ? "Baseline" : "This launch",
        label: own === before ? "" : level.name,
        style: `${levelStyle(level.name)} ${own === before ? "hollow" : ""}`,
        radius: 6,
      }));
  const points = [...(before ? pointsOf(before) : []), ...pointsOf(roofline)];
  const legend =
    `Each dot is the kernel's ${roofline.operation} work against the bytes of one level. ` +
    `Near a slope that level is the limit, and near the flat roof arithmetic is.` +
    (before ? " Rings are the baseline." : "");
  return el("figure", "", rooflineChart([roofline], roofline.levels, points), notesView([legend]));
}

const NUMBERED_POINTS = 10;

/** @param {ReportData} report */
export function programRoofline(report) {
  const { list } = report.kernels;
  const kernels = list.flatMap(({ overview, totalNs }, id) =>
    overview?.roofline ? [{ id, roofline: overview.roofline, ns: totalNs ?? 0 }] : [],
  );
  if (kernels.length === 0) {
    const why = list.some((kernel) => kernel.overview)
      ? "No profiled kernel has counted floating-point or tensor work."
      : "This needs counters. Record with --set detailed.";
    return card("Roofline", el("p", "empty", why));
  }
  const allNs = list.reduce((sum, kernel) => sum + (kernel.totalNs ?? 0), 0) || 1;
  const shownNs = kernels.reduce((sum, kernel) => sum + kernel.ns, 0);
  const costliest = at(kernels, 0);
  // Peaks follow the measured clock, so each roof is that of its costliest kernel.
  const ceilings = new Map(
    kernels.map(({ roofline }) => /** @type {const} */ ([roofline.operation, roofline])).reverse(),
  );
  const slopes = [...costliest.roofline.levels].reverse();
  const figure = el("figure");
  const draw = (/** @type {number} */ index) => {
    const slope = at(slopes, index);
    const points = kernels.flatMap(({ id, roofline, ns }, rank) => {
      const level = roofline.levels.find((each) => each.name === slope.name && each.intensity);
      if (!level) return [];
      const label = rank < NUMBERED_POINTS ? String(rank + 1) : "";
      const radius = 4 + 6 * Math.sqrt(ns / (costliest.ns || 1));
      const [name, href] = [kernelName(report, id).brief, address("kernel", { id })];
      return [{ roofline, level, name, label, style: levelStyle(slope.name), radius, href }];
    });
    const unmoved = kernels.length - points.length;
    refill(
      figure,
      rooflineChart([...ceilings.values()], [slope], points),
      notesView([
        `Larger dots take more time. Kernels with a roofline take ${shareText(shownNs / allNs)} of all kernel time.` +
          (unmoved > 0 ? ` ${unmoved} moved no byte through ${slope.name}.` : ""),
      ]),
    );
  };
  const entry = (/** @type {typeof costliest} */ { id, roofline, ns }) =>
    el(
      "li",
      "",
      kernelLink(report, id),
      el("small", "", `${durationText(ns)} · ${roofline.achievedText} ${roofline.operation}`),
    );
  return card(
    [
      el("h2", "", "Roofline"),
      choices(
        slopes.map((level) => level.name),
        draw,
      ),
    ],
    el("div", "with-key", figure, el("ol", "key", kernels.slice(0, NUMBERED_POINTS).map(entry))),
  );
}
