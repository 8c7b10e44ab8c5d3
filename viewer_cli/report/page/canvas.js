// The style sheet's colours and a pen, for what is drawn on a canvas.

export class Colours {
  #style = getComputedStyle(document.documentElement);
  /** @type {Map<string, string>} */
  #known = new Map();
  font = `11px ${this.get("sans")}`;

  /** @param {string} name Of a custom property. */
  get(name) {
    let value = this.#known.get(name);
    if (value === undefined)
      this.#known.set(name, (value = this.#style.getPropertyValue(`--${name}`)));
    return value;
  }
}

/**
 * Cleared, sized to its box, and scaled so that units are CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {Colours} palette
 */
export function penOf(canvas, palette) {
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("there is no canvas");
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [
    Math.round(width * devicePixelRatio),
    Math.round(height * devicePixelRatio),
  ];
  if (canvas.width !== across || canvas.height !== down)
    Object.assign(canvas, { width: across, height: down });
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = palette.font;
  pen.textBaseline = "middle";
  return pen;
}
