/** The subscriptions that [consumer] and [handler] sections keep. */

import { Listing } from "./listing.js";
import { DELIVERY_COLUMNS, actionColumn, subscriptionLink } from "./subscription_parts.js";
import { Table } from "./table.js";
import { heading } from "./widgets.js";

/** @import { ViewMaker } from "./screen.js" */
/** @import { Column } from "./table.js" */

/**
 * @param {string} section
 * @param {string} title
 * @param {string} summary
 * @param {Record<string, string>} titles Those of the columns, where they differ.
 * @returns {ViewMaker}
 */
const declaredView = (section, title, summary, titles) => (context) => {
  const table = new Table("id", [
    ["Name", "short", (each) => subscriptionLink(each.id, each.section.slice(section.length + 1))],
    ...DELIVERY_COLUMNS.map(([name, ...rest]) => /** @type {Column} */ ([titles[name] ?? name, ...rest])),
    actionColumn(context),
  ]);
  const listing = new Listing(context, table, {
    path: "subscriptions",
    searches: "name, address or filter",
    nothing: `The configuration has no [${section} NAME] section.`,
  });
  return {
    content: [heading(title, summary), listing.controls, table.element],
    refresh: async () => void (await listing.refresh({ section })),
  };
};

export const consumers = declaredView(
  "consumer",
  "Declared consumers",
  "Addresses that the configuration subscribes. Each keeps its backlog until its section goes.",
  {},
);

export const handlers = declaredView(
  "handler",
  "Handlers",
  "Stylesheets and services that check or change messages. Those that wait here have yet to be handled.",
  { Consumer: "Handled by", Delivered: "Handled" },
);
