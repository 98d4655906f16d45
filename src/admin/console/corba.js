/** CORBA channels, and the proxies of the chosen one. */

import { call } from "./api.js";
import { element, update } from "./dom.js";
import { count, counted } from "./format.js";
import { subscriptionLink } from "./subscription_parts.js";
import { Table, counter } from "./table.js";
import { badge, code, heading, lastError, line, link, muted, notice, slot, small } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Column } from "./table.js" */

const PAGE_SIZE = 1000;
const MOST_READ = 20_000;
const MOST_SHOWN = 200;

async function listObjects() {
  /** @type {Json[]} */
  const objects = [];
  let total = 1;
  for (let offset = 0; offset < Math.min(total, MOST_READ); offset += PAGE_SIZE) {
    const page = await call("GET", "corba/objects", { offset, limit: PAGE_SIZE });
    objects.push(...page.objects.filter(Boolean));
    total = page.total;
  }
  return { objects, total };
}

/** @param {Json} proxy @returns {Json} */
function describeProxy(proxy) {
  const { backlog = 0, delivered, health = "ok", last_error, last_error_time } = proxy.delivery ?? {};
  const fails = proxy.last_error || !["ok", "unknown"].includes(health);
  return {
    last_error,
    last_error_time,
    ...proxy,
    backlog,
    delivered,
    state: fails ? "failing" : proxy.state,
  };
}

/** @param {Json} channel @param {Json[]} proxies Its own. @returns {Json} */
function describeChannel(channel, proxies) {
  const connected = proxies.filter((proxy) => proxy.state !== "unconnected");
  const failing = proxies.filter((proxy) => proxy.state === "failing");
  const erring = (failing.length > 0 ? failing : proxies).filter((proxy) => proxy.last_error);
  const [latest] = erring.sort((a, b) => Date.parse(b.last_error_time) - Date.parse(a.last_error_time));
  const consumers = connected.filter((proxy) => proxy.kind === "proxy_supplier").length;
  return {
    ...channel,
    state: failing.length > 0 ? "failing" : connected.length > 0 ? "active" : "idle",
    clients: `${counted(consumers, "consumer")}, ${counted(connected.length - consumers, "supplier")}`,
    backlog: proxies.reduce((sum, proxy) => sum + proxy.backlog, 0),
    last_error: latest?.last_error,
    last_error_time: latest?.last_error_time,
  };
}

/** @type {Column[]} */
const CHANNEL_COLUMNS = [
  [
    "Channel",
    "short",
    (each) => [
      link("corba", { channel: each.channel }, element("b", {}, each.channel)),
      line(each.typed && small("typed")),
    ],
  ],
  ["State", "short", (each) => badge(each.state)],
  ["Topic", "wide", (each) => code(each.topic)],
  ["Connected", "wide", (each) => [each.clients, lastError(each, each.state === "failing")]],
  ["Backlog", "number", (each) => count(each.backlog)],
];

/** @type {Column[]} */
const PROXY_COLUMNS = [
  ["Channel", "short", (each) => each.channel],
  [
    "Client",
    "short",
    (each) => [
      each.kind === "proxy_supplier"
        ? `${each.mode} consumer`
        : each.chain
          ? "chain"
          : `${each.mode} supplier`,
      line(small(each.form)),
    ],
  ],
  ["State", "short", (each) => badge(each.state)],
  [
    "Address",
    "wide",
    (each) => [each.peer ? code(each.peer) : muted("not given"), lastError(each, each.state === "failing")],
  ],
  ["Subscription", "short", (each) => each.delivery && subscriptionLink(each.id)],
  ["Backlog", "number", (each) => count(each.backlog)],
  counter("Delivered", (each) => each.delivered),
];

/** @type {import("./screen.js").ViewMaker} */
export function corba({ query }) {
  const chosen = query.get("channel");
  const warning = slot();
  const channels = new Table("id", CHANNEL_COLUMNS, "Channels");
  const proxies = new Table("id", PROXY_COLUMNS, chosen ? `Proxies of ${chosen}` : "Proxies");
  return {
    content: [
      heading(
        "CORBA",
        "Notification Service channels. Each is a topic, and each consumer's proxy a subscription.",
      ),
      warning,
      channels.element,
      proxies.element,
    ],
    async refresh() {
      const { objects, total } = await listObjects();
      const all = objects.filter((each) => each.kind.startsWith("proxy")).map(describeProxy);
      /** @param {string | null} name */
      const proxiesOf = (name) => all.filter((proxy) => !name || proxy.channel === name);
      const shown = proxiesOf(chosen).sort(
        (a, b) => Number(b.state === "failing") - Number(a.state === "failing"),
      );
      update(
        warning,
        total > MOST_READ &&
          notice("warn", `Only ${count(MOST_READ)} of ${count(total)} objects are counted.`),
        shown.length > MOST_SHOWN &&
          notice("warn", `${MOST_SHOWN} of ${count(shown.length)} proxies are shown, the failing first.`),
      );
      channels.show(
        objects
          .filter((each) => each.kind === "channel")
          .map((each) => describeChannel(each, proxiesOf(each.channel))),
        "There are no channels. Set corba.listen, and add a [channel NAME] section.",
      );
      proxies.show(shown.slice(0, MOST_SHOWN), "No client has a proxy.");
    },
  };
}
