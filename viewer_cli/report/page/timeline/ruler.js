// What stands above the timeline's rows: the whole run, and the times and steps in view.
import { penOf } from "../canvas.js";
import { durationText, momentText } from "../format.js";
import { boxOf } from "./overlays.js";
import { EventRow } from "./rows.js";

/** @typedef {import("./model.js").TimelineModel} Model */
/** @typedef {import("./palette.js").Palette} Colours */

const TICKS_HEIGHT = 20;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Model} model
 * @param {Colours} palette
 */
function paintSteps(pen, { axis, report: { steps } }, palette) {
  const [from, to] = axis.window();
  for (const step of steps?.list.filter(({ start, end }) => end > from && start < to) ?? []) {
    const [x, y, width, height] = boxOf(
      axis,
      { top: TICKS_HEIGHT, height: 18 },
      step.start,
      step.end,
    );
    pen.fillStyle = palette.get(step.kind === "outlier" ? "idle-wash" : "sunken");
    pen.fillRect(x, y, Math.max(1, width - 2), height);
    const remark =
      step.number === steps?.typical ? ", typical" : step.kind === "steady" ? "" : `, ${step.kind}`;
    const texts = [
      `step ${step.number}${remark}: ${durationText(step.ns)}`,
      `step ${step.number}`,
      `${step.number}`,
    ];
    pen.fillStyle = palette.get("muted");
    pen.fillText(
      texts.find((text) => pen.measureText(text).width < width - 12) ?? "",
      Math.max(x, 0) + 5,
      y + 8.5,
    );
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {Colours} palette
 */
export function paintRuler(canvas, model, palette) {
  const { axis, cursor } = model;
  const pen = penOf(canvas, palette);
  const { step, times } = axis.ticks();
  const tall = canvas.clientHeight;
  for (const time of times) {
    const x = Math.round(axis.x(time));
    pen.fillStyle = palette.get("line");
    pen.fillRect(x, 4, 1, TICKS_HEIGHT - 4);
    pen.fillStyle = palette.get("muted");
    const text = momentText(time, step, axis.timeAt(axis.width));
    // Half of a number would read as another.
    if (x + 5 + pen.measureText(text).width <= axis.width) pen.fillText(text, x + 5, 11);
  }
  paintSteps(pen, model, palette);
  pen.fillStyle = palette.get("muted");
  for (const x of axis.foldMarks()) pen.fill(new Path2D(`M${x} ${tall}l-4 -6h8z`));
  if (cursor === null) return;
  const text = momentText(axis.timeAt(cursor), axis.span / axis.width, axis.timeAt(axis.width));
  const width = pen.measureText(text).width + 10;
  const x = Math.min(Math.max(cursor - width / 2, 0), axis.width - width);
  pen.fillStyle = palette.get("ink");
  pen.fillRect(x, 2, width, TICKS_HEIGHT - 3);
  pen.fillStyle = palette.get("surface");
  pen.fillText(text, x + 5, 11);
}

/**
 * How busy the busiest row of a GPU is, over all of the time.
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {Colours} palette
 */
export function paintOverview(canvas, { axis, groups, data }, palette) {
  const pen = penOf(canvas, palette);
  const gpus = groups.filter((group) => group.data.isGpu);
  const rows = (gpus.length > 0 ? gpus : groups).flatMap((group) =>
    group.rows.filter((row) => row instanceof EventRow).filter((row) => row.role === "events"),
  );
  const pixel = axis.length / axis.width;
  pen.fillStyle = palette.get(gpus.length > 0 ? "kernel" : "call");
  for (let x = 0; x < axis.width; x++) {
    const [from, to] = [
      axis.timeOf(data.start + x * pixel),
      axis.timeOf(data.start + (x + 1) * pixel),
    ];
    const busy = rows.reduce(
      (most, row) => Math.max(most, row.busyBefore(to) - row.busyBefore(from)),
      0,
    );
    const height = busy > 0 ? 1 + Math.min(busy / pixel, 1) * (canvas.clientHeight - 5) : 0;
    pen.fillRect(x, canvas.clientHeight - height, 1, height);
  }
}
