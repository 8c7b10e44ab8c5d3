// A scrolling list of code that builds only the rows in view: a kernel can have 100,000 of them.
import { el, refill, styled } from "./dom.js";
import { amend, value } from "./state.js";

const CODE_ROW_HEIGHT = 22;
const SPARE_CODE_ROWS = 20;

export class Listing {
  #count = 0;
  #key;
  #revealed = -1;
  #window = el("div", "window");
  #extent = el("div", "extent", this.#window);
  #scroller;
  #heading = el("div", "heading");
  #headingView;
  #rowView;

  /**
   * @param {string} label
   * @param {() => HTMLElement} headingView
   * @param {(index: number) => HTMLElement} rowView
   * @param {(index: number) => void} choose
   * @param {(step: number) => void} move
   */
  constructor(label, headingView, rowView, choose, move) {
    this.#key = `scroll.${label.toLowerCase().replace(/.* /, "")}`;
    this.#headingView = headingView;
    this.#rowView = rowView;
    const attributes = { class: "listing", tabindex: 0, role: "group", "aria-label": label };
    this.node = this.#scroller = el("div", attributes, this.#heading, this.#extent);
    this.#scroller.addEventListener("scroll", () => {
      this.redraw();
      if (!this.node.closest("[aria-busy=true]")) this.#save();
    });
    new ResizeObserver(() => this.redraw()).observe(this.#scroller);
    this.#extent.addEventListener("click", ({ clientY }) => {
      if (getSelection()?.isCollapsed === false) return; // The user is copying text.
      choose(Math.floor((clientY - this.#extent.getBoundingClientRect().top) / CODE_ROW_HEIGHT));
    });
    this.#scroller.addEventListener("keydown", (event) => {
      if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
      event.preventDefault();
      move(event.key === "ArrowDown" ? 1 : -1);
    });
  }

  /** @param {number} count */
  resize(count) {
    this.#count = count;
    styled(this.#extent, { height: `${count * CODE_ROW_HEIGHT}px` });
  }

  /** @param {number} index */
  reveal(index) {
    refill(this.#heading, this.#headingView()); // It takes room.
    const room = this.#scroller.clientHeight - this.#extent.offsetTop;
    const below = index * CODE_ROW_HEIGHT - this.#scroller.scrollTop;
    const [row, top = 0] = value(this.#key)?.split(":").map(Number) ?? [];
    if (this.#revealed < 0 && row === index) this.#scroller.scrollTop = top;
    else if (below < 0 || below > room - CODE_ROW_HEIGHT)
      this.#scroller.scrollTop += below - room / 2;
    this.#revealed = index;
    this.#save();
  }

  // With the row, so that an address that names another does not hide it.
  #save() {
    amend({ [this.#key]: `${this.#revealed}:${Math.round(this.#scroller.scrollTop)}` });
  }

  redraw() {
    const { scrollTop, clientHeight } = this.#scroller;
    const first = Math.max(0, Math.floor(scrollTop / CODE_ROW_HEIGHT) - SPARE_CODE_ROWS);
    const end = Math.ceil((scrollTop + clientHeight) / CODE_ROW_HEIGHT) + SPARE_CODE_ROWS;
    const length = Math.max(0, Math.min(end, this.#count) - first);
    refill(this.#heading, this.#headingView());
    styled(this.#window, { top: `${first * CODE_ROW_HEIGHT}px` });
    refill(
      this.#window,
      Array.from({ length }, (_, i) => this.#rowView(first + i)),
    );
  }
}
