import { button, card, checkbox, el, notesView, refill, searchBox, styled } from "../dom.js";
import { amountText, countText, durationText, momentText } from "../format.js";
import { address, kernelName } from "../links.js";
import { partBytes, partData } from "../parts.js";
import { listenToKeys, listenToOverview, listenToPointer } from "./controls.js";
import { inspectorContent } from "./inspector.js";
import { TimelineModel } from "./model.js";
import { paintLanes, paintOverview, paintRuler } from "./paint.js";
import { KIND_TITLES, Palette } from "./palette.js";
import { CounterRow, readGroups } from "./rows.js";

class TimelinePage {
  #palette = new Palette();
  #awaitsFrame = false;
  #scrolled = 0; // The scroller forgets it while another page is shown.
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
  #inspector = el("section", { class: "card inspector", "aria-live": "polite" });
  #window = el("output", "window");
  #found = el("output", "found");
  #command = el("span", "code");
  #search = searchBox("Find events", (query) => this.#find(query));

  /**
   * @param {ReportData} report
   * @param {TimelineData} data
   * @param {Uint8Array} events
   */
  constructor(report, data, events) {
    this.report = report;
    this.model = new TimelineModel(data, readGroups(data, events), (isSelection) => {
      if (isSelection) this.#inspect();
      if (!this.#awaitsFrame) requestAnimationFrame(() => this.#paint());
      this.#awaitsFrame = true;
    });
    const overview = el("div", "overview", this.#overview, this.#lens);
    const overviewLabel = data.groups.some((group) => group.isGpu) ? "GPU activity" : "Activity";
    this.node = el(
      "div",
      "timeline-page",
      data.summarised &&
        el("p", "warning", `${data.summarised} For every event, zoom in and run `, this.#command),
      el(
        "section",
        "card timeline",
        this.#toolbar(),
        el(
          "div",
          "axes",
          el("span", "", overviewLabel),
          overview,
          el("span", "", `${countText(data.events)} events`),
          this.#ruler,
        ),
        this.#scroller,
        this.#legend(),
      ),
      this.#inspector,
    );
    this.#drawLabels();
    this.#inspect();
    listenToPointer(this.model, this.#canvas, this.#scroller);
    listenToOverview(this.model, overview);
    listenToKeys(this.model, this.node);
    this.#search.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") this.model.goToNextFound();
      if (key !== "Escape") return;
      this.#search.value = "";
      this.#find("");
      this.#canvas.focus();
    });
    this.#scroller.addEventListener("scroll", () => this.model.changed());
    new ResizeObserver(() => this.#paintAll()).observe(this.#scroller);
    addEventListener("themechange", () => {
      this.#palette = new Palette();
      this.#paintAll();
    });
  }

  /** @param {URLSearchParams} query May name a window, or a kernel whose launches then stand out. */
  show(query) {
    // Coming back must not undo what the user did since.
    history.replaceState(null, "", address("timeline"));
    this.#scroller.scrollTop = this.#scrolled;
    const [from = NaN, to = NaN] = query.get("time")?.split(":").map(parseFloat) ?? [];
    if (from < to) this.model.axis.show(from * 1e6, to * 1e6, 0.1);
    this.#paintAll();
    const id = Number(query.get("kernel") ?? NaN);
    if (!this.report.kernels.list[id]) return;
    this.#search.value = kernelName(this.report, id).brief;
    this.#showFound(this.model.search((look) => look.kernel === id));
    this.model.select(null);
    this.model.goToNextFound();
  }

  /** @param {string} query */
  #find(query) {
    const has = (/** @type {string} */ name) => name.toLowerCase().includes(query);
    const finds = (/** @type {LookData} */ { name, kernel }) =>
      has(name) || (kernel !== null && has(kernelName(this.report, kernel).brief));
    this.#showFound(this.model.search(query ? finds : null));
  }

  /** @param {number} count */
  #showFound(count) {
    const text = count > 0 ? `${countText(count)} found; Enter goes to the next` : "None found";
    const caveat = this.model.data.summarised && " (merged events go by one name)";
    this.#found.value = this.#search.value.trim() ? text + caveat : "";
  }

  #toolbar() {
    const { axis, data } = this.model;
    const act = (
      /** @type {string} */ text,
      /** @type {string} */ label,
      /** @type {() => void} */ change,
    ) =>
      button(
        text,
        () => {
          change();
          this.model.changed();
        },
        { class: "button", "aria-label": label, title: label },
      );
    const fold = (/** @type {boolean} */ isOn) => {
      const [start, end, wasAll] = [
        axis.timeAt(0),
        axis.timeAt(axis.width),
        axis.span === axis.length,
      ];
      axis.fold(isOn);
      if (wasAll) axis.showAll();
      else axis.show(start, end);
      this.#paintAll();
    };
    return el(
      "header",
      "",
      this.#search,
      this.#found,
      this.#window,
      act("−", "Zoom out", () => axis.zoom(2)),
      act("+", "Zoom in", () => axis.zoom(0.5)),
      act("All", "Show all", () => axis.showAll()),
      data.folds.length > 0 && checkbox("Fold", true, fold),
    );
  }

