// The timeline by pointer, wheel and keyboard.
import { el } from "../dom.js";
import { amountText, durationText, momentText } from "../format.js";
import { isTaken } from "../keys.js";
import { kernelAddress } from "../links.js";
import { go } from "../state.js";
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
      el("div", "", `At ${momentText(model.axis.timeAt(x), model.axis.span / model.axis.width)}`),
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
 * @param {HTMLElement | null} scroller Null for the ruler, on which a drag marks and the wheel zooms.
 */
export function listenToPointer(model, canvas, scroller) {
  const { axis } = model;
  const down = (/** @type {number} */ y) => (scroller ? y + scroller.scrollTop : -1);
  /** @type {{x: number, y: number, marks: boolean, hasMoved: boolean} | null} */
  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = {
      x: event.offsetX,
      y: event.offsetY,
      marks: event.shiftKey || !scroller,
      hasMoved: false,
    };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ offsetX, offsetY: y, clientX, clientY }) => {
    const x = (model.cursor = Math.min(Math.max(offsetX, 0), axis.width));
    hideTip();
    model.changed("cursor");
    if (!drag) {
      const content = hoverContent(model, x, down(y));
      canvas.classList.toggle("on-event", content !== null);
      if (content) showTip(clientX, clientY, content);
      return;
    }
    if (!(drag.hasMoved ||= Math.hypot(x - drag.x, y - drag.y) > DRAG_PIXELS)) return;
    if (drag.marks) {
      const [start = 0, end = 0] = [x, drag.x]
        .sort((a, b) => a - b)
        .map((at) => Math.round(axis.timeAt(at)));
      model.mark = { start, end, process: null };
      showTip(clientX, clientY, [durationText(end - start)]);
      return;
    }
    axis.pan(drag.x - offsetX);
    scroller?.scrollBy(0, drag.y - y);
    Object.assign(drag, { x: offsetX, y });
    model.changed("view");
  });
  canvas.addEventListener("pointerup", ({ offsetX, offsetY }) => {
    if (drag?.hasMoved === false) model.select(model.eventAt(offsetX, down(offsetY)));
    else if (drag?.marks) model.select(null);
  });
  canvas.addEventListener("lostpointercapture", () => {
    drag = null;
    hideTip();
  });
  canvas.addEventListener("pointerleave", () => {
    model.cursor = null;
    hideTip();
    model.changed("cursor");
  });
  canvas.addEventListener("dblclick", () => model.zoomToFocus());
  const turn = (/** @type {WheelEvent} */ event) => {
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [across, along] = [event.deltaX * unit, event.deltaY * unit];
    const pans = event.shiftKey || Math.abs(across) > Math.abs(along);
    const hasRowsToScroll = scroller && scroller.scrollHeight > scroller.clientHeight;
    hideTip();
    if (hasRowsToScroll && !pans && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    // A pinch comes as small turns with Ctrl.
    const rate = event.ctrlKey && Math.abs(along) < 30 ? 0.01 : 0.0025;
    if (pans) axis.pan(across || along);
    else axis.zoom(Math.exp(along * rate), event.offsetX);
    model.changed("view");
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
    changed("view");
  };
  overview.addEventListener("pointerdown", move);
  overview.addEventListener("pointermove", move);
}

/**
 * @param {Controlled} model
 * @param {import("./matches.js").Matches} matches
 * @param {HTMLElement} page The keys work while it is shown.
 */
export function listenToKeys(model, matches, page) {
  const { axis } = model;
  const open = () => {
    const id = model.selected && model.lookOf(model.selected).kernel;
    if (id !== null) go(kernelAddress(id));
  };
  const clear = () => {
    if (!model.selected) model.mark = null;
    model.select(null);
  };
  /** @type {[string[], (event: KeyboardEvent) => void][]} */
  const actions = [
    [["w", "+", "="], () => model.zoom(1 / KEY_ZOOM)],
    [["s", "-"], () => model.zoom(KEY_ZOOM)],
    [["a", "arrowleft"], () => axis.pan(-KEY_PAN * axis.width)],
    [["d", "arrowright"], () => axis.pan(KEY_PAN * axis.width)],
    [["arrowup"], () => model.stepAcross(-1)],
    [["arrowdown"], () => model.stepAcross(1)],
    [[","], () => model.stepAlong(-1)],
    [["."], () => model.stepAlong(1)],
    [["["], () => model.showNextStep(-1)],
    [["]"], () => model.showNextStep(1)],
    [["f"], () => model.zoomToFocus()],
    [["l"], () => model.goTo(model.counterpart)],
    [["0"], () => axis.showAll()],
    [["escape"], clear],
    [["o"], open],
    [["enter"], ({ shiftKey }) => (matches.isOn ? matches.go(shiftKey ? -1 : 1) : open())],
  ];
  addEventListener("keydown", (event) => {
    const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()))?.[1];
    const presses =
      event.key === "Enter" &&
      event.target instanceof Element &&
      event.target.matches("input, a, button, summary");
    if (!action || !page.isConnected || presses || isTaken(event)) return;
    event.preventDefault();
    action(event);
    hideTip();
    model.changed("view");
  });
}
