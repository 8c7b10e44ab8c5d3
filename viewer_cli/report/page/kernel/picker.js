// The list of kernels beside the kernel page.
import { el, meter, notesView, refill, searchBox } from "../dom.js";
import { countText, durationText } from "../format.js";
import { address, kernelName } from "../links.js";

const MOST_LISTED = 300;

export class KernelPicker {
  #query = "";
  #current = 0;
  #list = el("div", "list");

  /** @param {ReportData} report */
  constructor(report) {
    this.report = report;
    const search = searchBox("Search kernels", (query) => {
      this.#query = query;
      this.#draw();
    });
    this.node = el("nav", { class: "picker", "aria-label": "Kernels" }, search, this.#list);
  }

  /** @param {number} id */
  mark(id) {
    this.#current = id;
    const hadFocus = this.#list.contains(document.activeElement);
    this.#draw();
    const link = /** @type {HTMLElement | null} */ (this.#list.querySelector("[aria-current]"));
    if (hadFocus) link?.focus();
    link?.scrollIntoView({ block: "nearest" });
  }

  #draw() {
    const { names, list } = this.report.kernels;
    const isNamed = names.map(({ full }) => full.toLowerCase().includes(this.#query));
    const found = [...list.entries()].filter(([, kernel]) => isNamed[kernel.name]);
    const shown = found.filter(([id], place) => place < MOST_LISTED || id === this.#current);
    const largest = list[0]?.totalNs ?? 0;
    const entry = (/** @type {[number, KernelData]} */ [id, { totalNs, overview, facts }]) => {
      const { brief, full } = kernelName(this.report, id);
      const grid = facts.find(([label]) => label === "Grid")?.[1];
      return el(
        "a",
        {
          href: address("kernel", { id }),
          title: full,
          "aria-current": id === this.#current ? "page" : null,
        },
        el("span", "code", brief),
        el(
          "small",
          "",
          el("b", "", totalNs === null ? "untimed" : durationText(totalNs)),
          el("span", "", grid && `grid ${grid}`),
          overview && el("span", "tag", overview.verdict ?? "counters"),
        ),
        meter(largest > 0 ? (totalNs ?? 0) / largest : 0),
      );
    };
    const left = found.length - shown.length;
    refill(
      this.#list,
      shown.map(entry),
      notesView([
        found.length === 0
          ? "No kernel matches."
          : left > 0
            ? `Search finds the other ${countText(left)}.`
            : "",
      ]),
    );
  }
}
