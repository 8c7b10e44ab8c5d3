// The controls above the timeline.
import { button, el } from "../dom.js";
import { countOf, durationText, momentText } from "../format.js";
import { kernelName } from "../links.js";
import { amend, change, numberValue, value } from "../state.js";
import { checkbox, searchBox } from "../widgets.js";
import { allProcesses } from "./processes.js";

/** @typedef {import("./model.js").TimelineModel} Model */

/**
 * @param {string} text
 * @param {string} label
 * @param {() => void} act
 */
function tool(text, label, act) {
  return button(text, act, {
    class: "button",
    "aria-label": label,
    title: label,
    "data-key": label,
  });
}

/** @param {Model} model */
function processesField({ data }) {
  const { length } = allProcesses(data);
  const name = data.processWord === "rank" ? "Ranks" : "Processes";
  const title = `Which of the ${length} to show, such as 0-3,13 or all`;
  const input = el("input", { type: "text", title, "aria-label": name, "data-key": "ranks" });
  input.value = value("ranks") ?? "all";
  input.addEventListener("change", () => change({ ranks: input.value, event: null, top: null }));
  return length > 1 && el("label", "ranks", name, input);
}

export class Toolbar {
  #window = el("output", "window");
  #found = el("output", "found");
  #elsewhere = button(
    "Search all",
    () => change({ ranks: "all", time: null, top: null }),
    "inline",
  );

  /**
   * @param {Model} model
   * @param {import("./matches.js").Matches} matches
   * @param {HTMLElement} canvas Escape gives it the focus.
   */
  constructor(model, matches, canvas) {
    this.model = model;
    this.matches = matches;
    const { axis, data, report } = model;
    const find = () => {
      amend({ kernel: null });
      matches.search();
      model.changed("view");
    };
    const search = searchBox("find", "Find events", find);
    const kernel = numberValue("kernel") ?? -1;
    if (report.kernels.list[kernel]) search.value = kernelName(report, kernel).brief;
    search.addEventListener("keydown", ({ key, shiftKey }) => {
      if (key === "Enter") matches.go(shiftKey ? -1 : 1);
      if (key !== "Escape") return;
      search.value = "";
      amend({ find: null });
      find();
      canvas.focus();
    });
    const fold = (/** @type {boolean} */ isOn) => {
      const [[start, end], wasAll] = [axis.window(), axis.span === axis.length];
      axis.fold(isOn);
      if (wasAll) axis.showAll();
      else axis.show(start, end);
      model.changed("view");
    };
    const showAll = () => {
      axis.showAll();
      model.changed("view");
    };
    this.node = el(
      "header",
      "toolbar",
      search,
      tool("‹", "Previous match", () => matches.go(-1)),
      tool("›", "Next match", () => matches.go(1)),
      this.#found,
      this.#elsewhere,
      this.#window,
      processesField(model),
      tool("−", "Zoom out", () => model.zoom(2)),
      tool("+", "Zoom in", () => model.zoom(0.5)),
      report.steps &&
        tool("Step", "Show a typical step", () =>
          model.showStep(report.steps?.list.find(({ number }) => number === report.steps?.typical)),
        ),
      tool("All", "Show all", showAll),
      data.folds.length > 0 && checkbox("fold", "Fold", fold, true),
    );
  }

  update() {
    const { matches } = this;
    const { axis, data, groups, report } = this.model;
    const [start, end] = axis.window();
    const span = Math.round(axis.placeOf(end) - axis.placeOf(start));
    const [from = "", to = ""] = [start, end].map((time) => momentText(time, span / 500, end));
    this.#window.value = `${from} to ${to} · ${durationText(span)}${end - start > span + 1 ? " after folding" : ""}`;
    const kernel = numberValue("kernel") ?? -1;
    const shapes = report.kernels.list[kernel] ? kernelName(report, kernel).shapes.length : 1;
    const isPart = groups.length < data.groups.length;
    const remarks = [
      shapes > 1 && `in 1 of ${countOf(shapes, "shape")}`,
      isPart && "in those shown",
      data.summarised && matches.count > 0 && "and perhaps more",
    ];
    this.#found.value = matches.isOn ? [matches.text, ...remarks].filter(Boolean).join(", ") : "";
    this.#elsewhere.hidden = !isPart || !matches.isOn;
  }
}