  #legend() {
    const { looks, folded, notes } = this.model.data;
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

  #drawLabels() {
    const rowLabel = (/** @type {import("./rows.js").Row} */ row) => {
      const scale =
        row instanceof CounterRow &&
        row.data.unit !== "%" &&
        el("small", "", amountText(row.full, row.data.unit));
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
        this.#paintAll();
      };
      const heading = button(group.data.heading, toggle, { "aria-expanded": String(group.isOpen) });
      return styled(el("div", "", heading, group.isOpen && group.rows.map(rowLabel)), {
        height: `${group.height}px`,
      });
    };
    this.model.layOut();
    refill(this.#labels, this.model.groups.map(groupLabel));
  }

  #inspect() {
    refill(this.#inspector, inspectorContent(this.report, this.model));
    const row = this.model.selected?.row;
    if (!row) return;
    const group = this.model.groups.find(({ rows }) => rows.includes(row));
    if (group && !group.isOpen) {
      group.isOpen = true;
      this.#drawLabels();
    }
    const { scrollTop, clientHeight } = this.#scroller;
    this.#scroller.scrollTop = Math.min(
      Math.max(scrollTop, row.top + row.height - clientHeight),
      row.top,
    );
  }

  #paintAll() {
    if (!this.node.isConnected) return;
    const width = (this.model.axis.width = Math.max(1, this.#canvas.clientWidth));
    styled(this.#canvas, {
      height: `${Math.min(this.#scroller.clientHeight, this.model.height)}px`,
    });
    styled(this.node, { "--plot-width": `${width}px` });
    paintOverview(this.#overview, this.model, this.#palette);
    this.#paint();
  }

  #paint() {
    this.#awaitsFrame = false;
    if (!this.node.isConnected) return;
    const { axis, data } = this.model;
    this.#scrolled = this.#scroller.scrollTop;
    paintLanes(this.#canvas, this.model, this.#palette, this.#scrolled);
    paintRuler(this.#ruler, this.model, this.#palette);
    const percent = (/** @type {number} */ span) => `${(100 * span) / axis.length}%`;
    styled(this.#lens, { left: percent(axis.from - data.start), width: percent(axis.span) });
    const [start, end] = [axis.timeAt(0), axis.timeAt(axis.width)];
    const [from, to] = [start, end].map((time) => momentText(time, axis.span / 500, end));
    this.#window.value = `${from ?? ""} to ${to ?? ""} · ${durationText(axis.span)}${end - start > axis.span + 1 ? " after folding" : ""}`;
    const window = `${from ?? ""}:${to ?? ""}`.replaceAll(" ", "").replaceAll("µ", "u");
    this.#command.textContent = `${data.command} --time ${window} -o window.html`;
  }
}

/** @param {ReportData} report */
export async function timelinePage(report) {
  const [data, events] = await Promise.all([partData("timeline"), partBytes("events")]);
  const timeline = /** @type {TimelineData} */ (data);
  if (timeline.groups.length > 0) return new TimelinePage(report, timeline, events);
  const why = "This trace has no timed event, or none that passes its filters.";
  return { node: el("div", "page", card("Timeline", el("p", "empty", why))) };
}
