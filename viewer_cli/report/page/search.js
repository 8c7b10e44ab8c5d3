// The one search, for every box: a part of any of a thing's names, in any case and spacing.
import { at } from "./dom.js";

/** @param {string} text */
function squeezed(text) {
  return text.toLowerCase().replace(/\s+/g, "");
}

/**
 * Null for an empty query. "…" stands for anything, as in the names that the page shortens.
 * @param {string | null} query
 * @returns {((names: (string | null)[]) => boolean) | null}
 */
function matcher(query) {
  const pieces = squeezed(query ?? "")
    .split("…")
    .filter(Boolean);
  const holdsAll = (/** @type {string} */ name) => {
    let from = 0;
    return pieces.every((piece) => {
      const place = name.indexOf(piece, from);
      from = place + piece.length;
      return place >= 0;
    });
  };
  if (pieces.length === 0) return null;
  return (names) => names.some((name) => name !== null && holdsAll(squeezed(name)));
}

/** @param {KernelNameData} name */
function namesOfKernel({ brief, full, aliases }) {
  return [brief, full, ...aliases];
}

/**
 * The same for a thing that may be a kernel. A name has many shapes, and is searched only once.
 * @param {ReportData} report
 * @param {string | null} query
 */
export function finder({ kernels }, query) {
  const matches = matcher(query);
  if (!matches) return null;
  /** @type {boolean[]} */
  const byName = [];
  return (/** @type {(string | null)[]} */ names, /** @type {number | null} */ kernel = null) => {
    if (matches(names)) return true;
    if (kernel === null) return false;
    const { name } = at(kernels.list, kernel);
    return (byName[name] ??= matches(namesOfKernel(at(kernels.names, name))));
  };
}
