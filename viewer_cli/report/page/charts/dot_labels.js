// Labels for dots that may lie on top of each other. A line ties each to its own dot.
import { svg } from "../dom.js";

/** @typedef {{x: number, y: number, radius: number}} Disc */

const DISTANCES = [16, 30, 46, 64, 84];
// Below the dots first, since the roofs lie above them.
const TURNS = [1, 3, 2, 0, 4, 7, 5, 6, 0.5, 1.5, 2.5, 3.5].map(
  (eighths) => (eighths * Math.PI) / 4,
);

/**
 * @param {(Disc & {label: string, style: string})[]} dots
 * @param {{left: number, right: number, top: number, bottom: number}} box
 */
export function dotLabels(dots, { left, right, top, bottom }) {
  /** @type {Disc[]} */
  const taken = [...dots];
  const isFree = (/** @type {Disc} */ { x, y, radius }) =>
    x - radius > left &&
    x + radius < right &&
    y - 6 > top &&
    y + 6 < bottom &&
    taken.every((each) => Math.hypot(each.x - x, each.y - y) > each.radius + radius);
  const labelView = (/** @type {(typeof dots)[number]} */ dot) => {
    const radius = 4 + 3.5 * dot.label.length;
    const places = DISTANCES.flatMap((distance) =>
      TURNS.map((turn) => {
        const along = (/** @type {number} */ length) => ({
          x: dot.x + length * Math.cos(turn),
          y: dot.y + length * Math.sin(turn),
        });
        return {
          ...along(distance + dot.radius + radius - 6),
          radius,
          from: along(dot.radius - 1),
          to: along(distance + dot.radius - 4),
        };
      }),
    );
    const place = places.find(isFree) ?? places.at(-1);
    if (!place) return null;
    taken.push(place);
    const { from, to } = place;
    return svg(
      "g",
      `dot-label ${dot.style}`,
      svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y }),
      svg("text", { class: "strong middle halo", x: place.x, y: place.y + 4 }, dot.label),
    );
  };
  return dots.filter((dot) => dot.label).map(labelView);
}
