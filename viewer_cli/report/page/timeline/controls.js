// The timeline by pointer, wheel and keyboard.
import { el } from "../dom.js";
import { amountText, durationText } from "../format.js";
import { address } from "../links.js";
import { hideTip, showTip } from "../tooltip.js";
import { eventFacts, eventTitle } from "./inspector.js";
import { CounterRow } from "./rows.js";

/** @typedef {import("./model.js").TimelineModel} Controlled */

const DRAG_PIXELS = 4;
const KEY_ZOOM = 1.5;
const KEY_PAN = 0.15;

/**
 * @param {Controlled} model
 * @param {number} x
 * @param {number} y
 */
function hoverContent(model, x, y) {
  const row = model.rowAt(y);
  if (row instanceof CounterRow) {
    const value = row.mean(model.axis.timeAt(x), model.axis.timeAt(x + 1));
    if (Number.isNaN(value)) return null;
    return [
      el("strong", "", `${row.label}: ${amountText(value, row.data.unit)}`),
      el("p", "", row.data.meaning),
      el("div", "code faint", row.data.metric),
    ];
  }
  const place = model.eventAt(x, y);
  if (!place) return null;
  const facts = eventFacts(model, place).map(([label, text]) =>
    el("div", "", el("span", "faint", `${label} `), text),
  );
  return [el("strong", "", eventTitle(model, place).slice(0, 300)), ...facts];
}

/**
 * @param {Controlled} model
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement} scroller
 */
export function listenToPointer(model, canvas, scroller) {
  const { axis } = model;
  /** @type {{x: number, y: number, isBand: boolean, hasMoved: boolean} | null} */
  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { x: event.offsetX, y: event.offsetY, isBand: event.shiftKey, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y, clientX, clientY }) => {
    hideTip();
    if (!drag) {
      const content = hoverContent(model, x, y + scroller.scrollTop);
      canvas.classList.toggle("on-event", content !== null);
      if (content) showTip(clientX, clientY, content);
      return;
    }
    if (!(drag.hasMoved ||= Math.hypot(x - drag.x, y - drag.y) > DRAG_PIXELS)) return;
    if (drag.isBand) {
      model.band = [Math.min(x, drag.x), Math.max(x, drag.x)];
      showTip(clientX, clientY, [durationText(Math.abs(axis.timeAt(x) - axis.timeAt(drag.x)))]);
    } else {
      axis.pan(drag.x - x);
      scroller.scrollTop += drag.y - y;
      Object.assign(drag, { x, y });
    }
    model.changed();
  });
  canvas.addEventListener("pointerup", ({ offsetX, offsetY }) => {
    if (model.band) axis.show(axis.timeAt(model.band[0]), axis.timeAt(model.band[1]));
    else if (drag && !drag.hasMoved)
      model.select(model.eventAt(offsetX, offsetY + scroller.scrollTop));
  });
  canvas.addEventListener("lostpointercapture", () => {
    drag = model.band = null;
    hideTip();
    model.changed();
  });
  canvas.addEventListener("pointerleave", hideTip);
  canvas.addEventListener("dblclick", () => model.zoomToSelected());
  const turn = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    // A pinch comes as small turns with Ctrl.
    const rate = event.ctrlKey && Math.abs(down) < 50 ? 0.01 : 0.0025;
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) axis.pan(across || down);
    else axis.zoom(Math.exp(down * rate), event.offsetX);
    hideTip();
    model.changed();
  };
  canvas.addEventListener("wheel", turn, { passive: false });
}

/**
 * A press or a drag on the overview moves the view there.
 * @param {Controlled} model
 * @param {HTMLElement} overview
 */
export function listenToOverview({ axis, data, changed }, overview) {
  const move = (/** @type {PointerEvent} */ event) => {
    if (event.buttons !== 1) return;
    overview.setPointerCapture(event.pointerId);
    const share = (event.clientX - overview.getBoundingClientRect().left) / axis.width;
    axis.set(data.start + share * axis.length - axis.span / 2, axis.span);
    changed();
  };
  overview.addEventListener("pointerdown", move);
  overview.addEventListener("pointermove", move);
}

/**
 * @param {Controlled} model
 * @param {HTMLElement} page The keys work while it is shown.
 */
export function listenToKeys(model, page) {
  const { axis } = model;
  const zoom = (/** @type {number} */ factor) => {
    const x = model.selected ? axis.x(model.selected.row.start(model.selected.index)) : -1;
    axis.zoom(factor, x >= 0 && x <= axis.width ? x : undefined);
  };
  const open = () => {
    const id = model.selected && model.lookOf(model.selected).kernel;
    if (id !== null) location.hash = address("kernel", { id });
  };
  /** @type {[string[], () => void][]} */
  const actions = [
    [["w", "+", "="], () => zoom(1 / KEY_ZOOM)],
    [["s", "-"], () => zoom(KEY_ZOOM)],
    [["a", "arrowleft"], () => axis.pan(-KEY_PAN * axis.width)],
    [["d", "arrowright"], () => axis.pan(KEY_PAN * axis.width)],
    [["arrowup"], () => model.stepAcross(-1)],
    [["arrowdown"], () => model.stepAcross(1)],
    [[","], () => model.stepAlong(-1)],
    [["."], () => model.stepAlong(1)],
    [["f"], () => model.zoomToSelected()],
    [["l"], () => model.goTo(model.linked[0])],
    [["0"], () => axis.showAll()],
    [["escape"], () => model.select(null)],
    [["enter"], open],
  ];
  addEventListener("keydown", (event) => {
    const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()))?.[1];
    const owners = event.key === "Enter" ? "input, a, button" : "[type=search], dialog *";
    const isTaken = event.target instanceof Element && event.target.matches(owners);
    if (!action || !page.isConnected || isTaken || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    action();
    hideTip();
    model.changed();
  });
}
