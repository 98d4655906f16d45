/** What all views of subscriptions show of one, and do to one. */

import { call, lookUp } from "./api.js";
import { button } from "./button.js";
import { confirmed } from "./dialog.js";
import { element } from "./dom.js";
import { count, counted, shortId } from "./format.js";
import { counter } from "./table.js";
import { badge, code, lastError, line, link, muted, small } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Context } from "./screen.js" */
/** @import { Column } from "./table.js" */

/** @param {string} id @param {string} [name] */
export const subscriptionLink = (id, name) =>
  link(`subscriptions/${id}`, {}, name ? element("b", {}, name) : code(shortId(id)));

/** The whole id, from an address or the start of an id; "" unless exactly one fits. @param {string} text */
export async function findSubscription(text) {
  const start = /(?:^|\/)([0-9a-f]{4,32})\/?$/.exec(text.toLowerCase())?.[1];
  if (!start || start.length === 32) return start ?? "";
  const { subscriptions } = await call("GET", "subscriptions", { search: start, limit: 1000 });
  const fitting = subscriptions.filter((/** @type {Json} */ each) => each.id.startsWith(start));
  return fitting.length === 1 ? String(fitting[0].id) : "";
}

/** @param {Json} resource */
export function filterOf({ filter }) {
  if (filter.length === 0) return muted("everything");
  return filter.map((/** @type {Json} */ part) =>
    element(
      "div",
      { class: "clamp" },
      part.kind !== "topic" && small(`${part.kind.replace("_", " ")} `),
      code(part.text),
    ),
  );
}

/** @param {Json} subscription */
export function consumerOf({ consumer, pull_point, local }) {
  if (!pull_point) return code(consumer);
  const box = link("pull-points", { search: pull_point }, code(shortId(pull_point)));
  return element("span", {}, muted(local ? "session " : "pull point "), box);
}

/** The API calls one active for which no node answers. @param {Json} subscription */
export const stateOf = ({ state, delivery }) =>
  state === "active" && delivery.health === "unknown" ? "unknown" : state;

/** @type {Column[]} */
export const DELIVERY_COLUMNS = [
  ["State", "short", (each) => [badge(stateOf(each)), line(each.replaying && small("replaying"))]],
  ["Filter", "wide filter", filterOf],
  ["Consumer", "wide", (each) => [consumerOf(each), lastError(each.delivery, each.state === "failing")]],
  ["Backlog", "number", (each) => count(each.delivery.backlog)],
  counter("Delivered", (each) => each.delivery.delivered),
];

/** @type {Column[]} */
export const SUBSCRIPTION_COLUMNS = [
  ["Id", "short", (each) => [subscriptionLink(each.id), line(small(each.section ?? each.owner))]],
  ...DELIVERY_COLUMNS,
];

/** @param {number} waiting */
export const waitingFate = (waiting) =>
  waiting ? `Its ${counted(waiting, "waiting message")} will be dropped.` : "No message is waiting.";

/**
 * @param {Context} context
 * @param {string} path
 * @param {string} noun
 * @param {string} id
 * @param {(resource: Json) => string} consequence Is given the resource as it is at the click.
 */
export function removeButton(context, path, noun, id, consequence) {
  async function remove() {
    const resource = await lookUp(`${path}/${id}`);
    if (resource && !(await confirmed(`Remove ${noun} ${shortId(id)}?`, consequence(resource), "Remove")))
      return;
    if (resource) await call("DELETE", `${path}/${id}`);
    if (context.id) location.hash = `#/${path}`;
    else context.refresh();
    return resource ? `Removed ${noun} ${shortId(id)}.` : `That ${noun} has ended already.`;
  }
  return button("Remove", remove, { class: "danger" });
}

/** Skips the message that the operator was shown, or none. @param {Context} context @param {string} id @param {Json} head */
export async function skip(context, id, head) {
  if (!head.id) return "No message is waiting.";
  const consequence = `Message ${head.id}, on ${head.topic ?? "no topic"}, becomes a dead letter.`;
  if (!(await confirmed(`Skip a message of ${shortId(id)}?`, consequence, "Skip"))) return;
  await call("POST", `subscriptions/${id}/skip`, { message_id: head.id }).finally(context.refresh);
  return `Skipped a message of subscription ${shortId(id)}.`;
}

/** @param {Context} context @param {Json} subscription */
export function pauseButton(context, { id, state }) {
  const verb = state === "paused" || state === "suspended" ? "Resume" : "Pause";
  return button(verb, async () => {
    await call("POST", `subscriptions/${id}/${verb.toLowerCase()}`).finally(context.refresh);
    return `${verb}d subscription ${shortId(id)}.`;
  });
}

/** One that a section keeps ends only with that. @param {Context} context @param {Json} subscription */
export const unsubscribeButton = (context, { id, section }) =>
  !section &&
  removeButton(context, "subscriptions", "subscription", id, ({ delivery }) => waitingFate(delivery.backlog));

/** @param {Context} context @returns {Column} */
export const actionColumn = (context) => [
  "",
  "actions",
  (each) => [
    pauseButton(context, each),
    each.state === "failing" &&
      button("Skip", async () =>
        skip(context, each.id, await call("GET", `subscriptions/${each.id}/head`, { max_payload: 0 })),
      ),
    unsubscribeButton(context, each),
  ],
];
