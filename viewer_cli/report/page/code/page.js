// The GPU's time by the code that is answerable for it. The address chooses a frame or a module,
// and a line; the details are of the line if it names one.
import { at, card, el, notesView, refill, warningsView } from "../dom.js";
import { fileName } from "../format.js";
import { partData } from "../parts.js";
import { amend, change, numberValue, value } from "../state.js";
import { tableView } from "../table/cards.js";
import { choices, disclosure, searchBox } from "../widgets.js";
import { subjectView } from "./details.js";
import { flameLegend, flameView } from "./flame.js";
import { linesCard } from "./lines.js";
import { changesTable, modulesTable } from "./lists.js";
import { childrenOf, Measure } from "./measure.js";

const NO_STACKS =
  "This trace has no stacks. `kernelight record` takes those of a Python program by itself, and `--call-stack` those of any program.";
const MEANING =
  "A frame has the work that it submitted, summed over streams, and that of the backward pass for its forward operations. " +
  "Idle time is every gap between a GPU's first work and its last, by what the CPU was doing. " +
  "Unlike the Summary's, it includes the cost of tracing.";

/**
 * @param {FlameData | null} flame
 * @param {PlaceData | null} line
 */
function costsOfLine(flame, line) {
  return (
    flame?.lines.find(({ place }) => place.file === line?.file && place.line === line.line)
      ?.costs ?? null
  );
}

const NO_LINE =
  "This frame has no source line. A native frame has one if its program was compiled with -g, and is still at its path.";

class CodePage {
  #flameBox = el("div", "flame-box");
  #details = el("section", { class: "card details", "aria-live": "polite" });

  /**
   * @param {ReportData} report
   * @param {CodeData} code
   */
  constructor(report, code) {
    this.report = report;
    this.code = code;
    const [file, number] = [value("file") ?? "", numberValue("line") ?? 0];
    const hasLine = code.files.some(
      ({ path, lines }) => path === file && lines.some((each) => each.number === number),
    );
    /** @type {PlaceData | null} */
    this.line = hasLine ? { file, line: number } : null;
    /** @type {["python" | "native", string][]} */
    const kinds = [
      ["python", "Python"],
      ["native", "Native"],
    ];
    const usual = code.python && !costsOfLine(code.native, this.line) ? "python" : "native";
    this.stacks = choices(
      "stacks",
      kinds.filter(([name]) => code[name]),
      usual,
      { frame: null, file: null, line: null },
    );
    this.flame = code[this.stacks.chosen];
    const [frame, module] = [numberValue("frame") ?? -1, numberValue("module") ?? -1];
    this.frame = this.flame?.nodes[frame] ? frame : null;
    this.module = code.modules?.nodes[module] ? module : null;
    const root = this.flame?.nodes[0];
    this.measure = root
      ? new Measure(
          root,
          report.steps !== null,
          (costsOfLine(this.flame, this.line) ?? root.costs).times,
        )
      : null;
  }

