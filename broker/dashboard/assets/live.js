import { patch } from "./patch.js";
import { ask } from "./server.js";

// Keeps an element filled with the view at an address, and so too the panels in it.
export class Live {
  #element;
  #address;
  #onView;
  #panels = new Map();
  #request = new AbortController();
  #timer;
  #html;

  // onView sees each answer first, and returns false to leave the element as it is.
  constructor(element, address, onView = (view) => !view.error && !view.trouble) {
    this.#element = element;
    this.#address = address;
    this.#onView = onView;
  }

  stop() {
    this.#request.abort();
    clearTimeout(this.#timer);
    for (const panel of this.#panels.values()) panel.stop();
  }

  // Asks at once, panels included.
  refresh() {
    this.stop();
    for (const panel of this.#panels.values()) panel.refresh();
    return this.#load();
  }

  // Takes over the panels that survive a change of the query.
  moveTo(address) {
    this.#address = address;
    return this.refresh();
  }

  async #load() {
    const { signal } = (this.#request = new AbortController());
    const began = performance.now();
    const view = await ask("/view" + this.#address, { signal });
    if (signal.aborted) return;
    if (this.#onView(view) && view.html !== this.#html) {
      patch(this.#element, (this.#html = view.html));
      this.#followPanels();
      this.#element.dispatchEvent(new Event("patched"));
    }
    this.#address = view.next ?? this.#address;
    if (view.locked || view.pace_s === 0) return;
    // A view that is costly is asked for less often, and one that nobody sees not at all.
    const cost = view.trouble ? 0 : Math.min(4 * (performance.now() - began), 5000);
    this.#timer = setTimeout(() => document.hidden || this.#load(), Math.max(1000 * (view.pace_s ?? 2), cost));
  }

  #followPanels() {
    for (const [element, panel] of this.#panels) {
      if (element.isConnected) continue;
      panel.stop();
      this.#panels.delete(element);
    }
    for (const element of this.#element.querySelectorAll("[data-panel]")) {
      if (this.#panels.has(element)) continue;
      const panel = new Live(element, element.dataset.panel);
      this.#panels.set(element, panel);
      panel.refresh();
    }
  }
}
