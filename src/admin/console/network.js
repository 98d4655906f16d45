/** Links to other brokers, cameras, and the nodes of a cluster. */

import { call } from "./api.js";
import { element } from "./dom.js";
import { count, counted, time } from "./format.js";
import { Table } from "./table.js";
import { badge, button, code, confirmed, heading, lastError, muted, notice } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { ViewMaker } from "./main.js" */
/** @import { Column } from "./table.js" */

/** @param {Child} content */
const line = (content) => content && element("div", {}, content);

/** @type {Column[]} */
const STATE_COLUMNS = [
  ["Name", "short", (each) => [element("b", {}, each.name), line(element("small", {}, each.mode))]],
  [
    "State",
    "short",
    (each) => [badge(each.state), line(element("small", {}, each.since && `since ${time(each.since)}`))],
  ],
  [
    "Address",
    "wide",
    (each) => [
      code(each.url),
      lastError(each, each.state !== "up"),
      line(each.note && element("small", { class: "toned warn" }, each.note)),
    ],
  ],
];

/** @type {ViewMaker} */
export function links(context) {
  /** @param {string} name */
  async function remove(name) {
    if (!(await confirmed(`Remove the link ${name}?`, "No more messages come through it.", "Remove"))) return;
    await call("DELETE", `links/${encodeURIComponent(name)}`);
    context.refresh();
    return `Removed the link ${name}.`;
  }
  const table = new Table("name", [
    ...STATE_COLUMNS,
    [
      "Takes",
      "wide",
      (link) =>
        [
          link.topics ? code(link.topics) : muted("every topic"),
          [link.selector, link.where].filter(Boolean).map((text) => line(code(text))),
          line(link.on_demand && element("small", {}, "on demand")),
        ].flat(),
    ],
    ["Received", "number", (link) => count(link.received)],
    ["Refused", "number", (link) => count(link.refused)],
    [
      "",
      "actions",
      (link) =>
        link.configured
          ? element("small", {}, "in the file")
          : button("Remove", () => remove(link.name), { class: "danger" }),
    ],
  ]);
  return {
    content: [heading("Links", "Other brokers whose messages are published again here."), table.element],
    async refresh() {
      table.show((await call("GET", "links")).links, "There are no links. Add one with wsnctl link add.");
    },
  };
}

/** @type {ViewMaker} */
export function cameras(context) {
  /** @param {string} name */
  async function remove(name) {
    const effect = "Its port closes, and its clients' subscriptions end.";
    if (!(await confirmed(`Remove the camera ${name}?`, effect, "Remove"))) return;
    await call("DELETE", `cameras/${encodeURIComponent(name)}`);
    context.refresh();
    return `Removed the camera ${name}.`;
  }
  const table = new Table("name", [
    ...STATE_COLUMNS,
    ["Served at", "short", (camera) => (camera.listen ? code(camera.listen) : muted("no port of its own"))],
    ["Events", "number", (camera) => count(camera.events)],
    [
      "",
      "actions",
      (camera) =>
        camera.configured
          ? element("small", {}, "in the file")
          : button("Remove", () => remove(camera.name), { class: "danger" }),
    ],
  ]);
  return {
    content: [heading("Cameras", "ONVIF devices whose events enter the topic tree."), table.element],
    async refresh() {
      table.show(
        (await call("GET", "cameras")).cameras,
        "There are no cameras. Add one with wsnctl camera add.",
      );
    },
  };
}

/** @type {ViewMaker} */
export function cluster({ status }) {
  const unowned = notice("warn", "");
  const table = new Table("id", [
    ["Node", "wide", (node) => [element("b", {}, node.name), node.self && muted(" this one")]],
    ["Slots", "number", (node) => count(node.slots)],
    ["Lag", "number", (node) => count(node.lag)],
    ["Published", "number", (node) => count(node.published)],
    ["Delivered", "number", (node) => count(node.delivered)],
    ["Backlog", "number", (node) => count(node.backlog)],
  ]);
  const summary = status.shared
    ? "The nodes that share this PostgreSQL store. Each delivers for its share of 256 slots."
    : "This broker has an SQLite store of its own. Several nodes share one through store.url.";
  unowned.hidden = true;
  return {
    content: [heading("Cluster", summary), unowned, table.element],
    async refresh() {
      const { nodes, unowned_slots } = await call("GET", "cluster");
      unowned.hidden = !unowned_slots;
      unowned.textContent = `No node owns ${counted(unowned_slots, "slot")}; their subscriptions wait.`;
      table.show(nodes, "The nodes are not known while the database is away.");
    },
  };
}
