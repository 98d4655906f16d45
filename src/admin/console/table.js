/** Tables that can be refreshed while somebody works in them, and lists that the broker searches and pages. */

import { call } from "./api.js";
import { byId, element, update } from "./dom.js";
import { count } from "./format.js";
import { button, muted } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Context } from "./main.js" */
/** @typedef {[title: string, style: string, cell: (item: Json) => Child | Child[]]} Column */

const TYPING_PAUSE = 200;

export class Table {
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  #body = element("tbody");
  #empty = element("p", { class: "empty" }, "Loading…");
  #scroller = element("div", { class: "scroller", hidden: "" });

  /** @param {string} key The member that tells items apart. @param {Column[]} columns */
  constructor(key, columns) {
    this.key = key;
    this.columns = columns;
    const titles = columns.map(([title, style]) =>
      element("th", { class: style, scope: "col" }, title || element("span", { class: "unseen" }, "Actions")),
    );
    this.#scroller.append(element("table", {}, element("thead", {}, element("tr", {}, titles)), this.#body));
    this.element = element("section", { class: "card" }, this.#scroller, this.#empty);
  }

  /** @param {Json[]} items @param {string} nothing What to say if there are none. */
  show(items, nothing) {
    const focused = document.activeElement;
    const hadFocus = this.#body.contains(focused);
    const rows = new Map(items.map((item) => [String(item[this.key]), this.#rowFor(item)]));

    for (const [key, row] of this.#rows) if (!rows.has(key)) row.remove();
    [...rows.values()].forEach((row, place) => {
      if (this.#body.children[place] !== row)
        this.#body.insertBefore(row, this.#body.children[place] ?? null);
    });
    this.#rows = rows;
    this.#scroller.hidden = items.length === 0;
    this.#empty.hidden = items.length > 0;
    this.#empty.textContent = nothing;
    if (hadFocus && !this.#body.contains(document.activeElement)) {
      (focused?.isConnected ? /** @type {HTMLElement} */ (focused) : byId("view")).focus({
        preventScroll: true,
      });
    }
  }

  /** @param {Json} item */
  #rowFor(item) {
    const row = this.#rows.get(String(item[this.key])) ?? element("tr");
    update(
      row,
      this.columns.map(([, style, cell]) => element("td", { class: style }, cell(item))),
    );
    return row;
  }
}

/** Previous and Next. They stay focusable at the ends, so that paging by keyboard keeps its place. */
export class Pager {
  element = element("div", { class: "bar", hidden: "" });

  /** @param {(step: number) => void} turn */
  constructor(turn) {
    this.turn = turn;
  }

  /** @param {string} summary Empty hides it. @param {boolean} earlier @param {boolean} later */
  show(summary, earlier, later) {
    /** @param {string} label @param {number} step @param {boolean} possible */
    const turner = (label, step, possible) =>
      button(label, () => possible && this.turn(step), { "aria-disabled": String(!possible) });
    const buttons = earlier || later ? [turner("Previous", -1, earlier), turner("Next", 1, later)] : [];
    update(this.element, muted(summary), buttons);
    this.element.hidden = !summary;
  }
}

/** One page of a list of the API. What is asked for is kept in the page's address. */
export class Listing {
  #pager = new Pager((step) => this.#ask("offset", String(Math.max(this.#offset + step * this.limit, 0))));
  #typing = 0;

  /**
   * @param {Context} context
   * @param {Table} table
   * @param {{path: string, searches: string, nothing: string, limit?: number}} options
   */
  constructor(context, table, { path, searches, nothing, limit = 50 }) {
    this.context = context;
    this.table = table;
    this.path = path;
    this.nothing = nothing;
    this.limit = limit;
    const search = element("input", {
      type: "search",
      placeholder: `Search by ${searches}  ( / )`,
      "aria-label": `Search by ${searches}`,
      value: context.query.get("search"),
      oninput: () => {
        clearTimeout(this.#typing);
        this.#typing = window.setTimeout(() => this.#ask("search", search.value), TYPING_PAUSE);
      },
    });
    this.controls = element("div", { class: "row" }, search);
    table.element.append(this.#pager.element);
  }

  /** @param {string} name @param {string} label @param {Record<string, string>} choices The first is the default. */
  addChoice(name, label, choices) {
    const options = Object.entries(choices).map(([value, text]) =>
      element("option", { value, selected: this.context.query.get(name) === value }, text),
    );
    const select = element("select", { name, "aria-label": label }, options);
    select.addEventListener("change", () => this.#ask(name, select.value));
    this.controls.append(select);
  }

  get #offset() {
    return Number(this.context.query.get("offset"));
  }

  /** @param {string} name @param {string} value */
  #ask(name, value) {
    this.context.query.delete("offset");
    if (value) this.context.query.set(name, value);
    else this.context.query.delete(name);
    this.context.refresh();
  }

  /** @param {(items: Json[]) => Json[]} [arrange] Turns the page's items into rows. */
  async refresh(arrange = (items) => items) {
    const { query } = this.context;
    const offset = this.#offset;
    const page = await call("GET", this.path, { ...Object.fromEntries(query), limit: this.limit });
    const items = page[this.path.replace("-", "_")];
    if (offset > 0 && items.length === 0) {
      this.#ask("offset", String(Math.floor(Math.max(page.total - 1, 0) / this.limit) * this.limit));
      return;
    }
    const end = offset + items.length;
    this.table.show(
      arrange(items),
      query.has("search") || query.has("state") ? "Nothing matches." : this.nothing,
    );
    this.#pager.show(
      page.total ? `${count(offset + 1)}–${count(end)} of ${count(page.total)}` : "",
      offset > 0,
      end < page.total,
    );
  }
}
