import { el, refill, styled } from "./dom.js";

/** @typedef {import("./dom.js").Child[]} TipContent */

const TIP_GAP = 14;

/**
 * @param {number} x
 * @param {number} y
 * @param {TipContent} content
 */
export function showTip(x, y, content) {
  const tip =
    document.getElementById("tip") ??
    document.body.appendChild(el("div", { id: "tip", role: "tooltip" }));
  refill(tip, content);
  const { offsetWidth: width, offsetHeight: height } = styled(tip, { left: 0, top: 0 });
  const left = Math.min(x + TIP_GAP, document.documentElement.clientWidth - width - 8);
  const top = y + TIP_GAP + height < innerHeight ? y + TIP_GAP : y - TIP_GAP - height;
  styled(tip, { left: `${Math.max(left, 0)}px`, top: `${Math.max(top, 0)}px` });
}

export function hideTip() {
  document.getElementById("tip")?.remove();
}

/**
 * Shows the content while the pointer, or the keyboard's focus, is on the node.
 * @template {HTMLElement | SVGElement} E
 * @param {E} node
 * @param {() => TipContent} content
 */
export function withTip(node, content) {
  /** @type {GlobalEventHandlers} */
  const target = node;
  target.addEventListener("pointermove", (e) => showTip(e.clientX, e.clientY, content()));
  target.addEventListener("focus", () => {
    const box = node.getBoundingClientRect();
    if (node.matches(":focus-visible")) showTip(box.left, box.bottom - 8, content());
  });
  target.addEventListener("pointerleave", hideTip);
  target.addEventListener("blur", hideTip);
  return node;
}
