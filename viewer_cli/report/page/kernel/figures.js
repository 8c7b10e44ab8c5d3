// A group of figures, each with its bar, its explanation and its change from the baseline.
import { el, meter, styled } from "../dom.js";
import { withTip } from "../tooltip.js";
import { shortList } from "../widgets.js";

const RANKED_FIRST = 7;

/** @param {BeforeData | null} before */
export function changeView(before) {
  if (!before) return null;
  const text = before.change ?? `was ${before.text}`;
  return el("span", text === "same" ? "change same" : "change", text);
}

/**
 * @param {HTMLElement} node
 * @param {FigureData} figure
 */
export function withFigureTip(node, figure, groupMeaning = "") {
  return withTip(node, () => [
    el("strong", "", `${figure.label}: ${figure.text}`),
    figure.before && el("div", "", `Baseline: ${figure.before.text}`),
    el("p", "", figure.meaning || groupMeaning),
    el("p", "", figure.caveat),
    el("div", "code faint", figure.metric),
  ]);
}

/** @param {GroupData} group */
export function isIdleGroup({ title, figures }) {
  const isNothing = (/** @type {FigureData} */ { value, text, before }) =>
    (value === 0 || text === "-") && !before?.value;
  return title !== "" && figures.every(isNothing);
}

/**
 * @param {string} section
 * @param {GroupData} group
 */
export function groupView(section, { title, meaning, isRanked, figures }) {
  const largest = Math.max(
    ...figures.flatMap(({ value, before }) => [value ?? 0, before?.value ?? 0]),
  );
  const hasChanges = figures.some((figure) => figure.before);
  const hasBars = isRanked || figures.some((figure) => figure.isPercent);
  const row = (/** @type {FigureData} */ figure) => {
    const { value, before } = figure;
    const full = figure.isPercent ? 100 : isRanked ? largest : 0;
    const old = before?.value ?? null;
    const node = el(
      "div",
      "figure",
      el("span", "label", figure.label),
      hasBars &&
        (full > 0 && value !== null
          ? meter(value / full, old === null ? null : old / full)
          : el("span")),
      el("span", value === null ? "value missing" : "value", figure.text),
      hasChanges && (changeView(before) ?? el("span")),
      el("span", "meaning", figure.meaning, el("span", "code", figure.metric)),
    );
    return withFigureTip(node, figure, meaning);
  };
  // What was large in the baseline is not folded away, however small it is now.
  const size = (/** @type {FigureData} */ { value, before }) =>
    Math.max(value ?? 0, before?.value ?? 0);
  const ranked = [...figures].sort((a, b) => size(b) - size(a));
  const node = el(
    "div",
    `group ${hasBars ? "has-bars" : ""} ${hasChanges ? "has-changes" : ""}`,
    title && el("h3", "", title),
    meaning && el("p", "meaning", meaning),
    isRanked ? shortList(`${section} ${title}`, ranked.map(row), RANKED_FIRST) : figures.map(row),
  );
  const letters = Math.max(8, ...figures.map(({ text }) => text.length));
  return styled(node, { "--value-width": `${letters}ch` });
}
