import { tablesCard } from "../table.js";

/**
 * @param {ReportData} report
 * @param {RawData[]} metrics
 */
export function rawView(report, metrics) {
  const hasBaseline = metrics.some((each) => each.before);
  /** @type {TableData["columns"]} */
  const columns = [
    { title: "Metric", role: "kernel" },
    { title: "Value", role: "number" },
    { title: "Unit", role: "text" },
    { title: "Baseline", role: "number" },
    { title: "Change", role: "number" },
  ];
  const rows = metrics.map(({ metric, text, value, unit, before }) => ({
    texts: [metric, text, unit, before?.text ?? null, before?.change ?? null],
    values: [null, value, null, before?.value ?? null, null],
    kernel: null,
    place: null,
  }));
  const shown = columns.slice(0, hasBaseline ? 5 : 3);
  const table = { name: "raw", title: "", columns: shown, rows, notes: [], isRecords: false };
  return tablesCard(report, "Raw metrics", [table], 1000);
}
