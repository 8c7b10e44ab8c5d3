// Arithmetic against bytes moved, on logarithmic axes.
import { at, card, el, notesView, svg } from "../dom.js";
import { durationText, prefixedText, shareText } from "../format.js";
import { kernelAddress, kernelLink, kernelName } from "../links.js";
import { withTip } from "../tooltip.js";
import { choices } from "../widgets.js";
import { dotLabels } from "./dot_labels.js";

/**
 * @typedef {object} RoofPoint
 * @property {RooflineData} roofline
 * @property {RooflineLevelData} level
 * @property {string} name
 * @property {string} label
 * @property {string} style
 * @property {number} radius
 * @property {string} [href]
 * @property {boolean} [isTied] By a line, to the roof that its level puts over it.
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
      svg(
        "text",
        { class: `end tinted ${levelStyle(name)}`, transform, x: -40, y: -6 },
        `${name}, ${bandwidthText}`,
      ),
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
  const tie = (/** @type {RoofPoint} */ { roofline, level: { name, bandwidth, intensity } }) => {
    const across = intensity ?? 1;
    const roof = Math.min(roofline.peak, across * bandwidth);
    return line(`tie ${levelStyle(name)}`, [across, roofline.achieved, across, roof]);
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
    points.filter((point) => point.isTied).map(tie),
    [...placed].sort((a, b) => b.radius - a.radius).map(roofDot),
    dotLabels(placed, { left, right: width, top, bottom }),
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
      .map((level, i) => ({
        roofline: own,
        level,
        name: own === before ? "Baseline" : "This launch",
        isTied: own !== before,
        label: own === before ? "" : level.name,
        style: `${levelStyle(level.name)} ${own === before ? "hollow" : ""}`,
        // Dots in one place then show as rings around each other.
        radius: 10 - 3 * i,
      }));
  const points = [...(before ? pointsOf(before) : []), ...pointsOf(roofline)];
  const legend =
    `Each dot is the kernel's ${roofline.operation} work against the bytes of one level, and a dotted line ties it to that level's roof. ` +
    `Near a slope that level is the limit, and near the flat roof arithmetic is.` +
    (before ? ` Hollow dots are the baseline's ${before.operation} work.` : "");
  const ceilings =
    before && before.operation !== roofline.operation ? [roofline, before] : [roofline];
  return el("figure", "", rooflineChart(ceilings, roofline.levels, points), notesView([legend]));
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
      : "This needs counters. Record with --set basic.";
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
  const { chosen, node } = choices(
    "roof",
    slopes.map(({ name }) => [name, name]),
    at(slopes, 0).name,
  );
  const points = kernels.flatMap(({ id, roofline, ns }, rank) => {
    const level = roofline.levels.find((each) => each.name === chosen && each.intensity);
    if (!level) return [];
    const label = rank < NUMBERED_POINTS ? String(rank + 1) : "";
    const radius = 4 + 6 * Math.sqrt(ns / (costliest.ns || 1));
    const [name, href] = [kernelName(report, id).brief, kernelAddress(id)];
    return [{ roofline, level, name, label, style: `sheer ${levelStyle(chosen)}`, radius, href }];
  });
  const unmoved = kernels.length - points.length;
  const figure = el(
    "figure",
    "",
    rooflineChart(
      [...ceilings.values()],
      slopes.filter(({ name }) => name === chosen),
      points,
    ),
    notesView([
      `Larger dots take more time. Kernels with a roofline take ${shareText(shownNs / allNs)} of all kernel time.` +
        (unmoved > 0 ? ` ${unmoved} moved no byte through ${chosen}.` : ""),
    ]),
  );
  const entry = (/** @type {typeof costliest} */ { id, roofline, ns }) =>
    el(
      "li",
      "",
      kernelLink(report, id),
      el("small", "", `${durationText(ns)} · ${roofline.achievedText} ${roofline.operation}`),
    );
  return card(
    [el("h2", "", "Roofline"), node],
    el("div", "with-key", figure, el("ol", "key", kernels.slice(0, NUMBERED_POINTS).map(entry))),
  );
}
