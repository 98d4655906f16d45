/** The open view: its address, its place on the page, and refreshing it. */

import { byId, element } from "./dom.js";
import { learnExamples } from "./examples.js";
import { monitor } from "./monitor.js";
import { heading } from "./widgets.js";

/** @import { Json } from "./api.js" */

/**
 * What a view is given. Its address is #/NAME/ID?QUERY, and all that a reload or Back must keep is in there.
 * @typedef {object} Context
 * @property {string} id
 * @property {URLSearchParams} query
 * @property {Json} status The broker's newest.
 * @property {AbortSignal} signal Aborted when the view closes.
 * @property {(changes: Record<string, string | string[]>) => void} remember Changes the query; "" removes.
 * @property {() => void} refresh Asks for a refresh now.
 */
/** @typedef {{content: Element[], refresh?: () => Promise<void>}} View */
/** @typedef {(context: Context) => View} ViewMaker */
/** @typedef {{name: string, title: string, make: ViewMaker, group?: string, under?: string}} Entry */

const LONGEST_REST = 20_000;

export class Screen {
  /** @type {unknown} Why the last refresh failed. */
  failure;
  /** @type {View | undefined} */
  #view;
  #closing = new AbortController();
  #waiting = element("p", { class: "card empty" }, "Loading…");
  #running = false;
  #wanted = false;
  #restUntil = 0;

  /** @param {Entry[]} entries The first is the default. @param {() => void} refreshed */
  constructor(entries, refreshed) {
    const [, path, search] = /^#?\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
    const [name, id = ""] = path.split("/");
    const query = new URLSearchParams(search);
    const { signal } = this.#closing;
    let status = {};
    this.entry = entries.find((each) => each.name === name) ?? entries[0];
    this.refreshed = refreshed;
    /** @type {Context} */
    this.context = {
      id: new URLSearchParams(`id=${id}`).get("id") ?? "",
      query,
      signal,
      get status() {
        return (status = monitor.status ?? status);
      },
      remember(changes) {
        for (const [key, values] of Object.entries(changes)) {
          query.delete(key);
          for (const value of [values].flat()) if (value) query.append(key, value);
        }
        if (!signal.aborted) history.replaceState(null, "", `#/${path}${query.size ? `?${query}` : ""}`);
      },
      refresh: () => void this.#refresh(),
    };
    byId("view").replaceChildren(heading(this.entry.title), this.#waiting);
    this.tick();
  }

  close() {
    this.#closing.abort();
  }

  /** Refreshes, unless it is busy or resting. */
  tick() {
    this.#waiting.textContent = monitor.failure
      ? "There is nothing to show until the broker answers."
      : "Loading…";
    if (!this.#running && performance.now() >= this.#restUntil && !(this.#view && document.hidden))
      this.#refresh();
  }

  async #refresh() {
    const { signal } = this.context;
    this.#wanted = true;
    if (this.#running || !monitor.status || (!this.#view && monitor.failure)) return;
    this.#running = true;
    while (this.#wanted && !signal.aborted) {
      const began = performance.now();
      this.#wanted = false;
      try {
        await (this.#view ?? (await this.#open()))?.refresh?.();
        this.failure = undefined;
        // A costly view rests for longer, so that an open console takes little of the broker's time.
        this.#restUntil = performance.now() + Math.min(4 * (performance.now() - began), LONGEST_REST);
      } catch (error) {
        this.failure = error;
      }
      if (!signal.aborted) this.refreshed();
    }
    this.#running = false;
  }

  async #open() {
    await learnExamples();
    if (this.context.signal.aborted) return undefined;
    this.#view = this.entry.make(this.context);
    byId("view").replaceChildren(...this.#view.content);
    return this.#view;
  }
}
