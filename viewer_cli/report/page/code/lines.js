// A source file, with the time of each line.
import { at, card, el, styled, warningsView } from "../dom.js";
import { durationText, fileName } from "../format.js";
import { Listing } from "../listing.js";

/**
 * @param {CodeData} code
 * @param {FlameData | null} flame
 * @param {import("./measure.js").Measure | null} measure
 * @param {PlaceData} first The line to show.
 * @param {(place: PlaceData) => void} choose
 */
export function linesCard({ files }, flame, measure, first, choose) {
  const file = at(
    files,
    files.findIndex(({ path }) => path === first.file),
  );
  const { lines, path } = file;
  const own = flame?.lines.filter(({ place }) => place.file === path) ?? [];
  const timesOf = new Map(own.map(({ place, costs }) => [place.line, costs.times]));
  const cellsOf = (/** @type {TimesData} */ times) =>
    measure ? [measure.gpu(times), measure.all(times)[2]] : [];
  const most = Math.max(1, ...own.flatMap(({ costs }) => cellsOf(costs.times)));
  let current = lines.findIndex(({ number }) => number === first.line);

  const row = (
    /** @type {string | import("../dom.js").Attributes} */ attributes,
    /** @type {HTMLElement[]} */ cells,
    place = "",
    text = "",
  ) =>
    el(
      "div",
      attributes,
      el("span", "gutter", cells, el("span", "place", place)),
      el("span", "text", text),
    );
  const heat = (/** @type {number} */ ns, /** @type {number} */ column) =>
    styled(el("span", column > 0 ? "heat" : "heat gpu", ns > 0 && durationText(ns)), {
      "--heat": (ns / most) ** 0.6,
    });
  const lineView = (/** @type {number} */ i) => {
    const { number, text } = at(lines, i);
    const label =
      file.warning &&
      flame?.nodes.find(({ place }) => place?.file === path && place.line === number)?.label;
    const followsGap = i > 0 && at(lines, i - 1).number !== number - 1;
    const attributes = {
      class: followsGap ? "row after-gap" : "row",
      "aria-current": i === current ? "true" : null,
    };
    return row(
      attributes,
      cellsOf(timesOf.get(number) ?? []).map(heat),
      String(number),
      label || text,
    );
  };
  const titles = () =>
    measure ? ["GPU", "Idle"].map((title) => el("span", "heat", `${title} ${measure.unit}`)) : [];
  const goTo = (/** @type {number} */ i) => {
    if (!lines[i]) return;
    choose({ file: path, line: at(lines, (current = i)).number });
    shown();
  };
  const listing = new Listing(
    "Source lines",
    () => row("row", titles(), "Line", "Source"),
    lineView,
    goTo,
    (step) => goTo(current + step),
  );
  const shown = () => {
    listing.reveal(current);
    listing.redraw();
  };
  listing.resize(lines.length);

  const options = files.map((each) =>
    el("option", { title: each.path, selected: each === file ? "" : null }, fileName(each.path)),
  );
  const picker = el("select", { "aria-label": "File", "data-key": "file" }, options);
  picker.addEventListener("change", () => {
    const other = at(files, picker.selectedIndex);
    const costliest = flame?.lines
      .filter(({ place }) => place.file === other.path)
      .sort((a, b) => (measure?.of(b.costs.times) ?? 0) - (measure?.of(a.costs.times) ?? 0))[0];
    choose(costliest?.place ?? { file: other.path, line: at(other.lines, 0).number });
  });
  const node = card(
    [picker, el("span", { class: "faint code path-of-file", title: path }, path)],
    warningsView([file.warning]),
    listing.node,
  );
  node.classList.add("lines");
  return { node, shown };
}
