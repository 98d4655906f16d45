/** Subscriptions, one subscription with its explanation, pull points and publishers. */

import { ApiError, call } from "./api.js";
import { element, update } from "./dom.js";
import { bytes, count, sum, time } from "./format.js";
import { messageArguments, messageFields } from "./publish.js";
import { Listing, Table } from "./table.js";
import {
  badge,
  button,
  card,
  code,
  confirmed,
  facts,
  field,
  form,
  heading,
  lastError,
  muted,
  notice,
  submitButton,
  tile,
} from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Context, ViewMaker } from "./main.js" */
/** @import { Column } from "./table.js" */

/** @param {string} id */
const shortId = (id) => id.slice(0, 8);

/** @param {string} id */
export const subscriptionLink = (id) => element("a", { href: `#/subscriptions/${id}` }, code(shortId(id)));

/** @param {Json} resource */
function filterOf({ filter }) {
  if (filter.length === 0) return muted("everything");
  return filter.map((/** @type {Json} */ part) =>
    element(
      "div",
      { class: "clamp" },
      part.kind !== "topic" && element("small", {}, `${part.kind} `),
      code(part.text),
    ),
  );
}

/** @param {Json} subscription */
function consumerOf({ consumer, pull_point, local }) {
  if (!pull_point) return code(consumer);
  const link = element("a", { href: `#/pull-points?search=${pull_point}` }, code(shortId(pull_point)));
  return element("span", {}, muted(local ? "session " : "pull point "), link);
}

/** @type {Column[]} */
export const SUBSCRIPTION_COLUMNS = [
  [
    "Id",
    "short",
    (each) => [subscriptionLink(each.id), element("div", {}, element("small", {}, each.owner))],
  ],
  ["State", "short", (each) => badge(each.state)],
  ["Filter", "wide", filterOf],
  ["Consumer", "wide", (each) => [consumerOf(each), each.state === "failing" && lastError(each.delivery)]],
  ["Backlog", "number", (each) => count(each.delivery.backlog)],
  ["Delivered", "number", (each) => count(each.delivery.delivered)],
];

/** @param {Context} context @param {string} path @param {string} noun @param {string} id @param {string} consequence */
function removeButton(context, path, noun, id, consequence) {
  async function remove() {
    if (!(await confirmed(`Remove ${noun} ${shortId(id)}?`, consequence, "Remove"))) return;
    await call("DELETE", `${path}/${id}`);
    if (context.id) location.hash = `#/${path}`;
    else context.refresh();
    return `Removed ${noun} ${shortId(id)}.`;
  }
  return button("Remove", remove, { class: "danger" });
}

/** @param {Context} context @param {Json} subscription */
function subscriptionButtons(context, { id, state }) {
  const verb = state === "paused" || state === "suspended" ? "Resume" : "Pause";
  async function toggle() {
    await call("POST", `subscriptions/${id}/${verb.toLowerCase()}`);
    context.refresh();
    return `${verb}d subscription ${shortId(id)}.`;
  }
  async function skip() {
    const consequence = "The message at the head of its queue becomes a dead letter.";
    if (!(await confirmed(`Skip a message of ${shortId(id)}?`, consequence, "Skip"))) return;
    await call("POST", `subscriptions/${id}/skip`);
    context.refresh();
    return `Skipped a message of subscription ${shortId(id)}.`;
  }
  return [
    button(verb, toggle),
    ...(state === "failing" ? [button("Skip", skip)] : []),
    removeButton(context, "subscriptions", "subscription", id, "The messages that wait for it are dropped."),
  ];
}

/** @param {string} id */
function explainForm(id) {
  /** @param {Record<string, string>} values */
  async function explain(values) {
    const report = await call("POST", `subscriptions/${id}/explain`, messageArguments(values));
    const checks = new Table("check", [
      ["Check", "short", (check) => check.check],
      ["Result", "short", (check) => badge(check.passed ? "passed" : "stops")],
      ["Why", "wide", (check) => check.detail],
    ]);
    checks.show(report.checks, "");
    const cause = report.checks.find((/** @type {Json} */ check) => !check.passed);
    const verdict = cause
      ? notice("bad", `Stopped by ${cause.check}: ${cause.detail}`)
      : notice("good", "This message would be delivered.");
    return [verdict, checks.element];
  }
  return form(
    explain,
    messageFields(
      "",
      field("Producer", "producer", { hint: "optional" }),
      field("Camera", "camera", { hint: "optional" }),
    ),
    element(
      "div",
      { class: "row" },
      submitButton("Explain"),
      element("small", { class: "grow" }, "Nothing is published."),
    ),
  );
}

/** @param {Json} subscription */
function subscriptionFacts(subscription) {
  const { delivery, filter } = subscription;
  const prefixes = Object.entries(
    Object.assign({}, ...filter.map((/** @type {Json} */ part) => part.namespaces)),
  );
  const drops = Object.entries(delivery.dropped).map(
    ([reason, n]) => `${count(n)} ${reason.replace("_", " ")}`,
  );
  return facts([
    ["Consumer", consumerOf(subscription)],
    ["Health", delivery.health],
    ["Last error", delivery.last_error && `${time(delivery.last_error_time)} ${delivery.last_error}`],
    ["Dropped", drops.join(", ")],
    ...filter.map((/** @type {Json} */ part) => [
      part.kind[0].toUpperCase() + part.kind.slice(1),
      code(part.text),
    ]),
    ["Filter", filter.length === 0 && "everything"],
    ["Prefixes", prefixes.length > 0 && prefixes.map((pair) => element("div", {}, code(pair.join(" = "))))],
    ["Owner", subscription.owner],
    ["Node", delivery.node],
    ["Created", time(subscription.created)],
    ["Expires", time(subscription.expires) || "never"],
    ["Address", code(subscription.address)],
  ]);
}

