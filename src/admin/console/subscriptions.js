/** The list of subscriptions. */

import { Listing } from "./listing.js";
import { oneSubscription } from "./subscription.js";
import { SUBSCRIPTION_COLUMNS, actionColumn } from "./subscription_parts.js";
import { Table } from "./table.js";
import { heading, link } from "./widgets.js";

/** @type {import("./screen.js").ViewMaker} */
export function subscriptions(context) {
  if (context.id) return oneSubscription(context);
  const table = new Table("id", [...SUBSCRIPTION_COLUMNS, actionColumn(context)]);
  const listing = new Listing(context, table, {
    path: "subscriptions",
    searches: "id, address, owner, consumer or filter",
    nothing: "Nobody has subscribed.",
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
      heading(
        "Subscriptions",
        "Open one for its next message and its policy, or to ask why it did not get a message.",
        link("new-subscription", {}, "New subscription", "button primary"),
      ),
      listing.controls,
      table.element,
    ],
    refresh: async () => void (await listing.refresh()),
  };
}
