// A launch's sections, drawn from their data alone: a new section needs no code here.
import { memoryChart } from "../charts/memory.js";
import { curvesView } from "../charts/occupancy.js";
import { kernelRoofline } from "../charts/roofline.js";
import { samplesChart } from "../charts/samples.js";
import { commentsView } from "../comments.js";
import { button, card, el, factsView, notesView } from "../dom.js";
import { value } from "../state.js";
import { tableView } from "../table/cards.js";
import { checkbox } from "../widgets.js";
import { groupView, isIdleGroup } from "./figures.js";

/**
 * @param {ReportData} report
 * @param {number} id
 * @param {SectionData} section
 */
function sectionCard(report, id, section) {
  const idle = section.groups.filter(isIdleGroup);
  const groups = section.groups.filter((group) => !idle.includes(group));
  return card(
    section.title,
    commentsView(section.comments),
    section.samples && samplesChart(section.samples),
    section.roofline && kernelRoofline(section.roofline, section.rooflineBefore),
    memoryChart(section.memory),
    curvesView(section.curves),
    el(
      "div",
      groups.length === 2 ? "groups" : "groups spans-lead",
      groups.map((group) => groupView(section.title, group)),
    ),
    section.tables.flatMap((table) => [
      table.title && el("h3", "", table.title),
      tableView(report, `details.${table.name}`, table, { owner: id }),
    ]),
    notesView([
      idle.length > 0 ? `None: ${idle.map((group) => group.title).join(", ")}.` : "",
      ...section.notes,
      section.absence,
    ]),
  );
}

/** @param {LaunchData} launch */
function contextCard({ context, ranges, callers }) {
  const path = (/** @type {string[]} */ steps) =>
    el(
      "ol",
      "path",
      steps.map((step) => el("li", "code", step)),
    );
  /** @type {[string, Node | string | false][]} */
  const facts = [
    ...context,
    ["NVTX ranges", ranges.length > 0 && path(ranges)],
    ["CPU stack", callers.length > 0 && path(callers)],
  ];
  return card(
    "Context",
    factsView(
      facts.filter(([, value]) => value),
      "record",
    ),
  );
}

/**
 * @param {ReportData} report
 * @param {number} id
 * @param {LaunchData} launch
 */
export function detailsView(report, id, launch) {
  const hasContent = (/** @type {SectionData} */ { groups, tables, comments }) =>
    groups.length + tables.length + comments.length > 0;
  const cards = launch.sections.filter(hasContent).map((each) => sectionCard(report, id, each));
  cards.push(contextCard(launch));
  const absent = launch.sections.filter((section) => !hasContent(section));
  const jump = (/** @type {HTMLElement} */ target) =>
    button(
      target.querySelector("h2")?.textContent,
      () => {
        target.tabIndex = -1;
        target.focus({ preventScroll: true });
        target.scrollIntoView();
      },
      "",
    );
  const explain = (/** @type {boolean} */ isOn) => {
    node.classList.toggle("explained", isOn);
  };
  const node = el(
    "div",
    "sections",
    el(
      "nav",
      { class: "jumps", "aria-label": "Sections" },
      cards.map(jump),
      checkbox("explain", "Explain", explain),
    ),
    cards,
    absent.length > 0 &&
      card(
        "Without values",
        factsView(
          absent.map(({ title, absence, notes }) => [title, [...notes, absence].join(" ")]),
          "record",
        ),
      ),
  );
  explain(value("explain") === "1");
  return node;
}
