// Which rows of a table are shown, and in which order. A flat table is a tree of one level.

/** @typedef {{row: TableRowData, id: number, parent: Branch | null, children: Branch[]}} Branch */

// A tree opens as many levels as make about this many rows.
const ROWS_AT_FIRST = 24;

/** @param {TableRowData[]} rows Depth first. The result has one branch for each. */
export function branchesOf(rows) {
  /** @type {Branch[]} */
  const path = [];
  return rows.map((row, id) => {
    path.length = Math.min(path.length, row.depth);
    /** @type {Branch} */
    const branch = { row, id, parent: path.at(-1) ?? null, children: [] };
    branch.parent?.children.push(branch);
    path.push(branch);
    return branch;
  });
}

/** @param {TableRowData[]} rows */
export function levelsAtFirst(rows) {
  const depths = rows.map((row) => row.depth).sort((a, b) => a - b);
  return Math.max(1, depths[ROWS_AT_FIRST] ?? Infinity);
}

/**
 * @param {Branch[]} branches
 * @returns {Set<Branch>} With all that lie above them.
 */
export function withAncestors(branches) {
  /** @type {Set<Branch>} */
  const all = new Set();
  for (const branch of branches) {
    /** @type {Branch | null} */
    let next = branch;
    for (; next && !all.has(next); next = next.parent) all.add(next);
  }
  return all;
}

/**
 * Missing values come last either way.
 * @param {number} column
 * @param {number} sign
 */
export function byColumn(column, sign) {
  return (/** @type {Branch} */ { row: a }, /** @type {Branch} */ { row: b }) => {
    const [u, v] = [a.values[column] ?? null, b.values[column] ?? null];
    if (u !== null && v !== null) return sign * (u - v);
    if (u !== null || v !== null) return u === null ? 1 : -1;
    const [x, y] = [a.texts[column] ?? null, b.texts[column] ?? null];
    if (x === null || y === null) return Number(x === null) - Number(y === null);
    return sign * x.localeCompare(y, "en", { numeric: true });
  };
}

/**
 * Depth first, with siblings in the order that `compare` gives.
 * @param {Branch[]} roots
 * @param {(branch: Branch) => Branch[]} shownChildren
 * @param {((a: Branch, b: Branch) => number) | null} compare
 */
export function flatten(roots, shownChildren, compare) {
  const lastFirst = (/** @type {Branch[]} */ some) =>
    (compare ? [...some].sort(compare) : [...some]).reverse();
  const [waiting, flat] = [lastFirst(roots), /** @type {Branch[]} */ ([])];
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    flat.push(next);
    waiting.push(...lastFirst(shownChildren(next)));
  }
  return flat;
}
