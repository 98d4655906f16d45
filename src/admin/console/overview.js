/** The first view: rates, the backlog, and what is furthest behind. */

import { call } from "./api.js";
import { Chart, LONGEST_SPAN } from "./chart.js";
import { element, update } from "./dom.js";
import { bytes, count, sum, time } from "./format.js";
import { SUBSCRIPTION_COLUMNS } from "./subscriptions.js";
import { Table } from "./table.js";
import { heading, tile } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Sample } from "./chart.js" */
/** @import { ViewMaker } from "./main.js" */

const SHORTEST_SAMPLE = 1000;

/** @type {Sample[]} */
let samples = [];
/** @type {Json | undefined} */
let previous;

/** Takes each status, whichever view is open, so that the charts have no gaps. @param {Json} status */
export function record(status) {
  const before = previous?.started === status.started ? previous : undefined;
  const now = Date.parse(status.time);
  const elapsed = before ? now - Date.parse(before.time) : 0;
  if (before && elapsed >= 0 && elapsed < SHORTEST_SAMPLE) return;
  previous = status;
  if (!before || elapsed < 0) return;

  /** @param {string} name */
  const rate = (name) => (1000 * (status.metrics[name] - before.metrics[name])) / elapsed;
  samples = samples.filter((sample) => sample.time >= now - LONGEST_SPAN);
  samples.push({
    time: now,
    published: rate("wsnd_messages_published_total"),
    delivered: rate("wsnd_messages_delivered_total"),
    backlog: status.metrics.wsnd_backlog_messages,
  });
}

/** @type {ViewMaker} */
export function overview(context) {
  const { version, started, shared } = context.status;
  const tiles = element("div", { class: "tiles" });
  const charts = [
    new Chart("Messages a second", [
      ["published", "Published", ""],
      ["delivered", "Delivered", "good"],
    ]),
    new Chart("Backlog", [["backlog", "Messages waiting", "warn"]]),
  ];
  const behind = new Table("id", SUBSCRIPTION_COLUMNS);
  behind.element.prepend(element("h2", {}, "Longest backlogs"));
  return {
    content: [
      heading(
        "Overview",
        `wsnd ${version}, running since ${time(started)}.${shared ? " The figures are this node's." : ""}`,
      ),
      tiles,
      element(
        "div",
        { class: "columns" },
        charts.map((chart) => chart.element),
      ),
      behind.element,
    ],
    async refresh() {
      const { metrics } = context.status;
      const dropped = sum(metrics.wsnd_messages_dropped_total);
      update(
        tiles,
        tile("Published", count(metrics.wsnd_messages_published_total)),
        tile("Delivered", count(metrics.wsnd_messages_delivered_total)),
        tile("Dropped", count(dropped), dropped ? "warn" : ""),
        tile("Backlog size", bytes(metrics.wsnd_backlog_bytes)),
        tile("Subscriptions", count(metrics.wsnd_subscriptions)),
        tile(
          "Hosts down",
          count(metrics.wsnd_destinations_down),
          metrics.wsnd_destinations_down ? "bad" : "",
        ),
      );
      for (const chart of charts) chart.show(samples);
      // Sorting asks every subscription how it stands, which an idle broker is spared.
      const idle = !shared && metrics.wsnd_backlog_messages === 0;
      const page = idle
        ? { subscriptions: [] }
        : await call("GET", "subscriptions", { sort: "backlog", limit: 5 });
      behind.show(
        page.subscriptions.filter((/** @type {Json} */ each) => each.delivery.backlog > 0),
        "No subscription has messages waiting.",
      );
    },
  };
}
