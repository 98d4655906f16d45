/** The messages that [history] sections keep, and sending them to a subscription again. */

import { call } from "./api.js";
import { button } from "./button.js";
import { formDialog } from "./dialog.js";
import { element, update } from "./dom.js";
import { EXAMPLE } from "./examples.js";
import { Form, field, row, submitRow } from "./form.js";
import { bytes, counted, duration, readTime, sentence, shortId } from "./format.js";
import { MESSAGE_COLUMNS } from "./message.js";
import { findSubscription } from "./subscription_parts.js";
import { Pager, Table } from "./table.js";
import { filterFields, topicWarning } from "./topic_filter.js";
import { card, code, heading, link, notice, slot, small } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { ViewMaker } from "./screen.js" */

const PAGE_SIZE = 50;
const MOST_CALLS = 20;
const TIME_HINT = "an age or a time";

/** @param {string} id Asked for, if it is empty. @param {string} [since] */
export function askToRewind(id, since = "") {
  const content = [
    element("p", {}, "It gets the kept messages that its filter matches again, ahead of all else."),
    !id && field("Subscription", "subscription", { hint: "its id or address", required: "" }),
    field("Since", "since", {
      hint: "an age, a time, a message's id or Earliest",
      example: "1h",
      required: "",
      value: since,
    }),
  ];
  return formDialog(`Rewind ${id ? shortId(id) : "a subscription"}`, content, "Rewind", async (values) => {
    const chosen = id || (await findSubscription(values.subscription));
    if (!chosen) throw new Error("No single subscription has that id.");
    await call("POST", `subscriptions/${chosen}/rewind`, { since: readTime(values.since) });
    return `Rewound subscription ${shortId(chosen)}.`;
  });
}

/** A call may find few messages or none, and still not be at the end. @param {URLSearchParams} query */
async function readPage(query) {
  const [topics, where, since, until] = ["topics", "where", "since", "until"].map(
    (name) => query.get(name) ?? "",
  );
  const range = { topics, where, since: readTime(since), until: readTime(until) };
  /** @type {Json[]} */
  const messages = [];
  let after = query.getAll("after").at(-1);
  for (let calls = 0; calls < MOST_CALLS && messages.length < PAGE_SIZE && (after || !calls); calls++) {
    const page = await call("GET", "history", { ...range, after, limit: PAGE_SIZE - messages.length });
    messages.push(...page.messages);
    after = page.next;
  }
  return { messages, next: after };
}

/** @param {Json} kept */
function describe({ topics, keep_seconds, max_bytes }) {
  const limits = [keep_seconds && `for ${duration(keep_seconds)}`, max_bytes && `up to ${bytes(max_bytes)}`];
  return element(
    "div",
    {},
    link("history", { topics }, code(topics)),
    small(` is kept ${limits.filter(Boolean).join(", ")}`),
  );
}

const noHistory = () =>
  card(
    "No messages are kept",
    element(
      "p",
      {},
      "To keep them after delivery, add a section like this to the configuration, and reload.",
    ),
    element("pre", {}, `[history quotes]\ntopics = ${EXAMPLE.topics}\nkeep = 7d`),
  );

/** @type {ViewMaker} */
export function history(context) {
  const { query } = context;
  const [absent, warning] = [slot(), slot()];
  const kept = element("div");
  const table = new Table("place", MESSAGE_COLUMNS);
  /** The query whose page is shown. The past does not change, so it is read only once. */
  let shown = "";
  /** @type {string | undefined} */
  let next;
  const pager = new Pager(table, (step) => {
    const starts = query.getAll("after");
    // A second click may come before the first one's page.
    if (step > 0 && (!next || starts.includes(next))) return;
    context.remember({ after: step > 0 ? [...starts, String(next)] : starts.slice(0, -1) });
    context.refresh();
  });

  async function showPage() {
    const number = query.getAll("after").length + 1;
    shown = String(query);
    try {
      const page = await readPage(query);
      next = page.next;
      update(warning, page.messages.length === 0 && (await topicWarning(query.get("topics") ?? "")));
      const rows = page.messages.map((each, place) => ({ ...each, place: `${place} ${each.id}` }));
      table.show(rows, next ? "None so far. Next reads on." : "No kept message matches.");
      const summary = `Page ${number}: ${counted(page.messages.length, "message")}, the oldest first`;
      pager.show(page.messages.length || next || number > 1 ? summary : "", number > 1, Boolean(next));
    } catch (error) {
      update(warning, notice("bad", sentence(error)));
      table.show([], "Nothing was read.");
      pager.show("", false, false);
    }
  }

  /** @param {Record<string, string>} values */
  async function search(values) {
    form.forgetDraft();
    context.remember({ ...values, after: "" });
    await showPage();
    return null;
  }

  /** @type {Form} */
  const form = new Form(search, [
    row(filterFields(query, { required: "" })),
    row(
      field("Since", "since", { hint: TIME_HINT, example: "1h", value: query.get("since") }),
      field("Until", "until", { hint: TIME_HINT, example: "14:30", value: query.get("until") }),
    ),
    submitRow(
      "Search",
      button("Rewind a subscription", () => askToRewind("", form.values.since)),
    ),
  ]);
  const browser = element(
    "div",
    { class: "stack", hidden: "" },
    card("", kept, form.element, warning),
    table.element,
  );
  return {
    content: [heading("History", "Messages that are kept after delivery."), absent, browser],
    async refresh() {
      const { histories } = await call("GET", "histories");
      browser.hidden = histories.length === 0;
      update(absent, browser.hidden && noHistory());
      update(kept, histories.map(describe));
      if (browser.hidden) return;
      if (!query.has("topics")) {
        form.control("topics").value ||= histories[0].topics;
        context.remember({ topics: histories[0].topics });
      }
      if (shown !== String(query)) await showPage();
    },
  };
}
