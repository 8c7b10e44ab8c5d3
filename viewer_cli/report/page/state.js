// All that the page remembers is in its address, #PAGE?KEY=VALUE&..., and every view is drawn from
// that alone. So a reload, Back, and a link that is sent to someone show the same.

/** @typedef {Record<string, string | number | null | undefined>} Values Null removes a key. */

// How the reader likes to read, which every link carries along.
const PREFERENCES = ["theme", "explain"];
// Browsers refuse an address that changes more than about 100 times in 10 seconds.
const BURST = { writes: 30, ms: 10_000 };
const LATER_MS = 150;

let page = "";
let values = new URLSearchParams();
/** @type {string | null} */
let known = null; // The hash that was last read or written.
let timer = 0;
/** @type {number[]} */
let writes = [];
/** @type {(scroll: number) => void} */
let draw;

/**
 * @param {string} name
 * @param {Values} given
 */
export function address(name, given = {}, query = new URLSearchParams()) {
  for (const [key, text] of Object.entries(given)) {
    if (text === null || text === undefined) query.delete(key);
    else query.set(key, String(text));
  }
  const readable = query.toString().replace(/%(3A|2C|2F)/g, decodeURIComponent);
  return readable ? `#${name}?${readable}` : `#${name}`;
}

/** @param {string} hash */
function parse(hash) {
  const [, name = "", query = ""] = /^#?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  return { name, query: new URLSearchParams(query) };
}

/** @param {URLSearchParams} query With an empty value, a link says that a key is not to be kept. */
function withoutEmpty(query) {
  return new URLSearchParams([...query].filter(([, text]) => text !== ""));
}

export function currentPage() {
  return page;
}

/** Without the preferences, for a link that leads back here. */
export function currentAddress() {
  const none = Object.fromEntries(PREFERENCES.map((key) => [key, null]));
  return address(page, none, new URLSearchParams(values));
}

/** @param {string} key */
export function value(key) {
  return values.get(key);
}

/** @param {string} key The result is null unless it is a whole number from 0 on. */
export function numberValue(key) {
  return /^\d+$/.test(value(key) ?? "") ? Number(value(key)) : null;
}

/** @param {string} key */
export function listValue(key) {
  return new Set(value(key)?.split(",").filter(Boolean));
}

function write() {
  clearTimeout(timer);
  timer = 0;
  document.documentElement.classList.remove("unsaved");
  if (location.hash !== known) return; // The reader has left.
  writes.push(performance.now());
  // In a notebook's frame, a relative address would be that of the notebook.
  const url = new URL(address(page, {}, values), location.href);
  history.replaceState({ scroll: scrollY }, "", url);
  known = location.hash;
}

/** @param {Values} changes Of a view that has redrawn itself. Back does not undo them. */
export function amend(changes) {
  address(page, changes, values);
  writes = writes.filter((time) => time > performance.now() - BURST.ms);
  if (writes.length < BURST.writes) write();
  else timer ||= window.setTimeout(write, LATER_MS);
  document.documentElement.classList.toggle("unsaved", timer !== 0);
}

/** @param {Values} changes As amend, and then the page is drawn anew. */
export function change(changes) {
  amend(changes);
  draw(scrollY);
}

/** @param {number} scroll Unless the history has one. */
function arrive(scroll = 0) {
  /** @type {unknown} */
  const saved = history.state;
  const { name, query } = parse(location.hash);
  // Back and Forward bring another view, but leave the preferences as they are.
  const returns = known !== null && saved !== null;
  const stale = PREFERENCES.filter((key) => returns && query.get(key) !== value(key));
  for (const key of stale) query.set(key, value(key) ?? "");
  known = location.hash;
  [page, values] = [name || "summary", withoutEmpty(query)];
  if (stale.length > 0) amend({});
  draw(/** @type {{scroll?: number} | null} */ (saved)?.scroll ?? scroll);
}

/**
 * Goes to another view, from which Back returns.
 * @param {string} href
 * @param {string} keeps Keys to carry along, by their names up to the first dot; "*" for all, which
 *   also keeps the scroll.
 */
export function go(href, keeps = "") {
  const { name, query } = parse(href);
  const kept = [...PREFERENCES, ...keeps.split(" ")];
  for (const [key, text] of values) {
    const isKept = keeps === "*" || kept.includes(key.split(".")[0] ?? "");
    if (isKept && !query.has(key)) query.set(key, text);
  }
  write();
  location.hash = address(name, {}, withoutEmpty(query));
  arrive(keeps === "*" ? scrollY : 0);
}

/** @param {(scroll: number) => void} drawView Is called now, and whenever the view is another. */
export function followAddress(drawView) {
  draw = drawView;
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => location.hash !== known && arrive());
  addEventListener("scroll", () => {
    if (!document.querySelector("main[aria-busy=true]")) amend({});
  });
  addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a[href^='#']") : null;
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.getAttribute("href") ?? "", link.getAttribute("data-keeps") ?? "");
  });
  arrive();
}
