// Controls whose state is a key of the address. Their data-key gets the focus back after a redraw.
import { button, el } from "./dom.js";
import { amend, change, listValue, value } from "./state.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @param {string} key
 * @param {string} label
 * @param {(isOn: boolean) => void} [apply] Without it, the page is drawn anew.
 */
export function checkbox(key, label, apply, isUsuallyOn = false) {
  const input = el("input", { type: "checkbox", "data-key": key });
  input.checked = value(key) === null ? isUsuallyOn : value(key) !== "0";
  input.addEventListener("change", () => {
    (apply ? amend : change)({
      [key]: input.checked === isUsuallyOn ? null : Number(input.checked),
    });
    apply?.(input.checked);
  });
  return el("label", "checkbox", input, label);
}

/**
 * @param {string} key
 * @param {string} label
 * @param {() => void} apply
 */
export function searchBox(key, label, apply) {
  const input = el("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "data-key": key,
  });
  input.value = value(key) ?? "";
  input.addEventListener("input", () => {
    amend({ [key]: input.value || null });
    apply();
  });
  return input;
}

/**
 * Buttons of which one is pressed.
 * @template {string} Name
 * @param {string} key
 * @param {[Name, string][]} options Each with its label.
 * @param {Name} usual
 * @param {import("./state.js").Values} resets What another choice makes meaningless.
 */
export function choices(key, options, usual, resets = {}) {
  const chosen = options.find(([name]) => name === value(key))?.[0] ?? usual;
  const buttons = options.map(([name, label]) =>
    button(label, () => change({ ...resets, [key]: name }), {
      "aria-pressed": String(name === chosen),
      "data-key": `${key}=${name}`,
    }),
  );
  return {
    chosen,
    node: options.length > 1 && el("div", { class: "choices", role: "group" }, buttons),
  };
}

/**
 * Adds a name to the list under the key, or takes it out.
 * @param {string} key
 * @param {string} name
 * @param {boolean} isListed
 */
export function setListed(key, name, isListed) {
  const names = listValue(key);
  if (names.has(name) === isListed) return;
  if (!names.delete(name)) names.add(name);
  amend({ [key]: [...names].join() || null });
}

/**
 * @param {string} name Among the others of its page.
 * @param {string} style
 * @param {Child[]} content Its summary, and then its body.
 */
export function disclosure(name, style, [summary, ...body], isUsuallyOpen = false) {
  const key = isUsuallyOpen ? "shut" : "open";
  const id = name.toLowerCase().replace(/[^a-z\d]+/g, "-");
  const node = el("details", style, el("summary", "", summary), body);
  node.open = listValue(key).has(id) !== isUsuallyOpen;
  node.addEventListener("toggle", () => {
    if (node.isConnected) setListed(key, id, node.open !== isUsuallyOpen);
  });
  return node;
}

/**
 * The first items, and the others on request.
 * @param {string} name
 * @param {HTMLElement[]} items
 * @param {number} first
 */
export function shortList(name, items, first) {
  if (items.length <= first + 1) return items;
  const rest = items.slice(first);
  return [...items.slice(0, first), disclosure(name, "rest", [`${rest.length} more`, ...rest])];
}
