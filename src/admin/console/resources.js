/** Pull points and publishers. */

import { count, counted, shortId, time } from "./format.js";
import { Listing } from "./listing.js";
import { filterOf, removeButton, waitingFate } from "./subscription_parts.js";
import { Table } from "./table.js";
import { badge, code, heading, lastError, link, muted } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { ViewMaker } from "./screen.js" */

/** @type {import("./table.js").Column[]} */
const LIFE_COLUMNS = [
  ["Owner", "", (each) => each.owner ?? muted("anonymous")],
  ["Created", "short", (each) => time(each.created)],
  ["Expires", "short", (each) => time(each.expires) || muted("never")],
];

/** @param {Json} pullPoint */
const pullPointFate = ({ delivery: { waiting, sources } }) =>
  waitingFate(waiting) + (sources ? ` Its ${counted(sources, "subscription")} will end.` : "");

/** @type {ViewMaker} */
export function pullPoints(context) {
  const table = new Table("id", [
    ["Id", "short", (each) => [code(shortId(each.id)), each.local && muted(" session")]],
    ...LIFE_COLUMNS,
    [
      "Fed by",
      "short",
      ({ id, delivery: { sources } }) =>
        sources
          ? link("subscriptions", { search: id }, counted(sources, "subscription"))
          : muted("no subscription"),
    ],
    ["Waiting", "number", (each) => count(each.delivery.waiting)],
    [
      "",
      "actions",
      (each) => [
        !each.local && link("new-subscription", { consumer: each.address }, "Subscribe", "button"),
        removeButton(context, "pull-points", "pull point", each.id, pullPointFate),
      ],
    ],
  ]);
  const listing = new Listing(context, table, {
    path: "pull-points",
    searches: "id, address or owner",
    nothing: "There are no pull points.",
  });
  listing.addChoice("sort", "Order", {
    "": "Newest first",
    oldest: "Oldest first",
    backlog: "Most waiting first",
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
    refresh: async () => void (await listing.refresh()),
  };
}

/** @type {ViewMaker} */
export function publishers(context) {
  const consequence = () => "Messages sent to its address are refused from then on.";
  const table = new Table("id", [
    ["Id", "short", (each) => code(shortId(each.id))],
    [
      "Publisher",
      "wide",
      (each) => [
        each.publisher ? code(each.publisher) : muted("not given"),
        lastError(each.link ?? {}, each.link?.state !== "up"),
      ],
    ],
    ["Topics", "wide", filterOf],
    ["On demand", "short", (each) => (each.demand ? badge(each.link?.state ?? "connecting") : muted("no"))],
    ...LIFE_COLUMNS,
    ["", "actions", (each) => removeButton(context, "publishers", "publisher", each.id, consequence)],
  ]);
  const listing = new Listing(context, table, {
    path: "publishers",
    searches: "id, address, owner or topic",
    nothing: "No publisher has registered.",
  });
  return {
    content: [
      heading("Publishers", "Those that have called RegisterPublisher."),
      listing.controls,
      table.element,
    ],
    refresh: async () => void (await listing.refresh()),
  };
}
