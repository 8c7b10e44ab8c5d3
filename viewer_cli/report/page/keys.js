// The keys that work on every page, and the list of all keys.
import { button, el, factsView } from "./dom.js";

/** @type {[string, string][]} */
const KEYS = [
  ["1 to 6", "Go to a page"],
  ["/", "Search"],
  ["T", "Light or dark"],
  ["W, S or +, −", "Zoom the timeline; or turn the wheel with Ctrl, or over the ruler"],
  ["A, D or ←, →", "Pan; or drag"],
  ["Shift and drag", "Mark a span, and see its totals; or drag on the ruler"],
  ["↑, ↓", "Select an event in the row above or below"],
  [", and .", "Select the event before or after"],
  ["[ and ]", "Show the step before or after"],
  ["Enter, Shift+Enter", "Go to the next match of the search, or the one before"],
  ["F", "Zoom to the selected event or the marked span; or click an event twice"],
  ["L", "Go from GPU work to its launch call, and back"],
  ["O", "Open the selected kernel; without a search, Enter does too"],
  ["0", "Show the whole timeline"],
  ["Esc", "Select nothing"],
];

export function keysDialog() {
  const dialog = el(
    "dialog",
    { "aria-label": "Keys" },
    el("h2", "", "Keys"),
    factsView(KEYS, "record"),
  );
  dialog.append(button("Close", () => dialog.close()));
  return dialog;
}

/** @param {KeyboardEvent} event Whether it is meant for a field, a dialog or the browser. */
export function isTaken({ target, ctrlKey, metaKey, altKey }) {
  const isTyping =
    target instanceof Element && target.matches("[type=search], [type=text], select, dialog *");
  return isTyping || ctrlKey || metaKey || altKey;
}

/** @param {Map<string, () => void>} actions By key. */
export function listenToPageKeys(actions) {
  addEventListener("keydown", (event) => {
    const action = actions.get(event.key.toLowerCase());
    if (!action || isTaken(event)) return;
    event.preventDefault();
    action();
  });
}
