// Beside the flame graph: the tree of modules, and what changed most.
import { at } from "../dom.js";
import { changeText, durationText, shareText } from "../format.js";
import { frameAddress } from "../links.js";
import { tableOf, tableRow } from "../table/cards.js";
import { childrenOf } from "./measure.js";

/** @typedef {import("./measure.js").Measure} Measure */

const MOST_CHANGES = 100;

/**
 * @param {FlameData} modules
 * @param {Measure} measure
 * @param {number | null} chosen
 */
export function modulesTable(modules, measure, chosen) {
  const children = childrenOf(modules, measure);
  const { costs: all, before: compares } = at(modules.nodes, 0);
  /** @type {(id: number, depth: number) => TableRowData[]} */
  const rowsFrom = (id, depth) => {
    const { label, costs, before, isState } = at(modules.nodes, id);
    const [ns, old] = [measure.of(costs.times), measure.of(before ?? [])];
    if (isState || (ns + old === 0 && id !== chosen)) return [];
    const share = ns / (measure.of(all.times) || 1);
    const more = { depth, href: frameAddress(id, "module"), keeps: "*", isCurrent: id === chosen };
    return [
      tableRow(
        [label, durationText(ns), before ? changeText(ns - old) : shareText(share)],
        [null, ns, before ? ns - old : share],
        more,
      ),
      ...at(children, id).flatMap((child) => rowsFrom(child, depth + 1)),
    ];
  };
  /** @type {TableData["columns"]} */
  const columns = [
    { title: "Module", role: "name" },
    { title: "Time", role: "number" },
    { title: compares ? "Change" : "Share", role: "number" },
  ];
  return tableOf(
    columns,
    at(children, 0).flatMap((id) => rowsFrom(id, 0)),
    modules.notes,
  );
}

/**
 * By the change of each frame's own time, so that a line is not listed with all its callers.
 * @param {FlameData} flame
 * @param {Measure} measure
 */
export function changesTable({ nodes }, measure) {
  const rows = nodes
    .map((frame, id) => ({
      id,
      frame,
      ns: measure.of(frame.self),
      old: measure.of(frame.selfBefore ?? []),
    }))
    .filter(({ ns, old }) => ns !== old)
    .sort((a, b) => Math.abs(b.ns - b.old) - Math.abs(a.ns - a.old))
    .slice(0, MOST_CHANGES)
    .map(({ id, frame, ns, old }) => {
      const label = frame.isState
        ? `${at(nodes, frame.parent).label}: ${frame.label}`
        : frame.label;
      const texts = [
        label,
        ns > 0 ? durationText(ns) : "gone",
        old > 0 ? changeText(ns - old) : "new",
      ];
      return tableRow(texts, [null, ns, ns - old], { href: frameAddress(id), keeps: "*" });
    });
  /** @type {TableData["columns"]} */
  const columns = [
    { title: "Frame", role: "name" },
    { title: "Own time", role: "number" },
    { title: "Change", role: "number" },
  ];
  return tableOf(columns, rows, [
    "Each is the difference of two runs, and has no confidence interval.",
  ]);
}
