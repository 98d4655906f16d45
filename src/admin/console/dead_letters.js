/** Messages that a consumer kept refusing, that an operator skipped, or that could not be published. */

import { call, lookUp } from "./api.js";
import { button } from "./button.js";
import { confirmed, showDialog } from "./dialog.js";
import { element, update } from "./dom.js";
import { count, counted, shortId, time } from "./format.js";
import { Listing } from "./listing.js";
import { SHOWN_PART, messageDetails, preview } from "./message.js";
import { findSubscription, subscriptionLink } from "./subscription_parts.js";
import { Table } from "./table.js";
import { code, heading, line, link, muted, notice, slot, small } from "./widgets.js";

/** @import { Context, ViewMaker } from "./screen.js" */

const GONE = "That letter is gone: it has been retried or purged.";

/** @param {string} id */
async function showLetter(id) {
  const letter = await lookUp(`dead-letters/${id}`, SHOWN_PART);
  if (!letter) return GONE;
  const fetchWhole = async () => (await call("GET", `dead-letters/${id}`)).message;
  return showDialog("Dead letter", [
    notice("bad", letter.cause),
    ...messageDetails(letter.message, fetchWhole),
  ]);
}

/** @param {Context} context @param {string} id */
async function retry(context, id) {
  const { count } = await call("POST", "dead-letters/retry", { id }).finally(context.refresh);
  if (count) return "Queued 1 message again.";
  return (await lookUp(`dead-letters/${id}`, { max_payload: 0 }))
    ? "Nothing was queued: the subscription has ended."
    : GONE;
}

/** @param {Context} context @param {string} id */
async function purge(context, id) {
  if (!(await confirmed("Purge this dead letter?", "A purged message cannot be brought back.", "Purge")))
    return;
  const { count } = await call("POST", "dead-letters/purge", { id }).finally(context.refresh);
  return count ? "Purged 1 dead letter." : GONE;
}

/**
 * Says how many there are, asks, and acts on them.
 * @param {Context} context
 * @param {string} subscription "" for all.
 * @param {"Retry" | "Purge"} verb
 * @param {string} consequence
 */
async function actOnAll(context, subscription, verb, consequence) {
  const { total, partial } = await call("GET", "dead-letters", { subscription, sort: "newest", limit: 0 });
  if (!total) return "There are no dead letters.";
  const letters = `${partial ? "more than " : ""}${counted(total, "dead letter")}`;
  if (
    !(await confirmed(
      `${verb} ${letters}${subscription && ` of ${shortId(subscription)}`}?`,
      consequence,
      verb,
    ))
  )
    return;
  const which = subscription ? { subscription } : { all: true };
  const done = (await call("POST", `dead-letters/${verb.toLowerCase()}`, which).finally(context.refresh))
    .count;
  if (verb === "Purge") return `Purged ${counted(done, "dead letter")}.`;
  return `Queued ${counted(done, "message")} again.${done < total ? ` ${count(total - done)} had no subscription, or had gone.` : ""}`;
}

/** @param {Context} context @param {string} subscription "" for all. */
export const retryAll = (context, subscription) =>
  actOnAll(
    context,
    subscription,
    "Retry",
    "Each goes to the end of its subscription's queue, and is delivered again.",
  );

/** @type {ViewMaker} */
export function deadLetters(context) {
  const asked = context.query.get("subscription") ?? "";
  let subscription = "";
  const table = new Table("id", [
    ["Time", "short", (letter) => time(letter.time)],
    [
      "Subscription",
      "short",
      (letter) =>
        letter.can_retry
          ? subscriptionLink(letter.subscription)
          : [code(shortId(letter.subscription)), line(small("none now"))],
    ],
    ["Message", "wide", ({ message }) => [code(message.topic), line(muted(preview(message)))]],
    ["Cause", "wide", (letter) => element("div", { class: "clamp", title: letter.cause }, letter.cause)],
    [
      "",
      "actions",
      ({ id, can_retry }) => [
        button("Show", () => showLetter(id)),
        can_retry && button("Retry", () => retry(context, id)),
        button("Purge", () => purge(context, id), { class: "danger" }),
      ],
    ],
  ]);
  const listing = new Listing(context, table, {
    path: "dead-letters",
    searches: "subscription, topic, cause or payload",
    nothing: "There are no dead letters.",
  });
  listing.addChoice("sort", "Order", { newest: "Newest first", oldest: "Oldest first" });
  const [all, warning] = [slot("row"), slot()];
  const purgeAll = () => actOnAll(context, subscription, "Purge", "A purged message cannot be brought back.");
  const summary = asked
    ? element(
        "span",
        {},
        "Only those of subscription ",
        subscriptionLink(asked),
        ". ",
        link("dead-letters", {}, "Show all"),
      )
    : "Messages that a consumer kept refusing, or that were skipped.";
  return {
    content: [heading("Dead letters", summary, all), listing.controls, warning, table.element],
    async refresh() {
      if (asked) subscription ||= await findSubscription(asked);
      if (asked && !subscription) return table.show([], "There is no such subscription.");
      const { total, partial } = await listing.refresh({ subscription });
      update(
        warning,
        partial && notice("warn", "There are too many to read, so only some were searched and counted."),
      );
      // "All" would be taken for all that the search has found.
      update(
        all,
        total > 0 &&
          !listing.search && [
            button("Retry all", () => retryAll(context, subscription)),
            button("Purge all", purgeAll, { class: "danger" }),
          ],
      );
    },
  };
}
