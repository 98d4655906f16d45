/** Messages that a consumer kept refusing. */

import { call } from "./api.js";
import { element } from "./dom.js";
import { counted, time } from "./format.js";
import { subscriptionLink } from "./subscriptions.js";
import { Pager, Table } from "./table.js";
import { button, code, confirmed, dialog, heading, messageDetails, notice, preview } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { ViewMaker } from "./main.js" */

const PAGE_SIZE = 50;

/** @param {string} id */
async function showLetter(id) {
  const letter = await call("GET", `dead-letters/${id}`);
  await dialog("Dead letter", [notice("bad", letter.cause), ...messageDetails(letter.message)]);
}

/** @type {ViewMaker} */
export function deadLetters(context) {
  /** Where each page up to this one starts. */
  const starts = [""];
  let next = "";

  /** @param {Json} which */
  async function retry(which) {
    const { count } = await call("POST", "dead-letters/retry", which);
    context.refresh();
    return count
      ? `Queued ${counted(count, "message")} again.`
      : "Nothing was queued: the subscription has ended.";
  }

  /** @param {Json} which */
  async function purge(which) {
    const question = which.all ? "Purge all dead letters?" : "Purge this dead letter?";
    if (!(await confirmed(question, "A purged message cannot be brought back.", "Purge"))) return;
    const { count } = await call("POST", "dead-letters/purge", which);
    context.refresh();
    return `Purged ${counted(count, "dead letter")}.`;
  }

  /** @param {Json} letter */
  const actions = ({ id }) => [
    button("Show", () => showLetter(id)),
    button("Retry", () => retry({ id })),
    button("Purge", () => purge({ id }), { class: "danger" }),
  ];
  const table = new Table("id", [
    ["Time", "short", (letter) => time(letter.time)],
    ["Subscription", "short", (letter) => subscriptionLink(letter.subscription)],
    [
      "Message",
      "wide",
      ({ message }) => [code(message.topic), element("div", { class: "muted" }, preview(message))],
    ],
    ["Cause", "wide", (letter) => letter.cause],
    ["", "actions", actions],
  ]);
  const pager = new Pager((step) => {
    // A second click may come before the first one's page.
    if (step > 0 && !starts.includes(next)) starts.push(next);
    if (step < 0 && starts.length > 1) starts.pop();
    context.refresh();
  });
  const all = element(
    "div",
    { class: "row", hidden: "" },
    button("Retry all", () => retry({ all: true })),
    button("Purge all", () => purge({ all: true }), { class: "danger" }),
  );
  table.element.append(pager.element);
  return {
    content: [
      heading("Dead letters", "Messages that a consumer kept refusing while it took others."),
      all,
      table.element,
    ],
    async refresh() {
      const page = await call("GET", "dead-letters", { after: starts.at(-1), limit: PAGE_SIZE });
      const letters = page.dead_letters;
      if (letters.length === 0 && starts.length > 1) return pager.turn(-1);
      next = page.next;
      all.hidden = letters.length === 0;
      table.show(letters, "There are no dead letters.");
      pager.show(next || starts.length > 1 ? `Page ${starts.length}` : "", starts.length > 1, Boolean(next));
    },
  };
}
