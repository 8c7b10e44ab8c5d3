// Source lines beside their instructions, both with heat. Choosing one marks the other.
import { at, button, card, el, factsView, meter, notesView, refill, styled } from "../dom.js";
import { warningsView } from "../dom.js";
import { countText, fileName, shareText } from "../format.js";
import { Listing } from "../listing.js";
import { amend, numberValue, value } from "../state.js";
import { withTip } from "../tooltip.js";

const HOT_LINES = 5;
const STALLS_SHOWN = 5;

class SourceView {
  #file = 0;
  #line = 0;
  #instruction = -1;
  // The first tally is always shown, and beside it one other: more would leave no room for code.
  #second = 1;
  #tallies = el("div", { class: "choices", role: "group" });
  #hottestLine;
  #hottestInstruction;
  #picker = el("select", { "aria-label": "File" });
  #warnings = el("div");
  #chosen = el("div", { class: "chosen", "aria-live": "polite" });

  /** @param {ListingData} data */
  constructor(data) {
    this.data = data;
    // Where the cost is spread evenly, nothing is hot.
    const deepest = (/** @type {{cost: CostData | null}[]} */ items) =>
      data.total.tallies.map((total, i) =>
        items.reduce((most, { cost }) => Math.max(most, cost?.tallies[i] ?? 0), total / 5),
      );
    this.#hottestLine = deepest(data.files.flatMap((file) => file.lines));
    this.#hottestInstruction = deepest(data.instructions);
    this.lines = new Listing(
      "Source lines",
      () => this.#heading("Line", "Source"),
      (i) => this.#lineView(i),
      (i) => this.chooseLine(this.#file, this.#fileLines()[i]?.number ?? this.#line),
      (step) => this.#moveLine(step),
    );
    this.instructions = new Listing(
      "Instructions",
      () => this.#heading("Offset", "Instruction"),
      (i) => this.#instructionView(i),
      (i) => this.#chooseInstruction(i),
      (step) => this.#chooseInstruction(this.#instruction + step),
    );
    this.instructions.resize(data.instructions.length);
    refill(
      this.#picker,
      data.files.map(({ path }) => el("option", { title: path }, fileName(path))),
    );
    this.#picker.addEventListener("change", () => {
      const file = this.#picker.selectedIndex;
      const { lines } = at(data.files, file);
      this.chooseLine(file, (this.#byHeat(lines)[0] ?? lines[0])?.number ?? 0);
    });
    const hasLines = data.files.length > 0;
    this.node = card(
      [hasLines ? this.#picker : el("h2", "", "Instructions"), this.#hotLines(), this.#tallies],
      warningsView(data.warnings),
      this.#warnings,
      this.#chosen,
      el("div", "listings", hasLines && this.lines.node, this.instructions.node),
      notesView(data.notes),
    );
  }

  /**
   * @param {number} file
   * @param {number} line
   */
  chooseLine(file, line, offset = NaN) {
    this.#showLine(file, line);
    const own = this.data.instructions.filter((each) => this.#isOfLine(each));
    const asked = own.find((each) => each.offset === offset);
    // Unless only instructions are counted beside the samples, the column is that of a fault.
    const worst = this.#second > 1 ? this.#byHeat(own, this.#second)[0] : undefined;
    const chosen = asked ?? worst ?? this.#byHeat(own)[0] ?? own[0];
    this.#instruction = chosen ? this.data.instructions.indexOf(chosen) : -1;
    this.#save(null, asked?.offset.toString(16));
    const cost = this.#fileLines().find((each) => each.number === line)?.cost ?? null;
    this.#describe(`${fileName(this.data.files[file]?.path ?? "")}:${line}`, cost);
  }

  /**
   * @param {number | null} row Of an instruction that was chosen by itself.
   * @param {string} [instruction] The offset of the one that a link named on its line.
   */
  #save(row, instruction) {
    const tally = this.data.columns[this.#second]?.title;
    amend({
      file: this.data.files[this.#file]?.path,
      line: this.#line || null,
      row,
      instruction,
      tally,
    });
  }

  // Where the address says, or else at the hottest line. Unless the address names a tally too, it
  // shows the one of which that line has the largest share.
  open() {
    const { files, total, columns, hottestLines, instructions } = this.data;
    const asked = files.findIndex(({ path }) => path === value("file"));
    const lineIn = (/** @type {number} */ file, /** @type {number | null} */ number) =>
      files[file]?.lines.find((each) => each.number === number);
    const own = lineIn(asked, numberValue("line"));
    const [file, line] = own ? [asked, own.number] : (hottestLines[0] ?? [-1, 0]);
    const offset = parseInt(value("instruction") ?? "", 16);
    const cost =
      instructions.find((each) => each.offset === offset)?.cost ?? lineIn(file, line)?.cost;
    const shares = total.tallies.map((all, i) =>
      i > 0 ? (cost?.tallies[i] ?? 0) / (all || 1) : -1,
    );
    const named = columns.findIndex(({ title }) => title === value("tally"));
    this.#second = Math.max(1, named > 0 ? named : shares.indexOf(Math.max(...shares)));
    this.#offerTallies();
    this.#file = Math.max(file, 0);
    const row = numberValue("row") ?? -1;
    if (instructions[row]) this.#chooseInstruction(row);
    else if (file >= 0) this.chooseLine(file, line, offset);
    else this.#chooseHottestInstruction();
  }

  #offerTallies() {
    const choose = (/** @type {number} */ column) => {
      this.#second = column;
      this.#offerTallies();
      this.#tallies.querySelectorAll("button")[column - 1]?.focus();
      this.#chooseWorstLine(column);
    };
    const buttons = this.data.columns.map(({ title }, i) =>
      button(title, () => choose(i), { "aria-pressed": String(i === this.#second) }),
    );
    refill(this.#tallies, buttons.length > 2 && buttons.slice(1));
  }

  /** @param {number} column */
  #chooseWorstLine(column) {
    const lines = this.data.files.flatMap(({ lines: own, isLibrary }, file) =>
      own.map(({ number, cost }) => ({
        file,
        number,
        isLibrary,
        count: cost?.tallies[column] ?? 0,
      })),
    );
    const worst = lines
      .filter(({ count }) => count > 0)
      .sort((a, b) => Number(a.isLibrary) - Number(b.isLibrary) || b.count - a.count)[0];
    if (worst) this.chooseLine(worst.file, worst.number);
    else this.#chooseHottestInstruction(column);
  }

  #shownColumns() {
    return [0, this.#second].filter((column) => column < this.data.columns.length);
  }

  /** @param {number} [column] */
  #chooseHottestInstruction(column) {
    const { instructions } = this.data;
    const hottest = this.#byHeat(instructions, column)[0];
    this.#chooseInstruction(hottest ? instructions.indexOf(hottest) : 0);
  }

  /** @param {number} index */
  #chooseInstruction(index) {
    const instruction = this.data.instructions[index];
    if (!instruction) return;
    this.#instruction = index;
    const { lines, cost } = instruction;
    const place = lines.find(([file]) => file === this.#file) ?? lines.at(-1);
    this.#showLine(place?.[0] ?? this.#file, place?.[1] ?? 0);
    this.#save(index);
    const { functions } = this.data;
    const owner = functions.length > 1 ? ` of ${at(functions, instruction.function)}` : "";
    this.#describe(`Instruction ${offsetText(instruction)}${owner}`, cost);
  }

  /** @param {number} step */
  #moveLine(step) {
    const lines = this.#fileLines();
    const next = lines[lines.findIndex((each) => each.number === this.#line) + step];
    if (next) this.chooseLine(this.#file, next.number);
  }

  /**
   * @param {number} file
   * @param {number} line
   */
  #showLine(file, line) {
    [this.#file, this.#line, this.#picker.selectedIndex] = [file, line, file];
    const { warning = "", isLibrary = false } = this.data.files[file] ?? {};
    const twice = isLibrary
      ? "Library code that was inlined also counts on the line that called it."
      : "";
    refill(this.#warnings, warningsView([warning]), notesView([twice]));
    this.lines.resize(this.#fileLines().length);
  }

  /**
   * @param {string} title
   * @param {CostData | null} cost
   */
  #describe(title, cost) {
    const { columns, stallReasons } = this.data;
    const stalls = (cost?.stalls ?? []).map((samples, i) => ({
      samples,
      reason: at(stallReasons, i),
    }));
    const all = stalls.reduce((sum, each) => sum + each.samples, 0);
    const stallView = (/** @type {typeof stalls[number]} */ { samples, reason }) =>
      el(
        "div",
        "",
        el("span", "", reason),
        el("b", "", shareText(samples / all)),
        meter(samples / all),
      );
    const longest = stalls.filter((each) => each.samples > 0).sort((a, b) => b.samples - a.samples);
    refill(
      this.#chosen,
      el("h3", { class: "code", title }, title),
      cost
        ? factsView(columns.map((column, i) => [column.title, countText(at(cost.tallies, i))]))
        : el("p", "empty", "No instruction that ran is on this line."),
      el("div", "stalls", longest.slice(0, STALLS_SHOWN).map(stallView)),
    );
    const line = this.#fileLines().findIndex((each) => each.number === this.#line);
    if (line >= 0) this.lines.reveal(line);
    if (this.#instruction >= 0) this.instructions.reveal(this.#instruction);
    this.lines.redraw();
    this.instructions.redraw();
  }

  #fileLines() {
    return this.data.files[this.#file]?.lines ?? [];
  }

  /** @param {InstructionData} instruction */
  #isOfLine({ lines }) {
    return lines.some(([file, line]) => file === this.#file && line === this.#line);
  }

  /**
   * By a column, or else by the first that counted anything.
   * @template {{cost: CostData | null}} T
   * @param {T[]} items
   */
  #byHeat(items, column = this.data.total.tallies.findIndex((total) => total > 0)) {
    const heat = (/** @type {T} */ item) => item.cost?.tallies[column] ?? 0;
    return items.filter((item) => heat(item) > 0).sort((a, b) => heat(b) - heat(a));
  }

  #hotLines() {
    const { files, hottestLines } = this.data;
    const link = (/** @type {[number, number]} */ [file, line]) => {
      const label = files.length > 1 ? `${fileName(at(files, file).path)}:${line}` : `line ${line}`;
      return button(label, () => this.chooseLine(file, line), "button code");
    };
    return el(
      "div",
      "hot-lines",
      hottestLines.length > 0 && "Hottest",
      hottestLines.slice(0, HOT_LINES).map(link),
    );
  }

  /**
   * @param {string} place
   * @param {string} code
   */
  #heading(place, code) {
    const titles = this.#shownColumns()
      .map((column) => at(this.data.columns, column))
      .map(({ title, meaning }) =>
        withTip(el("span", "heat", title), () => [el("strong", "", title), el("p", "", meaning)]),
      );
    return el(
      "div",
      "row",
      el("span", "gutter", titles, el("span", "place", place)),
      el("span", "text", code),
    );
  }

  /**
   * @param {CostData | null} cost
   * @param {number[]} hottest Of each column, for the deepest colour.
   * @param {string} place
   */
  #gutter(cost, hottest, place) {
    const cells = this.#shownColumns().map((column) => {
      const total = at(this.data.total.tallies, column);
      const count = cost?.tallies[column] ?? 0;
      if (count === 0) return el("span", "heat");
      const node = el("span", { class: "heat", title: countText(count) }, shareText(count / total));
      return styled(node, { "--heat": (count / Math.max(count, hottest[column] ?? 0)) ** 0.75 });
    });
    return el("span", "gutter", cells, el("span", "place", place));
  }

  /** @param {number} index */
  #lineView(index) {
    const lines = this.#fileLines();
    const { number, text, cost } = at(lines, index);
    const followsGap = index > 0 && at(lines, index - 1).number !== number - 1;
    return el(
      "div",
      {
        class: followsGap ? "row after-gap" : "row",
        "aria-current": number === this.#line ? "true" : null,
      },
      this.#gutter(cost, this.#hottestLine, String(number)),
      el("span", cost ? "text" : "text faint", text),
    );
  }

  /** @param {number} index */
  #instructionView(index) {
    const { instructions } = this.data;
    const each = at(instructions, index);
    const followsGap = index > 0 && at(instructions, index - 1).function !== each.function;
    const style = `row ${followsGap ? "after-gap" : ""} ${this.#isOfLine(each) ? "related" : ""}`;
    return el(
      "div",
      { class: style, "aria-current": index === this.#instruction ? "true" : null },
      this.#gutter(each.cost, this.#hottestInstruction, offsetText(each)),
      el("span", "text", each.text),
    );
  }
}

/** @param {InstructionData} instruction */
function offsetText({ offset }) {
  return offset.toString(16).padStart(4, "0");
}

/**
 * @param {ListingData | null} data
 * @returns {{node: HTMLElement, shown?: () => void}}
 */
export function sourceView(data) {
  if (!data) {
    const advice =
      "This launch has no values by instruction. Compile with -lineinfo, and record with --set full --import-source.";
    return { node: card("Source", el("p", "empty", advice)) };
  }
  const view = new SourceView(data);
  return { node: view.node, shown: () => view.open() };
}
