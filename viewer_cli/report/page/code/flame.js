// The flame graph, with its root at the top. The chosen frame fills the width, and the last
// frames have their kernels under them.
import { at, el, styled } from "../dom.js";
import { changeText, durationText, shareText } from "../format.js";
import { eventAddress, frameAddress, kernelAddress, kernelName } from "../links.js";
import { finder } from "../search.js";
import { value } from "../state.js";
import { withTip } from "../tooltip.js";
import { childrenOf } from "./measure.js";

/** @typedef {import("./measure.js").Measure} Measure */

const FRAME_HEIGHT = 22;
const LEAST_SHARE = 0.002;
const LEAST_LABELLED_SHARE = 0.035;

/**
 * @param {FrameData} frame
 * @param {Measure} measure
 * @param {number} whole
 */
function frameTip({ label, costs, before }, measure, whole) {
  const [forward, backward, idle] = measure.all(costs.times);
  const line = (/** @type {string} */ name, /** @type {number} */ ns) =>
    ns > 0 && el("div", "", `${name}: ${durationText(ns)}`);
  const ns = measure.of(costs.times);
  return [
    el("strong", "code", label),
    el("div", "", `${durationText(ns)} ${measure.unit}, ${shareText(ns / whole)} of what is shown`),
    line(measure.hasBackward ? "Forward" : "GPU", forward),
    line("Backward", backward),
    line("Idle", idle),
    before &&
      el(
        "div",
        "",
        `Baseline: ${durationText(measure.of(before))} (${changeText(ns - measure.of(before))})`,
      ),
  ];
}

/**
 * With a baseline its colour is its change, and otherwise what its time consists of.
 * @param {HTMLElement} node
 * @param {FrameData} frame
 * @param {Measure} measure
 */
function coloured(node, { costs, before }, measure) {
  const ns = measure.of(costs.times);
  if (before) {
    const growth = (ns - measure.of(before)) / Math.max(ns, measure.of(before), 1);
    node.classList.add(growth > 0 ? "grew" : "shrank");
    return styled(node, { "--change": `${100 * Math.abs(growth) ** 0.7}%` });
  }
  const [forward = 0, backward = 0] = measure
    .parts(costs.times)
    .map((part) => (100 * part) / (ns || 1));
  return styled(node, {
    "--until-backward": `${forward}%`,
    "--until-idle": `${forward + backward}%`,
  });
}

/**
 * @param {ReportData} report
 * @param {CodeCostsData["work"][number]} work
 * @param {Measure} measure
 */
function workView(report, { what, times }, measure) {
  const [name, href] =
    typeof what === "number"
      ? [kernelName(report, what).brief, kernelAddress(what)]
      : [what, eventAddress(what)];
  return withTip(el("a", { class: "frame work", href }, el("span", "", name)), () => [
    el("strong", "code", name),
    el("div", "", `${durationText(measure.of(times))} ${measure.unit}`),
  ]);
}

/**
 * @param {ReportData} report
 * @param {FlameData} flame
 * @param {Measure} measure
 * @param {number} chosen
 * @param {PlaceData | null} line Its frames stand out.
 */
export function flameView(report, flame, measure, chosen, line) {
  const { nodes } = flame;
  const children = childrenOf(flame, measure);
  const sizeOf = (/** @type {number} */ id) => measure.of(at(nodes, id).costs.times);
  const finds = finder(report, value("find"));
  /** @type {HTMLElement[]} */
  const boxes = [];
  let levels = 0;
  /** @type {(node: HTMLElement, level: number, from: number, share: number) => void} */
  const put = (node, level, from, share) => {
    node.classList.toggle("narrow", share < LEAST_LABELLED_SHARE);
    boxes.push(
      styled(node, {
        top: `${level * FRAME_HEIGHT}px`,
        left: `${100 * from}%`,
        width: `${100 * share}%`,
      }),
    );
    levels = Math.max(levels, level + 1);
  };
  const add = (/** @type {number} */ id, /** @type {number} */ level, from = 0, share = 1) => {
    const frame = at(nodes, id);
    const { label, place, isState, costs, before } = frame;
    const isFound =
      finds &&
      (finds([label, place?.file ?? null]) ||
        costs.work.some(({ what }) =>
          typeof what === "number" ? finds([], what) : finds([what]),
        ));
    const isOfLine = line && place?.file === line.file && place.line === line.line;
    const node = el(
      "a",
      {
        class: ["frame", isState && "state", isOfLine && "of-line", finds && !isFound && "dimmed"]
          .filter(Boolean)
          .join(" "),
        href: frameAddress(id),
        "data-keeps": "*",
        "data-key": `frame-${id}`,
        "aria-current": id === chosen && id > 0 ? "true" : null,
      },
      el("span", "", label),
      share > 0.12 &&
        el(
          "b",
          "",
          durationText(sizeOf(id)),
          before && ` (${changeText(sizeOf(id) - measure.of(before))})`,
        ),
    );
    withTip(coloured(node, frame, measure), () => frameTip(frame, measure, sizeOf(0) || 1));
    put(node, level, from, share);
  };
  const addBelow = (
    /** @type {number} */ parent,
    /** @type {number} */ level,
    /** @type {number} */ from,
  ) => {
    for (const id of at(children, parent)) {
      const share = sizeOf(id) / sizeOf(chosen);
      if (!(share >= LEAST_SHARE)) break;
      add(id, level, from, share);
      addBelow(id, level + 1, from);
      from += share;
    }
    if (at(children, parent).some((id) => at(nodes, id).costs.launches > 0)) return;
    for (const work of at(nodes, parent).costs.work) {
      const share = measure.of(work.times) / sizeOf(chosen);
      if (!(share >= LEAST_SHARE)) continue;
      put(workView(report, work, measure), level, from, share);
      from += share;
    }
  };
  const path = [chosen];
  while (at(path, 0) > 0) path.unshift(at(nodes, at(path, 0)).parent);
  path.forEach((id, level) => add(id, level));
  addBelow(chosen, path.length, 0);
  return styled(el("nav", { class: "flame", "aria-label": "Flame graph" }, boxes), {
    height: `${levels * FRAME_HEIGHT}px`,
  });
}

/**
 * @param {FrameData} root
 * @param {Measure} measure
 */
export function flameLegend(root, measure) {
  const names = root.before
    ? ["Grew", "Shrank"]
    : [measure.hasBackward ? "Forward" : "GPU", "Backward", "GPU idle"];
  const styles = root.before ? ["grew", "shrank"] : ["forward", "backward", "gpu-idle"];
  const parts = measure.parts(root.costs.times);
  const entry = (/** @type {string} */ name, /** @type {number} */ i) =>
    Boolean(root.before ?? parts[i]) && el("span", "", el("i", `swatch ${at(styles, i)}`), name);
  return el("div", "legend", names.map(entry));
}