  /** The chosen frame or module, or else the last with source text on the costliest path. */
  #chosenFrame() {
    const { flame, measure, module, code } = this;
    if (module !== null) return code.modules?.nodes[module];
    if (this.frame || !flame || !measure) return flame?.nodes[this.frame ?? 0];
    const children = childrenOf(flame, measure);
    const path = [];
    for (let id = /** @type {number | undefined} */ (0); id !== undefined; id = children[id]?.[0])
      path.unshift(at(flame.nodes, id));
    const hasText = (/** @type {FrameData} */ { place }) =>
      code.files.some((file) => file.path === place?.file && !file.warning);
    return (
      path.find(hasText) ??
      path.find(({ place }) => place) ??
      flame.nodes.find(({ place }) => place) ??
      path.at(-1)
    );
  }

  /** @returns {import("./details.js").Subject | null} */
  #subject() {
    const { line, flame } = this;
    if (line)
      return {
        label: `${fileName(line.file)}:${line.line}`,
        place: line,
        costs: costsOfLine(flame, line),
      };
    const frame = this.#chosenFrame();
    if (!frame) return null;
    const tree = this.module === null ? flame : this.code.modules;
    const place = frame.place ?? tree?.nodes[frame.parent]?.place ?? null;
    const differs =
      this.module === null &&
      frame.place &&
      String(costsOfLine(flame, place)?.times) !== String(frame.costs.times);
    const note =
      this.module !== null && place
        ? "The source shows its costliest line, with that line's time in all modules."
        : differs
          ? "The line is also reached from other callers. The source has its time with all of them."
          : "";
    return { ...frame, place, note };
  }

  #drawChoice() {
    const { report, flame, measure } = this;
    const subject = this.#subject();
    if (flame && measure)
      refill(
        this.#flameBox,
        flameView(report, flame, measure, this.frame ?? 0, subject?.place ?? null),
      );
    refill(this.#details, subject && subjectView(report, subject, measure));
  }

  #flameCard() {
    const { flame, measure } = this;
    if (!flame || !measure) return card("Code", notesView([NO_STACKS]));
    const search = searchBox("find", "Search", () => this.#drawChoice());
    const about = disclosure("about", "rest", [
      "How time is counted",
      ...notesView([MEANING, ...flame.notes]),
    ]);
    return card(
      [this.stacks.node, ...measure.controls, search],
      this.#flameBox,
      el("footer", "", flameLegend(at(flame.nodes, 0), measure), about),
    );
  }

  #listsCard() {
    const { report, flame, measure, code } = this;
    if (!flame || !measure) return null;
    /** @type {[string, string, () => TableData][]} */
    const lists = [];
    const { modules } = code;
    if (at(flame.nodes, 0).before)
      lists.push(["changes", "What grew and shrank", () => changesTable(flame, measure)]);
    if (modules)
      lists.push(["modules", "Modules", () => modulesTable(modules, measure, this.module)]);
    if (lists.length === 0) return null;
    const { chosen, node } = choices(
      "list",
      lists.map(([name, title]) => [name, title]),
      at(lists, 0)[0],
    );
    const [key, title, table] = at(
      lists,
      lists.findIndex(([name]) => name === chosen),
    );
    return card(node || title, tableView(report, key, table(), { limit: 100 }));
  }

  view() {
    const { code, flame, measure } = this;
    /** @type {[string, unknown][]} */
    const asked = [
      ["line", this.line],
      ["frame", this.frame],
      ["module", this.module],
    ];
    const problems = asked
      .filter(([key, found]) => value(key) !== null && found === null)
      .map(
        ([key]) =>
          `This report has no ${key} “${key === "line" ? `${value("file") ?? ""}:` : ""}${value(key) ?? ""}”.`,
      );
    const place = this.#subject()?.place;
    const choose = (/** @type {PlaceData} */ { file, line }) => {
      if (file !== place?.file) {
        change({ file, line });
        return;
      }
      this.line = { file, line };
      amend({ file, line });
      this.#drawChoice();
    };
    const lines = place && linesCard(code, flame, measure, place, choose);
    this.#drawChoice();
    const node = el(
      "div",
      "code-page",
      el(
        "div",
        "column",
        warningsView(problems),
        this.#flameCard(),
        lines ? lines.node : flame && card("Source", el("p", "empty", NO_LINE)),
      ),
      el("div", "column", this.#listsCard(), (flame ?? place) && this.#details),
    );
    const shown = () => {
      // So that choosing another line leaves them as they are.
      if (measure) amend({ stacks: this.stacks.chosen, show: measure.shown, per: measure.per });
      lines?.shown();
      for (const each of node.querySelectorAll("tr[aria-current], .frame[aria-current]"))
        each.scrollIntoView({ block: "nearest" });
    };
    return { node, shown };
  }
}

/** @param {ReportData} report */
export async function codePage(report) {
  return new CodePage(report, /** @type {CodeData} */ (await partData("code"))).view();
}
