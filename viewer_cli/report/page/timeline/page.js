import { button, card, el, notesView, refill, styled, warningsView } from "../dom.js";
import { amountText, countText, spanText } from "../format.js";
import { partData } from "../parts.js";
import { amend, currentPage, numberValue, value } from "../state.js";
import { listenToKeys, listenToOverview, listenToPointer } from "./controls.js";
import { inspectorContent } from "./inspector.js";
import { Matches } from "./matches.js";
import { TimelineModel } from "./model.js";
import { paintLanes } from "./paint.js";
import { KIND_TITLES, Palette } from "./palette.js";
import { restore, save } from "./place.js";
import { allProcesses, groupsOf, namedProcesses, wantedProcesses } from "./processes.js";
import { CounterRow } from "./rows.js";
import { paintOverview, paintRuler } from "./ruler.js";
import { Toolbar } from "./toolbar.js";

/** @param {TimelineData} data */
function legendView({ looks, folded, notes }) {
  /** @type {Set<string>} */
  const kinds = new Set(looks.map((look) => look.kind));
  const entries = Object.entries(KIND_TITLES).filter(([kind]) => kinds.has(kind));
  return el(
    "footer",
    "",
    el(
      "div",
      "legend",
      entries.map(([kind, title]) => el("span", "", el("i", `swatch ${kind}`), title)),
    ),
    notesView([folded && `Fold takes ${folded} out of the axis, at each ▾.`, ...notes]),
  );
}

