/** The topic tree with its rates and current messages, and the event types. */

import { ApiError, call } from "./api.js";
import { element, update } from "./dom.js";
import { count, rate } from "./format.js";
import { Listing, Table } from "./table.js";
import { button, code, confirmed, heading, messageDetails, muted } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { ViewMaker } from "./main.js" */

const SHORTEST_SAMPLE = 1000;

/** Each topic's rate, from its count at two refreshes. */
class Rates {
  /** @type {Map<string, {time: number, published: number, rate: number}>} */
  #seen = new Map();

  /** @param {Json[]} topics */
  measure(topics) {
    const time = performance.now();
    const entries = topics.map(({ key, published }) => {
      const before = this.#seen.get(key);
      if (before && time - before.time < SHORTEST_SAMPLE) return /** @type {const} */ ([key, before]);
      const rate = before ? Math.max(0, (1000 * (published - before.published)) / (time - before.time)) : 0;
      return /** @type {const} */ ([key, { time, published, rate }]);
    });
    this.#seen = new Map(entries);
    return topics.map((topic) => ({ ...topic, rate: this.#seen.get(topic.key)?.rate }));
  }
}

/**
 * A row for each topic and each ancestor, even one that is no topic or is on another page.
 * A folded row counts what it hides.
 * @param {Json[]} topics In tree order.
 * @param {Set<string>} folded
 */
function treeRows(topics, folded) {
  /** @type {Map<string, Json>} */
  const rows = new Map();
  for (const { steps, topic, kind, published, rate } of topics) {
    for (let depth = 0; depth < steps.length; depth++) {
      const path = steps.slice(0, depth + 1).join("/");
      const row = rows.get(path) ?? { path, depth, step: steps[depth], published: 0, rate: 0 };
      const last = depth === steps.length - 1;
      rows.set(path, Object.assign(row, last ? { topic, kind } : { parent: true }));
      if (last || folded.has(path)) {
        Object.assign(row, { counts: true, published: row.published + published, rate: row.rate + rate });
        break;
      }
    }
  }
  return [...rows.values()];
}

/** @param {string} topic */
async function currentMessage(topic) {
  try {
    return messageDetails(await call("GET", "topics/current", { topic }));
  } catch (error) {
    if (!(error instanceof ApiError) || ![400, 404].includes(error.status)) throw error;
    return muted(error.status === 404 ? "Nothing has been published on it yet." : error.message);
  }
}

/** @type {ViewMaker} */
export function topics(context) {
  const rates = new Rates();
  const folded = new Set();
  const panel = element("section", { class: "card padded pinned", id: "current" });
  /** @type {Json | undefined} */
  let chosen;

  /** @param {Json} row */
  function branch(row) {
    const open = !folded.has(row.path);
    const fold = () => {
      if (!folded.delete(row.path)) folded.add(row.path);
      context.refresh();
    };
    const choose = () => {
      chosen = row;
      context.refresh();
    };
    const twist = { class: "plain twist", "aria-expanded": String(open), "aria-label": `Below ${row.path}` };
    const made = element(
      "div",
      { class: "branch mono" },
      row.parent ? button(open ? "▾" : "▸", fold, twist) : element("span", { class: "twist" }),
      row.topic
        ? button(row.step, choose, { class: "plain", "aria-current": chosen?.path === row.path })
        : muted(row.step),
    );
    made.style.setProperty("--depth", row.depth);
    return made;
  }

  /** @param {string} topic */
  async function remove(topic) {
    const consequence = "The topics below it go too, and the subscriptions that can match nothing else end.";
    if (!(await confirmed(`Delete ${topic}?`, consequence, "Delete"))) return;
    await call("DELETE", "topics", { topic });
    chosen = undefined;
    context.refresh();
    return `Deleted ${topic}.`;
  }

  /** @param {Json} row */
  const tools = ({ topic, kind }) =>
    element(
      "div",
      { class: "row", "data-topic": topic },
      element("h2", { class: "grow" }, "Current message"),
      element("a", { href: `#/tail?${new URLSearchParams({ topics: topic })}` }, "Tail"),
      kind !== "system" && element("a", { href: `#/publish?${new URLSearchParams({ topic })}` }, "Publish"),
      kind === "added" && button("Delete", () => remove(topic), { class: "plain danger" }),
    );

  const table = new Table("path", [
    ["Topic", "wide", branch],
    ["Kind", "short", (row) => muted(row.kind)],
    ["Messages", "number", (row) => row.counts && count(row.published)],
    ["Per second", "number", (row) => row.counts && rate(row.rate)],
  ]);
  const listing = new Listing(context, table, { path: "topics", searches: "name", nothing: "", limit: 200 });
  return {
    content: [
      heading("Topics", "The topic set, with the messages published on each since the broker started."),
      listing.controls,
      element("div", { class: "columns top" }, table.element, panel),
    ],
    async refresh() {
      await listing.refresh((page) => treeRows(rates.measure(page), folded));
      if (chosen) update(panel, tools(chosen), await currentMessage(chosen.topic));
      else update(panel, element("p", { class: "empty" }, "Choose a topic to see its current message."));
    },
  };
}

/** "{uri}name" as "prefix:name", where there is a prefix. @param {string} name @param {Json} namespaces */
function withPrefix(name, namespaces) {
  const prefix = Object.keys(namespaces).find((each) => name.startsWith(`{${namespaces[each]}}`));
  return prefix ? `${prefix}:${name.slice(name.indexOf("}") + 1)}` : name.replace(/^\{\}/, "");
}

/** @type {ViewMaker} */
export function types() {
  const hierarchy = new Table("id", [
    ["Name", "short", (type) => code(type.name)],
    ["Kind", "short", (type) => muted(type.abstract ? `abstract ${type.kind}` : type.kind)],
    [
      "Derives from",
      "short",
      (type) => type.parents.map((/** @type {string} */ name) => element("div", {}, code(name))),
    ],
    ["Fields", "wide", (type) => type.fields.join(", ")],
    [
      "Qualities",
      "",
      (type) => Object.entries(type.qualities).map((pair) => element("div", {}, pair.join(" "))),
    ],
  ]);
  const properties = new Table("name", [
    ["Name", "short", (property) => code(property.name)],
    ["Value", "wide", (property) => code(property.xml)],
  ]);
  hierarchy.element.prepend(element("h2", {}, "Event types"));
  properties.element.prepend(element("h2", {}, "Broker properties"));
  return {
    content: [
      heading("Types and properties", "What type filters and preconditions can refer to."),
      hierarchy.element,
      properties.element,
    ],
    async refresh() {
      const replies = await Promise.all(
        ["namespaces", "types", "properties"].map((path) => call("GET", path)),
      );
      /** @param {string} name */
      const short = (name) => withPrefix(name, replies[0].namespaces);
      hierarchy.show(
        replies[1].types.map((/** @type {Json} */ type) => ({
          ...type,
          id: type.kind + type.name,
          name: short(type.name),
          parents: [type.base, type.head].filter(Boolean).map(short),
        })),
        "The topics folder has no schemas.",
      );
      properties.show(
        replies[2].properties.map((/** @type {Json} */ each) => ({ ...each, name: short(each.name) })),
        "None is set. Set one with wsnctl property set.",
      );
    },
  };
}
