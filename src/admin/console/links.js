/** Links to other WS-Notification brokers. */

import { addView } from "./add_form.js";
import { call } from "./api.js";
import { element } from "./dom.js";
import { checkbox, choice, field, moreFields, row } from "./form.js";
import { STATE_COLUMNS, addressFields, loginFields, removal, tlsFields } from "./peers.js";
import { Table, counter } from "./table.js";
import { filterFields } from "./topic_filter.js";
import { code, heading, line, link, muted, small } from "./widgets.js";

/** @import { ViewMaker } from "./screen.js" */

/** @type {ViewMaker} */
export function links(context) {
  const table = new Table("name", [
    [
      "Name",
      "short",
      (each) => [element("b", {}, each.name), line(small(each.mode, each.on_demand && ", on demand"))],
    ],
    ...STATE_COLUMNS,
    [
      "Takes",
      "wide",
      (each) => [
        each.topics ? code(each.topics) : muted("every topic"),
        ...[each.selector, each.where].filter(Boolean).map((text) => line(code(text))),
      ],
    ],
    counter("Received", (each) => each.received),
    counter("Refused", (each) => each.refused),
    ["", "actions", (each) => removal(context, "link", each, () => "No more messages come through it.")],
  ]);
  return {
    content: [
      heading(
        "Links",
        "Other brokers whose messages are published again here.",
        link("new-link", {}, "Add a link", "button primary"),
      ),
      table.element,
    ],
    async refresh() {
      table.show((await call("GET", "links")).links, "There are no links.");
    },
  };
}

/** @type {ViewMaker} */
export function newLink({ query }) {
  const texts = {
    title: "Add a link",
    summary:
      "This broker subscribes at another, and publishes its messages here. The link outlasts restarts.",
    action: "Add the link",
    list: "links",
  };
  const fields = [
    addressFields("east", "http://127.0.0.1:8421/wsn"),
    row(filterFields(query)),
    loginFields("optional"),
    choice("Mode", "mode", {
      push: "Push: the far broker posts to this one",
      pull: "Pull: this broker fetches",
    }),
    moreFields(
      checkbox("Take messages only while a subscription here wants them", "on_demand"),
      row(
        field("Callback URL", "callback_url", { hint: "where the far broker reaches this one" }),
        choice("SOAP", "soap", { 1.1: "1.1", 1.2: "1.2" }),
      ),
      row(
        field("XPath selector", "selector"),
        field("Policy", "policy", { example: "MaxEventsPerConsumer=10000" }),
      ),
      tlsFields(),
    ),
  ];
  return addView(texts, fields, async (values) => {
    await call("POST", "links", { ...values, on_demand: Boolean(values.on_demand) });
    return ["links", `Added the link ${values.name}.`];
  });
}