// Unlike the other pages it is built once, since it holds all events.
class TimelinePage {
  #palette = new Palette();
  #awaitsFrame = false;
  #ownsAddress = false; // Not from the moment that the address is another, until that is shown.
  #overviewOf = ""; // What the overview was last drawn for.
  /** @type {Toolbar | null} */
  #toolbar = null;
  #top = el("div", "top");
  #overview = el("canvas", { "aria-hidden": "true" });
  #lens = el("div", "lens");
  #ruler = el("canvas", { class: "ruler", "aria-hidden": "true" });
  #canvas = el("canvas", {
    class: "events",
    tabindex: 0,
    role: "application",
    "aria-label": "Timeline. Press ? for its keys.",
  });
  #labels = el("div", "labels");
  #scroller = el("div", "lanes", this.#labels, this.#canvas);
  #inspector = el("aside", { class: "card inspector", "aria-live": "polite" });
  #command = el("span", "code");

  /**
   * @param {ReportData} report
   * @param {TimelineData} data
   */
  constructor(report, data) {
    this.model = new TimelineModel(report, data, (what) => this.#changed(what));
    this.matches = new Matches(this.model);
    const overview = el("div", "overview", this.#overview, this.#lens);
    const overviewLabel = data.groups.some((group) => group.isGpu) ? "GPU activity" : "Activity";
    const axes = el(
      "div",
      "axes",
      el("span", "", overviewLabel),
      overview,
      el("span", "", `${countText(data.events)} events`),
      this.#ruler,
    );
    this.#ruler.classList.toggle("with-steps", report.steps !== null);
    this.node = el(
      "div",
      "timeline-page",
      this.#top,
      el("section", "card timeline", axes, this.#scroller, legendView(data)),
      this.#inspector,
    );
    listenToPointer(this.model, this.#canvas, this.#scroller);
    listenToPointer(this.model, this.#ruler, null);
    listenToOverview(this.model, overview);
    listenToKeys(this.model, this.matches, this.node);
    this.#scroller.addEventListener("scroll", () => this.#changed("view"));
    new ResizeObserver(() => this.#paint()).observe(this.#scroller);
    addEventListener("themechange", () => {
      this.#palette = new Palette();
      this.#overviewOf = "";
      this.#paint();
    });
  }

  pause() {
    this.#ownsAddress = false;
  }

  /**
   * @param {number[]} processes
   * @param {import("./rows.js").RowGroup[]} groups Theirs.
   */
  show(processes, groups) {
    const { model } = this;
    const { data } = model;
    const all = allProcesses(data);
    const asked = value("ranks");
    const isWrong = asked !== null && namedProcesses(asked, all).length === 0;
    if (isWrong || (asked === null && all.length > 2)) {
      amend({ ranks: processes.length === all.length ? "all" : processes.join() });
    }
    model.showGroups(groups);
    model.axis.width = Math.max(1, this.#canvas.clientWidth);
    const problems = restore(model, this.matches);
    const top = numberValue("top");
    amend({ fold: model.axis.isFolded ? null : 0 });
    this.#toolbar = new Toolbar(model, this.matches, this.#canvas);
    refill(
      this.#top,
      warningsView([
        isWrong ? `This timeline has no ${data.processWord} “${asked}”.` : "",
        ...problems,
      ]),
      data.summarised &&
        el("p", "warning", `${data.summarised} For every event, zoom in and run `, this.#command),
      this.#toolbar.node,
    );
    this.#drawLabels();
    this.#paint();
    refill(this.#inspector, inspectorContent(model));
    this.#scroller.scrollTop = top ?? 0;
    if (top === null) this.#revealPlace();
    this.#ownsAddress = true;
    this.#changed("view");
  }

  /** @param {"view" | "selection" | "cursor"} what */
  #changed(what) {
    if (!this.#ownsAddress || !this.node.isConnected || currentPage() !== "timeline") return;
    if (what === "selection") {
      refill(this.#inspector, inspectorContent(this.model));
      if (this.model.selected) this.#reveal(this.model.selected.row);
    }
    if (what !== "cursor") save(this.model, this.#scroller.scrollTop);
    if (!this.#awaitsFrame) requestAnimationFrame(() => this.#paint());
    this.#awaitsFrame = true;
  }

  // The rows of the mark's process, those that its collective joins, and above all the selected one.
  #revealPlace() {
    const { groups, mark, joined, selected } = this.model;
    this.#scroller.scrollTop = groups.find(({ data }) => data.process === mark?.process)?.top ?? 0;
    for (const { place } of [...joined].reverse()) this.#reveal(place.row);
    if (selected) this.#reveal(selected.row);
  }

  /** @param {import("./rows.js").EventRow} row */
  #reveal(row) {
    const group = this.model.groupOf(row);
    if (!group.isOpen) {
      group.isOpen = true;
      this.#drawLabels();
    }
    const { scrollTop, clientHeight } = this.#scroller;
    // With its group's heading, where that fits.
    const top =
      row.top < scrollTop && row.top + row.height - group.top < clientHeight ? group.top : row.top;
    const isInView = row.top + row.height > scrollTop && row.top < scrollTop + clientHeight;
    if (!isInView)
      this.#scroller.scrollTop = Math.min(
        Math.max(scrollTop, row.top + 3 * row.height - clientHeight),
        top,
      );
  }

  #drawLabels() {
    const rowLabel = (/** @type {import("./rows.js").Row} */ row) => {
      const scale =
        row instanceof CounterRow &&
        el("small", "", `0 to ${amountText(row.full, row.data.unit).replace(".0%", "%")}`);
      return styled(el("div", { title: row.label }, el("span", "", row.label), scale), {
        height: `${row.height}px`,
      });
    };
    const groupLabel = (
      /** @type {import("./rows.js").RowGroup} */ group,
      /** @type {number} */ index,
    ) => {
      const toggle = () => {
        group.isOpen = !group.isOpen;
        this.#drawLabels();
        this.#labels.querySelectorAll("button")[index]?.focus();
        this.#changed("view");
      };
      const heading = button(group.data.heading, toggle, { "aria-expanded": String(group.isOpen) });
      return styled(el("div", "", heading, group.isOpen && group.rows.map(rowLabel)), {
        height: `${group.height}px`,
      });
    };
    this.model.layOut();
    refill(this.#labels, this.model.groups.map(groupLabel));
  }

  #paint() {
    this.#awaitsFrame = false;
    if (!this.node.isConnected) return;
    const { axis, data, groups, height } = this.model;
    axis.width = Math.max(1, this.#canvas.clientWidth);
    styled(this.#canvas, { height: `${Math.min(this.#scroller.clientHeight, height)}px` });
    styled(this.node, { "--plot-width": `${axis.width}px` });
    const overviewOf = [axis.width, axis.isFolded, ...groups.map(({ id }) => id)].join();
    if (overviewOf !== this.#overviewOf) paintOverview(this.#overview, this.model, this.#palette);
    this.#overviewOf = overviewOf;
    paintLanes(this.#canvas, this.model, this.#palette, this.#scroller.scrollTop);
    paintRuler(this.#ruler, this.model, this.#palette);
    const percent = (/** @type {number} */ span) => `${(100 * span) / axis.length}%`;
    styled(this.#lens, { "--left": percent(axis.from - data.start), width: percent(axis.span) });
    this.#toolbar?.update();
    this.#command.textContent = `${data.command} --time ${spanText(...axis.window())} -o window.html`;
  }
}

/** @type {TimelinePage | null} */
let built = null;

/** @param {ReportData} report */
export async function timelinePage(report) {
  built?.pause();
  const data = /** @type {TimelineData} */ (await partData("timeline"));
  if (data.groups.length === 0) {
    const why = "This trace has no timed event, or none that passes its filters.";
    return { node: el("div", "page", card("Timeline", el("p", "empty", why))) };
  }
  const processes = await wantedProcesses(report, data);
  const groups = await groupsOf(data, processes);
  const page = (built ??= new TimelinePage(report, data));
  return { node: page.node, shown: () => page.show(processes, groups) };
}
