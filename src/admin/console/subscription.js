/** One subscription: how it stands, the message at its head, and its dead letters. */

import { call, hasStatus, lookUp } from "./api.js";
import { button } from "./button.js";
import { retryAll } from "./dead_letters.js";
import { element, update } from "./dom.js";
import { Explanation } from "./explain.js";
import { bytes, capitalized, count, counted, sentence, shortId, sum, time } from "./format.js";
import { askToRewind } from "./history.js";
import { SHOWN_PART, messageDetails } from "./message.js";
import {
  consumerOf,
  findSubscription,
  pauseButton,
  skip,
  stateOf,
  unsubscribeButton,
} from "./subscription_parts.js";
import { topicWarning } from "./topic_filter.js";
import {
  SINCE_START,
  TONES,
  card,
  code,
  facts,
  heading,
  line,
  link,
  muted,
  notice,
  slot,
  tile,
} from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Context, ViewMaker } from "./screen.js" */

/** @param {Json} subscription */
function subscriptionFacts(subscription) {
  const { delivery, filter } = subscription;
  const prefixes = Object.entries(
    Object.assign({}, ...filter.map((/** @type {Json} */ part) => part.namespaces).reverse()),
  );
  const drops = Object.entries(delivery.dropped).map(
    ([reason, n]) => `${count(n)} ${reason.replace("_", " ")}`,
  );
  return facts([
    ["Consumer", consumerOf(subscription)],
    ["Format", !subscription.pull_point && !subscription.section && subscription.format],
    ["Health", delivery.health],
    ["Last error", delivery.last_error && `${time(delivery.last_error_time)} ${delivery.last_error}`],
    ["Dropped", drops.join(", ")],
    ...filter.map((/** @type {Json} */ part) => [capitalized(part.kind.replace("_", " ")), code(part.text)]),
    ["Filter", filter.length === 0 && "everything"],
    ["Prefixes", prefixes.length > 0 && prefixes.map((pair) => line(code(pair.join(" = "))))],
    subscription.section ? ["Kept by", code(`[${subscription.section}]`)] : ["Owner", subscription.owner],
    ["Node", delivery.node],
    ["Created", time(subscription.created)],
    ["Expires", time(subscription.expires) || "never"],
    ["Address", code(subscription.address)],
  ]);
}

/** @param {Json} subscription */
function tilesOf(subscription) {
  const { delivery, replaying } = subscription;
  const state = stateOf(subscription);
  return [
    tile("State", state, { tone: TONES[state], note: replaying ? "replaying the history" : undefined }),
    tile("Backlog", count(delivery.backlog), { note: bytes(delivery.backlog_bytes) }),
    tile("Delivered", count(delivery.delivered), { note: SINCE_START }),
    tile("Dropped", count(sum(delivery.dropped)), { note: SINCE_START }),
  ];
}

/** @param {Context} context @param {Json} subscription */
async function headOf(context, { id, delivery, replaying }) {
  const path = `subscriptions/${id}/head`;
  try {
    const head = delivery.backlog || replaying ? await call("GET", path, SHOWN_PART) : {};
    if (!head.id) return muted(delivery.backlog ? "No message is due yet." : "No message is waiting.");
    return [
      ...messageDetails(head, () => call("GET", path)),
      element(
        "div",
        { "data-message": head.id },
        button("Skip", () => skip(context, id, head)),
      ),
    ];
  } catch (error) {
    if (!hasStatus(error, 404, 503)) throw error;
    return muted(`${capitalized(sentence(error))}.`);
  }
}

/** They outlast their subscription. @param {Context} context @param {string} id @param {boolean} runs */
async function lettersOf(context, id, runs) {
  const { total, partial } = await call("GET", "dead-letters", {
    subscription: id,
    sort: "newest",
    limit: 0,
  });
  if (!total) return runs && muted("It has no dead letters.");
  return [
    link(
      "dead-letters",
      { subscription: id },
      `${partial ? "More than " : ""}${counted(total, "dead letter")}`,
    ),
    runs && button("Retry them", () => retryAll(context, id)),
  ];
}

/** @param {Json} subscription */
function warningOf({ filter, unknown_prefixes }) {
  const [part, ...others] = filter.filter((/** @type {Json} */ each) => each.kind === "topic");
  if (unknown_prefixes)
    return notice("warn", `The prefix ${unknown_prefixes[0]} is not declared, so it is compared as text.`);
  if (!part || others.length > 0 || !/(Full|Concrete)$/.test(part.dialect) || part.namespaces?.[""])
    return null;
  const key = part.text.replace(
    /([^\s/|:]+):/g,
    (/** @type {string} */ whole, /** @type {string} */ prefix) =>
      part.namespaces?.[prefix] ? `{${part.namespaces[prefix]}}` : whole,
  );
  return topicWarning(key).catch(() => null);
}

/** @type {ViewMaker} */
export function oneSubscription(context) {
  const [controls, warning] = [slot("row"), slot()];
  const tiles = element("div", { class: "tiles" });
  const [about, policy] = [element("dl"), element("dl")];
  const head = element("div", { class: "stack", id: "head" });
  const letters = element("div", { class: "row middle", id: "letters" });
  const explanation = new Explanation();
  const details = element(
    "div",
    { class: "stack", hidden: "" },
    tiles,
    element(
      "div",
      { class: "columns top" },
      element("div", { class: "stack" }, card("Delivery and filter", about), card("Dead letters", letters)),
      element("div", { class: "stack" }, card("Message at its head", head), card("Policy", policy)),
    ),
    card("Why did it not get a message?", explanation.element),
  );
  let id = "";
  return {
    content: [heading(`Subscription ${shortId(context.id)}`, null, controls), warning, details],
    async refresh() {
      id ||= await findSubscription(context.id);
      const subscription = id && (await lookUp(`subscriptions/${id}`));
      if (!subscription) {
        const left = id && (await lettersOf(context, id, false));
        details.hidden = true;
        update(controls);
        update(warning, notice("warn", "There is no such subscription. It may have ended. ", left));
        return;
      }
      const [{ histories }, message, dead, slip] = await Promise.all([
        call("GET", "histories"),
        headOf(context, subscription),
        lettersOf(context, id, true),
        warningOf(subscription),
        explanation.refresh(subscription),
      ]);
      update(
        controls,
        pauseButton(context, subscription),
        histories.length > 0 && button("Rewind", () => askToRewind(id).finally(context.refresh)),
        unsubscribeButton(context, subscription),
      );
      update(warning, slip);
      update(tiles, tilesOf(subscription));
      update(about, subscriptionFacts(subscription));
      update(head, message);
      update(letters, dead);
      update(policy, facts(Object.entries(subscription.policy)));
      details.hidden = false;
    },
  };
}
