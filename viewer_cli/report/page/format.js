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

/**
 * FROM:TO as --time takes it, to the nanosecond.
 * @param {number} start
 * @param {number} end
 */
export function spanText(start, end) {
  const text = (/** @type {number} */ ns) =>
    momentText(Math.round(ns), 1, 10 * end)
      .replace(/(\.\d*?)0* /, "$1")
      .replace(/\.(?=\D)| /, "")
      .replace("µ", "u");
  return `${text(start)}:${text(end)}`;
}

/**
 * The inverse; either side may be left out. Null if it is no such text.
 * @param {string | null} text
 * @returns {[number, number] | null}
 */
export function parseSpan(text) {
  const sides = text?.replaceAll(" ", "").replaceAll("u", "µ").split(":") ?? [];
  const [start = NaN, end = NaN] = sides.map((side, i) => {
    if (side === "") return i === 0 ? -Infinity : Infinity;
    const [, number, unit = ""] = /^(-?[\d.]+)([nµm]?s)$/.exec(side === "0" ? "0s" : side) ?? [];
    return Math.round(Number(number) * 1000 ** TIME_UNITS.indexOf(unit));
  });
  return sides.length === 2 && start <= end ? [start, end] : null;
}

/** @param {number} ns */
export function changeText(ns) {
  return Math.abs(ns) < 0.5 ? "same" : `${ns > 0 ? "+" : "−"}${durationText(Math.abs(ns))}`;
}

/** @param {number} number With every digit that it has. */
export function exactText(number) {
  return number.toLocaleString("en-US", { maximumSignificantDigits: 17 });
}

/**
 * @param {number} count
 * @param {string} one
 */
export function countOf(count, one, many = `${one}s`) {
  return `${countText(count)} ${count === 1 ? one : many}`;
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
