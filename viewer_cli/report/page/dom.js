// Builds elements. Strings become text nodes: nothing in the page parses markup.

/** @typedef {Node | string | null | false | undefined} Child */
/** @typedef {Record<string, string | number | null>} Attributes */

/**
 * @template {Element} E
 * @param {E} node
 * @param {string | Attributes} attributes A string is the class.
 * @param {(Child | Child[])[]} children
 */
function furnish(node, attributes, children) {
  const named = typeof attributes === "string" ? { class: attributes || null } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (value !== null) node.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string | Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function el(tag, attributes = "", ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {string | Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = "", ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Element} parent
 * @param {...(Child | Child[])} children
 */
export function refill(parent, ...children) {
  parent.replaceChildren();
  furnish(parent, {}, children);
}

/**
 * The policy forbids style attributes, so sizes go through here.
 * @template {HTMLElement} E
 * @param {E} node
 * @param {Record<string, string | number>} properties
 */
export function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) {
    node.style.setProperty(name, String(value));
  }
  return node;
}

/**
 * @param {Child | Child[]} label
 * @param {() => void} act
 * @param {string | Attributes} attributes
 */
export function button(label, act, attributes = "button") {
  const node = el("button", attributes, label);
  node.addEventListener("click", act);
  return node;
}

/**
 * @param {Child | Child[]} heading A string is the title alone.
 * @param {...(Child | Child[])} body
 */
export function card(heading, ...body) {
  const header = el("header", "", typeof heading === "string" ? el("h2", "", heading) : heading);
  return el("section", "card", header, ...body);
}

/** @param {string[]} notes */
export function notesView(notes) {
  return notes.filter(Boolean).map((note) => el("p", "note", prose(note)));
}

/** @param {string[]} warnings */
export function warningsView(warnings) {
  return warnings.filter(Boolean).map((text) => el("p", "warning", prose(text)));
}

/** @param {string} text Messages set commands in backquotes. */
export function prose(text) {
  const pieces = text.split(/`([^`]+)`/);
  return pieces.map((piece, i) => (i % 2 === 1 ? el("code", "code", piece) : piece));
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * @param {number} share
 * @param {number | null} before The baseline's, as a tick.
 */
export function meter(share, before = null) {
  const clamped = (/** @type {number} */ value) => `${100 * Math.min(Math.max(value, 0), 1)}%`;
  return el(
    "span",
    { class: "meter", "aria-hidden": "true" },
    styled(el("i"), { width: clamped(share) }),
    before !== null && styled(el("b"), { left: clamped(before) }),
  );
}

/** @param {[string, Child][]} facts */
export function factsView(facts, style = "facts") {
  return el(
    "dl",
    style,
    facts.map(([label, value]) => el("div", "", el("dt", "", label), el("dd", "", value))),
  );
}

/**
 * An element of a list that the data promises to have.
 * @template T
 * @param {ArrayLike<T>} items
 * @param {number} index
 */
export function at(items, index) {
  const item = items[index];
  if (item === undefined) throw new RangeError(`the report's data has no item ${index}`);
  return item;
}
