import { exactText } from "../format.js";
import { tableOf, tableRow, tablesCard } from "../table/cards.js";

/**
 * @param {ReportData} report
 * @param {RawData[]} metrics
 */
export function rawView(report, metrics) {
  const hasBaseline = metrics.some((each) => each.before !== null);
  /** @type {TableData["columns"]} */
  const columns = [
    { title: "Metric", role: "code" },
    { title: "Value", role: "number" },
    { title: "Unit", role: "text" },
    { title: "Baseline", role: "number" },
    { title: "Change", role: "number" },
  ];
  const text = (/** @type {number | null} */ number) =>
    number === null ? null : exactText(number);
  // The largest changes come first, up or down. One from zero has no size.
  const size = (/** @type {RawData} */ { change, changeSize }) =>
    change === null ? null : Math.abs(changeSize ?? Number.MAX_VALUE);
  const rows = metrics.map((each) =>
    tableRow(
      [each.metric, text(each.value), each.unit, text(each.before), each.change],
      [null, each.value, null, each.before, size(each)],
    ),
  );
  const table = tableOf(columns.slice(0, hasBaseline ? 5 : 3), rows);
  return tablesCard(report, "raw", "Raw metrics", [table], 2000);
}
