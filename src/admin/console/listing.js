/** One page of a list that the broker searches and pages. What is asked for is kept in the view's address. */

import { call } from "./api.js";
import { element } from "./dom.js";
import { options } from "./form.js";
import { count } from "./format.js";
import { Pager } from "./table.js";

/** @import { Json } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Context } from "./screen.js" */
/** @import { Table } from "./table.js" */

const TYPING_PAUSE = 200;

export class Listing {
  /** @type {HTMLSelectElement[]} */
  #choices = [];
  #typing = 0;

  /**
   * @param {Context} context
   * @param {Table} table
   * @param {{path: string, searches: string, nothing: Child | Child[], limit?: number}} options
   */
  constructor(context, table, { path, searches, nothing, limit = 50 }) {
    this.context = context;
    this.table = table;
    this.path = path;
    this.nothing = nothing;
    this.limit = limit;
    this.pager = new Pager(table, (step) => this.#turnTo(this.#offset + step * limit));
    const search = element("input", {
      type: "search",
      placeholder: `Search by ${searches}`,
      "aria-label": `Search by ${searches}`,
      "aria-keyshortcuts": "/",
      value: context.query.get("search"),
      oninput: () => {
        context.remember({ search: search.value, offset: "" });
        clearTimeout(this.#typing);
        this.#typing = window.setTimeout(context.refresh, TYPING_PAUSE);
      },
    });
    this.controls = element("div", { class: "row" }, search);
  }

  /** @param {string} name @param {string} label @param {Record<string, string>} choices The first is the default. */
  addChoice(name, label, choices) {
    const select = element(
      "select",
      { name, "aria-label": label },
      options(choices, this.context.query.get(name)),
    );
    select.addEventListener("change", () => {
      this.context.remember({ [name]: select.value, offset: "" });
      this.context.refresh();
    });
    this.#choices.push(select);
    this.controls.append(select);
  }

  get search() {
    return this.context.query.get("search")?.trim() ?? "";
  }

  get #offset() {
    return Number(/^\d{1,9}$/.exec(this.context.query.get("offset") ?? "")?.[0] ?? 0);
  }

  /** @param {number} offset */
  #turnTo(offset) {
    this.context.remember({ offset: offset > 0 ? String(offset) : "" });
    this.context.refresh();
  }

  /**
   * The address may hold anything, so only what the controls stand for is passed on.
   * @param {Json} [further] More arguments.
   * @param {(items: Json[]) => Json[]} [arrange] Turns the page's items into rows.
   */
  async refresh(further = {}, arrange = (items) => items) {
    const { search, limit } = this;
    const offset = this.#offset;
    const chosen = Object.fromEntries(this.#choices.map(({ name, value }) => [name, value]));
    const page = await call("GET", this.path, { ...chosen, search, offset, limit, ...further });
    const items = page[this.path.replace("-", "_")];
    const end = offset + items.length;
    if (offset > 0 && offset >= page.total) {
      this.#turnTo(Math.floor((page.total - 1) / limit) * limit);
      return page;
    }
    this.table.show(arrange(items), search || chosen.state ? "Nothing matches." : this.nothing);
    this.pager.show(
      page.total ? `${count(offset + 1)}–${count(end)} of ${count(page.total)}` : "",
      offset > 0,
      end < page.total,
    );
    return page;
  }
}
