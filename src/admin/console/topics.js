/** The topic tree with its rates, and a topic's current message. */

import { call, hasStatus } from "./api.js";
import { button } from "./button.js";
import { confirmed } from "./dialog.js";
import { element, update } from "./dom.js";
import { capitalized, count, counted, rate, sentence } from "./format.js";
import { Listing } from "./listing.js";
import { SHOWN_PART, messageDetails } from "./message.js";
import { Table } from "./table.js";
import { SINCE_START, code, heading, link, muted, notice } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Context, ViewMaker } from "./screen.js" */

const SHORTEST_SAMPLE = 1000;

/** Each row's rate, from its count at two refreshes. A folded row counts what it hides. */
class Rates {
  /** @type {Map<string, {time: number, total: number, rate?: number}>} */
  #seen = new Map();

  /** @param {Json[]} topics */
  measure(topics) {
    const time = performance.now();
    const earlier = this.#seen;
    this.#seen = new Map();
    return topics.map((topic) => {
      const name = `${topic.topic} ${Boolean(topic.below)}`;
      const total = topic.published + (topic.published_below ?? 0);
      const before = earlier.get(name);
      const rate = before && Math.max(0, (1000 * (total - before.total)) / (time - before.time));
      const sample = before && time - before.time < SHORTEST_SAMPLE ? before : { time, total, rate };
      this.#seen.set(name, sample);
      return { ...topic, total, rate: sample.rate };
    });
  }
}

/** A row for each topic and each ancestor, even one that is no topic or is on another page. @param {Json[]} topics */
function treeRows(topics) {
  /** @type {Map<string, Json>} */
  const rows = new Map();
  for (const topic of topics) {
    topic.steps.forEach((/** @type {string} */ step, /** @type {number} */ depth) => {
      const path = topic.steps.slice(0, depth + 1).join("/");
      const row = rows.get(path) ?? { path, depth, step };
      rows.set(path, Object.assign(row, depth === topic.steps.length - 1 ? topic : { open: true }));
    });
  }
  return [...rows.values()];
}

/** The chosen topic. It stands before the tree, so that a phone and a keyboard reach it at once. */
class Panel {
  element = element("section", {
    class: "card padded",
    id: "current",
    tabindex: -1,
    "aria-label": "Chosen topic",
  });

  /** @param {Context} context @param {() => void} closed */
  constructor(context, closed) {
    this.context = context;
    this.closed = closed;
  }

  /** @param {string} topic */
  choose(topic) {
    this.context.remember({ topic });
    this.#show(topic, null, muted("Loading…"));
    this.element.focus();
    this.context.refresh();
  }

  async refresh() {
    const topic = this.context.query.get("topic");
    if (!topic) {
      this.element.classList.add("vacant");
      update(this.element, element("p", { class: "empty" }, "Choose a topic to see its current message."));
      return;
    }
    const { kind } = await call("GET", "topics/count", { topics: topic });
    const content = kind
      ? await this.#current(topic)
      : notice("warn", "There is no such topic. It may have been deleted.");
    if (topic === this.context.query.get("topic")) this.#show(topic, kind, content);
  }

  /** @param {string} topic */
  async #current(topic) {
    try {
      const message = await call("GET", "topics/current", { topic, ...SHOWN_PART });
      return messageDetails(message, () => call("GET", "topics/current", { topic }));
    } catch (error) {
      if (!hasStatus(error, 400, 404)) throw error;
      return muted(`${capitalized(sentence(error))}.`);
    }
  }

  /** @param {string} topic @param {string | null} kind @param {Child | Child[]} content */
  #show(topic, kind, content) {
    const actions = [
      kind && link("tail", { topics: topic }, "Tail", "button"),
      kind && kind !== "system" && link("publish", { topic }, "Publish", "button"),
      kind === "added" && button("Delete", () => this.#remove(topic), { class: "danger" }),
      button("Close", () => this.#close()),
    ];
    this.element.classList.remove("vacant");
    update(
      this.element,
      element("h2", {}, code(topic)),
      element("div", { class: "row compact", "data-topic": topic }, actions),
      kind && element("h3", {}, "Current message"),
      content,
    );
  }

  #close() {
    this.closed();
    this.context.remember({ topic: "" });
    this.context.refresh();
  }

  /** @param {string} topic */
  async #remove(topic) {
    const below =
      (await call("GET", "topics/count", { topics: topic.startsWith("<") ? topic : `${topic}//.` })).count -
      1;
    const consequence =
      (below > 0
        ? `The ${counted(below, "topic")} below it ${below === 1 ? "goes" : "go"} too. `
        : "No topic is below it. ") + "Subscriptions that can match nothing else end.";
    if (!(await confirmed(`Delete ${topic}?`, consequence, "Delete"))) return;
    await call("DELETE", "topics", { topic });
    this.#close();
    return `Deleted ${topic}${below > 0 ? ` and ${counted(below, "topic")} below it` : ""}.`;
  }
}

/** @type {ViewMaker} */
export function topics(context) {
  const { query } = context;
  const rates = new Rates();
  /** @type {Json[]} */
  let rows = [];
  const panel = new Panel(context, () =>
    table.focus(
      Math.max(
        0,
        rows.findIndex((row) => row.topic === query.get("topic")),
      ),
    ),
  );

  /** @param {string} path */
  function fold(path) {
    const folded = query.getAll("folded");
    context.remember({
      folded: folded.includes(path) ? folded.filter((each) => each !== path) : [...folded, path],
    });
    context.refresh();
  }

  /** @param {Json} row @returns {HTMLElement} */
  function branch(row) {
    const twist = {
      class: "plain twist repeatable",
      "aria-expanded": String(!row.below),
      "aria-label": `Below ${row.path}`,
    };
    const made = element(
      "div",
      { class: "branch mono" },
      (row.open || row.below) && !listing.search
        ? button(row.below ? "▸" : "▾", () => fold(row.path), twist)
        : element("span", { class: "twist" }),
      row.key
        ? button(row.step, () => panel.choose(row.topic), {
            class: "plain",
            "aria-current": query.get("topic") === row.topic,
          })
        : muted(row.step),
      row.below > 0 && element("small", {}, `${count(row.below)} below`),
    );
    made.style.setProperty("--depth", row.depth);
    return made;
  }

  const table = new Table("path", [
    ["Topic", "wide", branch],
    ["Kind", "short minor", (row) => row.key && muted(row.kind)],
    ["Messages", "number", (row) => row.steps && count(row.total), SINCE_START],
    [
      "Per second",
      "number minor",
      (row) => row.steps && (row.rate === undefined ? muted("–") : rate(row.rate)),
    ],
  ]);
  const listing = new Listing(context, table, { path: "topics", searches: "name", nothing: "", limit: 200 });
  table.element.classList.add("tree");
  return {
    content: [
      heading("Topics", "The topic set. A folded row counts all that is below it."),
      listing.controls,
      element("div", { class: "beside" }, panel.element, table.element),
    ],
    async refresh() {
      // A search shows its hits, wherever they are.
      const folded = listing.search ? "" : query.getAll("folded").join("\n");
      await Promise.all([
        listing.refresh({ folded }, (page) => (rows = treeRows(rates.measure(page)))),
        panel.refresh(),
      ]);
    },
  };
}
