// The kernel and the levels of memory in a row, with the traffic between them.
import { el, meter, notesView } from "../dom.js";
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
  if (levels.length === 0) return null;
  const meanings = levels.flatMap(({ name, traffic, state }) =>
    [...traffic, ...state].map(({ label, meaning }) =>
      el("p", "meaning", el("b", "", `${name}, ${label}: `), meaning),
    ),
  );
  return el(
    "div",
    "memory-chart",
    el("div", "scrolls", el("figure", "memory", levels.flatMap(levelView))),
    notesView([
      "Arrows show which way data moves: next to the kernel they count instructions, and further out bytes. " +
        "Busy is a level's share of its peak, and hits are the sectors found in it.",
    ]),
    meanings,
  );
}
