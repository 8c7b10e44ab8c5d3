// Numbers that exist only in the page: ticks of axes, and what lies under the pointer.
import { at } from "./dom.js";

const TIME_UNITS = ["ns", "µs", "ms", "s"];

/** @param {number} ns */
function timeUnit(ns) {
  return Math.min(3, Math.floor(Math.log10(Math.max(1, Math.abs(ns) / 0.9995)) / 3));
}

/** @param {number} ns */
export function durationText(ns) {
  const unit = timeUnit(ns);
  const value = ns / 1000 ** unit;
  const decimals = unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${at(TIME_UNITS, unit)}`;
}

/**
 * A moment, with as many digits as tell `step` apart.
 * @param {number} ns
 * @param {number} step
 * @param {number} largest Chooses the unit, so that neighbours share it.
 */
export function momentText(ns, step, largest = ns) {
  const unit = timeUnit(largest / 10);
  const decimals = Math.max(0, 3 * unit - Math.floor(Math.log10(Math.max(step, 1)) + 1e-9));
  return `${(ns / 1000 ** unit).toFixed(decimals)} ${at(TIME_UNITS, unit)}`;
}

/** @param {number} count */
export function countText(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} value Written as "1.5 G", or as "0.01". */
export function prefixedText(value) {
  const prefixes = ["", " k", " M", " G", " T", " P"];
  const step = Math.min(5, Math.floor(Math.log10(Math.max(1, Math.abs(value) / 0.9995)) / 3));
  return `${Number((value / 1000 ** step).toPrecision(3))}${at(prefixes, step)}`;
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function amountText(value, unit) {
  if (unit === "byte/s") return `${prefixedText(value).replace(/\d$/, "$& ")}B/s`;
  return unit === "%" ? `${value.toFixed(1)}%` : `${prefixedText(value)} ${unit}`.trim();
}

/** @param {number} share */
export function shareText(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

/** @param {number} least The result is 1, 2 or 5 times a power of ten. */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @param {string} path */
export function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