/** @type {ViewMaker} */
function oneSubscription(context) {
  const id = encodeURIComponent(context.id);
  const title = element("h1", {}, `Subscription ${shortId(context.id)}`);
  const controls = element("div", { class: "row" });
  const tiles = element("div", { class: "tiles" });
  const [about, policy] = [element("dl"), element("dl")];
  const ended = notice("warn", "There is no such subscription. It may have ended.");
  const details = element(
    "div",
    { class: "stack", hidden: "" },
    tiles,
    element("div", { class: "columns" }, card("Delivery and filter", about), card("Policy", policy)),
    card("Why did it not get a message?", explainForm(id)),
  );
  ended.hidden = true;
  return {
    content: [
      element("header", { class: "row" }, title, element("span", { class: "grow" }), controls),
      ended,
      details,
    ],
    async refresh() {
      const subscription = await call("GET", `subscriptions/${id}`).catch((error) => {
        if (!(error instanceof ApiError) || error.status !== 404) throw error;
      });
      details.hidden = controls.hidden = !subscription;
      ended.hidden = !!subscription;
      if (!subscription) return;
      const { delivery, state } = subscription;
      update(controls, subscriptionButtons(context, subscription));
      update(
        tiles,
        tile("State", state, { active: "good", paused: "warn" }[String(state)] ?? "bad"),
        tile("Backlog", count(delivery.backlog)),
        tile("Backlog size", bytes(delivery.backlog_bytes)),
        tile("Delivered", count(delivery.delivered)),
        tile("Dropped", count(sum(delivery.dropped))),
      );
      update(about, subscriptionFacts(subscription));
      update(policy, facts(Object.entries(subscription.policy)));
    },
  };
}

/** @type {ViewMaker} */
export function subscriptions(context) {
  if (context.id) return oneSubscription(context);
  const table = new Table("id", [
    ...SUBSCRIPTION_COLUMNS,
    ["", "actions", (each) => subscriptionButtons(context, each)],
  ]);
  const listing = new Listing(context, table, {
    path: "subscriptions",
    searches: "id, owner, consumer or filter",
    nothing: "Nobody has subscribed. Try wsnctl listen.",
  });
  listing.addChoice("state", "State", {
    "": "Any state",
    active: "Active",
    failing: "Failing",
    paused: "Paused",
    suspended: "Suspended",
  });
  listing.addChoice("sort", "Order", {
    "": "Newest first",
    oldest: "Oldest first",
    backlog: "Longest backlog first",
  });
  return {
    content: [
      heading("Subscriptions", "Open one for its policy, or to ask why it did not get a message."),
      listing.controls,
      table.element,
    ],
    refresh: () => listing.refresh(),
  };
}

/** @type {Column[]} */
const LIFE_COLUMNS = [
  ["Owner", "", (each) => each.owner ?? muted("anonymous")],
  ["Created", "short", (each) => time(each.created)],
  ["Expires", "short", (each) => time(each.expires) || muted("never")],
];

/** @type {ViewMaker} */
export function pullPoints(context) {
  const consequence = "Its messages are dropped, and the subscriptions that feed it end.";
  const table = new Table("id", [
    ["Id", "short", (each) => [code(shortId(each.id)), each.local && muted(" session")]],
    ...LIFE_COLUMNS,
    [
      "Fed by",
      "short",
      (each) => element("a", { href: `#/subscriptions?search=${each.id}` }, "Subscriptions"),
    ],
    ["Own backlog", "number", (each) => count(each.delivery.backlog)],
    ["", "actions", (each) => removeButton(context, "pull-points", "pull point", each.id, consequence)],
  ]);
  const listing = new Listing(context, table, {
    path: "pull-points",
    searches: "id or owner",
    nothing: "There are no pull points.",
  });
  return {
    content: [
      heading(
        "Pull points",
        "Mailboxes that consumers fetch from. A session is a browser's or a live tail's.",
      ),
      listing.controls,
      table.element,
    ],
    refresh: () => listing.refresh(),
  };
}

/** @type {ViewMaker} */
export function publishers(context) {
  const consequence = "Messages sent to its address are refused from then on.";
  const table = new Table("id", [
    ["Id", "short", (each) => code(shortId(each.id))],
    [
      "Publisher",
      "wide",
      (each) => [each.publisher ? code(each.publisher) : muted("not given"), lastError(each.link ?? {})],
    ],
    ["Topics", "wide", filterOf],
    ["On demand", "short", (each) => (each.demand ? badge(each.link?.state ?? "connecting") : muted("no"))],
    ...LIFE_COLUMNS,
    ["", "actions", (each) => removeButton(context, "publishers", "publisher", each.id, consequence)],
  ]);
  const listing = new Listing(context, table, {
    path: "publishers",
    searches: "id, owner or topic",
    nothing: "No publisher has registered.",
  });
  return {
    content: [
      heading("Publishers", "Those that have called RegisterPublisher."),
      listing.controls,
      table.element,
    ],
    refresh: () => listing.refresh(),
  };
}
