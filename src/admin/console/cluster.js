/** The nodes that share the store. */

import { call } from "./api.js";
import { element, update } from "./dom.js";
import { count, counted } from "./format.js";
import { Table, counter } from "./table.js";
import { heading, muted, notice, slot } from "./widgets.js";

/** @type {import("./screen.js").ViewMaker} */
export function cluster({ status }) {
  const warning = slot();
  const table = new Table("id", [
    ["Node", "wide", (node) => [element("b", {}, node.name), node.self && muted(" this one")]],
    ["Slots", "number", (node) => count(node.slots)],
    ["Lag", "number", (node) => count(node.lag)],
    counter("Published", (node) => node.published),
    counter("Delivered", (node) => node.delivered),
    ["Backlog", "number", (node) => count(node.backlog)],
  ]);
  const summary = status.shared
    ? "The nodes that share this PostgreSQL store. Each delivers for its share of 256 slots."
    : "This broker has an SQLite store of its own. Several nodes share one through store.url.";
  return {
    content: [heading("Cluster", summary), warning, table.element],
    async refresh() {
      const { nodes, unowned_slots } = await call("GET", "cluster");
      update(
        warning,
        unowned_slots > 0 &&
          notice("warn", `No node owns ${counted(unowned_slots, "slot")}; their subscriptions wait.`),
      );
      table.show(nodes, "The nodes are not known while the database is away.");
    },
  };
}
