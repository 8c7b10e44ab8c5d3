// The colours of the timeline's events.
import { Colours } from "../canvas.js";

/** @type {Record<EventKind, string>} */
export const KIND_TITLES = {
  kernel: "Kernel",
  replayed: "Replayed kernel",
  communication: "Communication",
  graph: "CUDA graph",
  transfer: "Copy or memset",
  slice: "Other work",
  call: "CUDA call",
  running: "CPU running",
  blocked: "CPU blocked",
  held: "CPU held up",
  range: "NVTX range",
  module: "Module",
  mark: "NVTX mark",
  profiler: "Profiler",
};

// Names tell apart neighbours of these kinds, by shades of one hue.
const SHADES = 3;

/** @param {string} colour As "#rrggbb". */
function isLight(colour) {
  const channel = (/** @type {number} */ at) => parseInt(colour.slice(at, at + 2), 16);
  return 0.3 * channel(1) + 0.59 * channel(3) + 0.11 * channel(5) > 128;
}

export class Palette extends Colours {
  /** @type {Map<LookData, string>} */
  #fills = new Map();
  /** @type {Partial<Record<EventKind, string>>} */
  #thins = {};

  /** @param {LookData} look */
  fill(look) {
    if (look.colour) return look.colour;
    let colour = this.#fills.get(look);
    if (colour === undefined) {
      let hash = 0;
      for (let i = 0; i < Math.min(look.name.length, 80); i++)
        hash = (hash * 31 + look.name.charCodeAt(i)) % 9973;
      colour = this.get(`${look.kind}-${hash % SHADES}`) || this.get(look.kind);
      this.#fills.set(look, colour);
    }
    return colour;
  }

  /** @param {LookData} look A hairline needs a stronger colour than a bar with text. */
  thin(look) {
    return (this.#thins[look.kind] ??= this.get(`${look.kind}-thin`) || this.get(look.kind));
  }

  /** @param {LookData} look */
  ink(look) {
    if (look.colour) return isLight(look.colour) ? "#000000" : "#ffffff";
    return this.get(`on-${look.kind}`) || this.get("ink");
  }
}
