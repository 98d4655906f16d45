/** Tables that can be refreshed while somebody works in them. In a narrow window each row becomes a block. */

import { button } from "./button.js";
import { element, update } from "./dom.js";
import { count } from "./format.js";
import { SINCE_START, muted, small } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {[title: string, style: string, cell: (item: Json) => Child | Child[], note?: string]} Column */

/**
 * The column of a count that starts with the broker's process.
 * @param {string} title
 * @param {(item: Json) => number | undefined} value
 * @returns {Column}
 */
export const counter = (title, value) => [title, "number", (item) => count(value(item)), SINCE_START];

export class Table {
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  #body = element("tbody");
  #empty = element("p", { class: "empty", tabindex: -1 }, "Loading…");
  #scroller = element("div", { class: "scroller", hidden: "" });

  /** @param {string} key The member that tells items apart. @param {Column[]} columns @param {string} [title] */
  constructor(key, columns, title) {
    this.key = key;
    this.columns = columns;
    const titles = columns.map(([name, style, , note]) =>
      element(
        "th",
        { class: style, scope: "col" },
        name || element("span", { class: "unseen" }, "Actions"),
        note && small(note),
      ),
    );
    this.#scroller.append(element("table", {}, element("thead", {}, element("tr", {}, titles)), this.#body));
    this.element = element(
      "section",
      { class: "card" },
      title && element("h2", {}, title),
      this.#scroller,
      this.#empty,
    );
  }

  /** @param {Json[]} items @param {Child | Child[]} nothing What to say if there are none. */
  show(items, nothing) {
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    const place = [...this.#body.children].findIndex((row) => row.contains(focused));
    const rows = new Map(items.map((item) => [String(item[this.key]), this.#rowFor(item)]));

    for (const [key, row] of this.#rows) if (!rows.has(key)) row.remove();
    [...rows.values()].forEach((row, index) => {
      if (this.#body.children[index] !== row)
        this.#body.insertBefore(row, this.#body.children[index] ?? null);
    });
    this.#rows = rows;
    this.#scroller.hidden = items.length === 0;
    this.#empty.hidden = items.length > 0;
    update(this.#empty, nothing);
    if (place < 0 || this.#body.contains(document.activeElement)) return;
    if (focused.isConnected) focused.focus({ preventScroll: true });
    else this.focus(place, { preventScroll: true });
  }

  /**
   * Gives the focus to a row, and not to a button of it, which a stray key would press.
   * @param {number} place
   * @param {FocusOptions} [options]
   */
  focus(place, options) {
    ([...this.#rows.values()][Math.min(place, this.#rows.size - 1)] ?? this.#empty).focus(options);
  }

  /** @param {Json} item */
  #rowFor(item) {
    const row = this.#rows.get(String(item[this.key])) ?? element("tr", { tabindex: -1 });
    update(
      row,
      this.columns.map(([title, style, cell, note]) => {
        const content = [cell(item)].flat().filter(Boolean);
        const label = note ? `${title} ${note}` : title;
        return element(
          "td",
          { class: style, "data-label": label },
          content.length > 0 && element("div", {}, content),
        );
      }),
    );
    return row;
  }
}

/** Previous and Next, above and below a table. Turning shows the top of the page, and takes the focus there. */
export class Pager {
  #top = element("div", { class: "bar top", hidden: "" });
  #bottom = element("div", { class: "bar", hidden: "" });

  /** @param {Table} table @param {(step: number) => void} turn */
  constructor(table, turn) {
    this.turn = turn;
    table.element.querySelector(".scroller")?.before(this.#top);
    table.element.append(this.#bottom);
  }

  /** @param {string} summary Empty hides it. @param {boolean} earlier @param {boolean} later */
  show(summary, earlier, later) {
    // They stay focusable at the ends, so that paging by keyboard keeps its place.
    /** @param {string} label @param {number} step @param {boolean} possible */
    const turner = (label, step, possible) =>
      button(label, () => possible && this.#turn(step), {
        class: "repeatable",
        "aria-disabled": String(!possible),
      });
    for (const bar of [this.#top, this.#bottom])
      update(
        bar,
        muted(summary),
        (earlier || later) && [turner("Previous", -1, earlier), turner("Next", 1, later)],
      );
    this.#top.hidden = !earlier && !later;
    this.#bottom.hidden = !summary;
  }

  /** @param {number} step */
  #turn(step) {
    this.#top.querySelectorAll("button")[step < 0 ? 0 : 1].focus({ preventScroll: true });
    this.#top.scrollIntoView({ block: "nearest" });
    this.turn(step);
  }
}
