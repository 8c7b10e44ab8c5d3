// Which rank made the others wait, and in which step.
import { at, card, el, notesView } from "../dom.js";
import { countText, durationText } from "../format.js";
import { partData } from "../parts.js";
import { findingsView } from "../summary/findings.js";
import { tablesCard } from "../table/cards.js";
import { choices } from "../widgets.js";
import { MEASURES, RankMap } from "./map.js";

const MOST_ROWS = 16;
const KEYS = ["caused", "waited", "computed"];
const JOB_RULES = [
  "straggler_rank",
  "exposed_communication",
  "slow_communicator",
  "hung_collective",
];

/** @param {RanksData} data */
function mapCard(data) {
  const { rows, hasWaits, hasSteps } = data;
  /** @type {[string, string][]} */
  const options = KEYS.map((key, i) => [key, at(MEASURES, i)]);
  const { chosen, node } = choices(
    "show",
    options.slice(hasWaits ? 0 : 2),
    hasWaits ? "caused" : "computed",
  );
  const measure = KEYS.indexOf(chosen);
  const map = new RankMap(data, measure);
  const isLarge = rows.length > MOST_ROWS;
  const worst = [...rows]
    .sort((a, b) => at(b.total, measure) - at(a.total, measure))
    .slice(0, MOST_ROWS);
  const scale = el("span", "scale", "0", el("i"), durationText(map.full));
  const meaning = hasWaits
    ? "The rank that comes last to a collective is charged with the mean wait of the others. It may itself have been held up in another communicator. A cell opens its worst collective on the timeline."
    : "No collectives of these ranks were matched, so the map shows only how long their kernels computed. A cell opens on the timeline.";
  return card(
    [el("h2", "", hasSteps ? "Ranks against steps" : "Ranks against time"), node, scale],
    isLarge && [
      map.picture(),
      el("h3", "", `The ${MOST_ROWS} of ${countText(rows.length)} with the most`),
    ],
    map.grid(isLarge ? worst : rows),
    notesView([
      meaning,
      hasSteps
        ? "“In all” is of these steps alone, whereas the tables below are of the whole run."
        : "No steps were found, so the columns are equal stretches of time.",
      data.columns.some(({ isSteady }) => !isSteady)
        ? "Steps in italics are warm-up, or not whole, and do not set the scale."
        : "",
      ...data.notes,
    ]),
  );
}

/** @param {ReportData} report */
export async function ranksPage(report) {
  const data = /** @type {RanksData} */ (await partData("ranks"));
  const findings = report.diagnosis.findings.filter(({ rule }) => JOB_RULES.includes(rule));
  const node = el(
    "div",
    "page",
    data.columns.length > 0 && mapCard(data),
    findings.length > 0 && card("What to fix", findingsView(report, findings)),
    data.tables.map((table) => tablesCard(report, table.name, table.title, [table], 8)),
  );
  return { node };
}
