// The kernel and the levels of memory in a row, with the traffic between them.
import { el, meter } from "../dom.js";
import { changeView, withFigureTip } from "../kernel/figures.js";

/** @param {MemoryLevelData} level */
function memoryBox({ name, isKernel, state }) {
  const stateView = (/** @type {FigureData} */ figure) =>
    withFigureTip(
      el(
        "div",
        "state",
        el("b", "", figure.text),
        ` ${figure.label}`,
        figure.isPercent && figure.value !== null && meter(figure.value / 100),
        changeView(figure.before),
      ),
      figure,
    );
  return el("div", isKernel ? "level own" : "level", el("h3", "", name), state.map(stateView));
}

/**
 * @param {MemoryLevelData} level
 * @param {boolean} isLeftOfKernel
 */
function memoryLink({ traffic }, isLeftOfKernel) {
  const flow = (/** @type {FigureData} */ figure, /** @type {number} */ index) => {
    const direction = (index === 0) === isLeftOfKernel ? "rightwards" : "leftwards";
    const node = el(
      "div",
      `flow ${figure.value ? "" : "unused"}`,
      el("b", "", figure.text),
      el("i", `arrow ${direction}`),
      el("span", "", figure.label),
      changeView(figure.before),
    );
    return withFigureTip(node, figure);
  };
  return el("div", "flows", traffic.map(flow));
}

/** @param {MemoryLevelData[]} levels */
export function memoryChart(levels) {
  const kernel = levels.findIndex((level) => level.isKernel);
  const levelView = (/** @type {MemoryLevelData} */ level, /** @type {number} */ index) => {
    if (index === kernel) return [memoryBox(level)];
    const pair = [memoryBox(level), memoryLink(level, index < kernel)];
    return index < kernel ? pair : pair.reverse();
  };
  return (
    levels.length > 0 && el("div", "scrolls", el("figure", "memory", levels.flatMap(levelView)))
  );
}
