/** The first view: rates, the backlog, and what needs attention. */

import { call } from "./api.js";
import { Chart, LONGEST_SPAN } from "./chart.js";
import { element, update } from "./dom.js";
import { FirstEvent } from "./first_event.js";
import { bytes, count, counted, sum, time } from "./format.js";
import { monitor } from "./monitor.js";
import { SUBSCRIPTION_COLUMNS } from "./subscription_parts.js";
import { Table } from "./table.js";
import { SINCE_START, heading, link, notice, slot, tile } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Sample } from "./chart.js" */
/** @import { ViewMaker } from "./screen.js" */

const SHORTEST_SAMPLE = 1000;

/** @type {Sample[]} */
let samples = [];
/** @type {Json | undefined} */
let previous;
let run = 0;

/** Takes each status, whichever view is open. Nothing is known of an outage, or of the time across a restart. */
function record() {
  const status = monitor.failure ? undefined : monitor.status;
  const before = previous;
  const elapsed =
    status && before?.started === status.started ? Date.parse(status.time) - Date.parse(before?.time) : -1;
  if (elapsed >= 0 && elapsed < SHORTEST_SAMPLE) return;
  previous = status;
  if (!status || !before || elapsed < 0) {
    run++;
    return;
  }
  /** @param {string} name */
  const rate = (name) => (1000 * (status.metrics[name] - before.metrics[name])) / elapsed;
  samples = samples.filter((sample) => sample.time >= Date.now() - LONGEST_SPAN);
  samples.push({
    time: Date.now(),
    run,
    published: rate("wsnd_messages_published_total"),
    delivered: rate("wsnd_messages_delivered_total"),
    backlog: status.metrics.wsnd_backlog_messages,
  });
}

monitor.addEventListener("checked", record);

/** @param {Json} metrics */
function tilesOf(metrics) {
  const dropped = sum(metrics.wsnd_messages_dropped_total);
  const down = metrics.wsnd_destinations_down;
  return [
    tile("Published", count(metrics.wsnd_messages_published_total), { note: SINCE_START }),
    tile("Delivered", count(metrics.wsnd_messages_delivered_total), { note: SINCE_START }),
    tile("Dropped", count(dropped), { note: SINCE_START, tone: dropped ? "warn" : "" }),
    tile("Backlog", count(metrics.wsnd_backlog_messages), { note: bytes(metrics.wsnd_backlog_bytes) }),
    tile("Subscriptions", count(metrics.wsnd_subscriptions), {
      note: `and ${counted(metrics.wsnd_pull_points, "pull point")}`,
    }),
    tile("Hosts down", count(down), { note: "of consumers", tone: down ? "bad" : "" }),
  ];
}

/** @param {Json} metrics */
function outages(metrics) {
  const kinds = ["link", "bridge", "camera"].filter((kind) => metrics[`wsnd_${kind}s_down`] > 0);
  const named = kinds.map((kind) => link(`${kind}s`, {}, counted(metrics[`wsnd_${kind}s_down`], kind)));
  return (
    named.length > 0 &&
    notice(
      "bad",
      "Down: ",
      named.flatMap((each, place) => [place > 0 && ", ", each]),
    )
  );
}

/** @type {ViewMaker} */
export function overview(context) {
  const summary = element("span");
  const warnings = slot();
  const guide = new FirstEvent();
  const tiles = element("div", { class: "tiles" });
  const charts = [
    new Chart("Messages a second", [
      ["published", "Published", ""],
      ["delivered", "Delivered", "good"],
    ]),
    new Chart("Backlog", [["backlog", "Messages waiting", "warn"]]),
  ];
  const behind = new Table("id", SUBSCRIPTION_COLUMNS, "Longest backlogs");
  const plots = element(
    "div",
    { class: "columns" },
    charts.map((chart) => chart.element),
  );
  return {
    content: [heading("Overview", summary), warnings, guide.element, tiles, plots, behind.element],
    async refresh() {
      const { metrics, version, started, shared } = context.status;
      update(
        summary,
        `wsnd ${version}, started ${time(started)}.${shared ? " The figures are this node's." : ""}`,
      );
      update(warnings, outages(metrics));
      update(tiles, tilesOf(metrics));
      guide.show(metrics);
      for (const chart of charts) chart.show(samples, samples.at(-1)?.run === run);
      if (monitor.failure) return;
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
