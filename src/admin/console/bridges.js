/** Bridges to MQTT and JMS brokers. */

import { addView } from "./add_form.js";
import { call } from "./api.js";
import { element } from "./dom.js";
import { EXAMPLE } from "./examples.js";
import { checkbox, choice, field, moreFields, row } from "./form.js";
import { count } from "./format.js";
import { STATE_COLUMNS, addressFields, loginFields, removal, tlsFields } from "./peers.js";
import { waitingFate } from "./subscription_parts.js";
import { Table } from "./table.js";
import { SINCE_START, code, heading, line, link, small } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { ViewMaker } from "./screen.js" */

const PROTOCOLS = { mqtt: "MQTT", amqp: "JMS, by AMQP 1.0" };

/** Each with the `backlog` of its subscriptions. @returns {Promise<Json[]>} */
async function listBridges() {
  const [{ bridges }, ...pages] = await Promise.all([
    call("GET", "bridges"),
    ...Object.keys(PROTOCOLS).map((section) => call("GET", "subscriptions", { section, limit: 1000 })),
  ]);
  /** @type {Json[]} */
  const subscriptions = pages.flatMap((page) => page.subscriptions);
  return bridges.map((/** @type {Json} */ bridge) => {
    const title = `${bridge.protocol} ${bridge.name}`;
    const own = subscriptions.filter(({ section }) => `${section} `.startsWith(`${title} `));
    return {
      ...bridge,
      title,
      sends: own.length > 0,
      backlog: own.reduce((sum, each) => sum + each.delivery.backlog, 0),
    };
  });
}

/** @param {string} label @param {unknown} value */
const flow = (label, value) =>
  typeof value === "string" && line(element("span", {}, small(`${label} `), code(value)));

/** @param {number} done @param {number} failed Those became dead letters. @param {string} word */
const tally = (done, failed, word) => [
  count(done),
  line(failed > 0 && link("dead-letters", {}, `${count(failed)} ${word}`)),
];

/** @type {ViewMaker} */
export function bridges(context) {
  /** @param {string} title */
  const fate = async (title) =>
    waitingFate((await listBridges()).find((each) => each.title === title)?.backlog);
  const table = new Table("title", [
    ["Name", "short", (each) => [element("b", {}, each.name), line(small(each.protocol.toUpperCase()))]],
    ...STATE_COLUMNS,
    [
      "Carries",
      "wide",
      (each) => [
        flow("sends", each.send),
        flow("receives", each.receive),
        flow("cameras", each.cameras),
        flow("at", each.address),
      ],
    ],
    [
      "Backlog",
      "number",
      (each) =>
        each.sends ? link("subscriptions", { search: `config:${each.title}` }, count(each.backlog)) : "0",
    ],
    ["Sent", "number", (each) => tally(each.sent, each.unsent, "unsent"), SINCE_START],
    ["Received", "number", (each) => tally(each.received, each.refused, "refused"), SINCE_START],
    ["", "actions", (each) => removal(context, "bridge", each, () => fate(each.title))],
  ]);
  return {
    content: [
      heading(
        "Bridges",
        "Connections to MQTT and JMS brokers.",
        link("new-bridge", {}, "Add a bridge", "button primary"),
      ),
      table.element,
    ],
    async refresh() {
      table.show(await listBridges(), "There are no bridges.");
    },
  };
}

/** The fields of one protocol. @param {string} protocol @param {Child[]} fields */
const only = (protocol, ...fields) =>
  element("fieldset", { class: "stack", "data-protocol": protocol }, fields);

/** @type {ViewMaker} */
export function newBridge() {
  const texts = {
    title: "Add a bridge",
    summary:
      "It sends topics to another make of broker, receives from it, or both. The bridge outlasts restarts.",
    action: "Add the bridge",
    list: "bridges",
  };
  const fields = [
    choice("Protocol", "protocol", PROTOCOLS),
    addressFields("home", "mqtt://127.0.0.1:1883"),
    loginFields("optional"),
    only("amqp", field("JMS destination", "address", { example: "topic://quotes", required: "" })),
    row(
      field("Send", "send", { hint: "topics that go there", example: EXAMPLE.topics }),
      field("Where", "where", { hint: "optional", example: EXAMPLE.where }),
    ),
    only("mqtt", field("Receive", "receive", { hint: "MQTT topic filters", example: "sensors/#" })),
    only("amqp", checkbox("Receive the destination's messages", "receive")),
    field("Into", "into", { hint: "the topic for what is received" }),
    moreFields(
      only(
        "mqtt",
        row(
          choice("Version", "version", { "": "5", "3.1.1": "3.1.1" }),
          choice("Format", "format", { json: "JSON", xml: "XML" }),
          field("Prefix", "prefix", { example: "wsnd" }),
        ),
        field("Cameras", "cameras", { hint: "whose events are sent; * for all" }),
        checkbox("Announce those cameras to Home Assistant", "home_assistant"),
        checkbox("Have the MQTT broker keep each topic's last message", "retain"),
      ),
      only(
        "amqp",
        row(
          field("JMS selector", "jms_selector"),
          field("Accept", "accept", { hint: "topics that a publisher may name" }),
        ),
      ),
      row(
        field("Client id", "client_id"),
        field("Policy", "policy", { example: "MaxEventsPerConsumer=10000" }),
      ),
      tlsFields(),
    ),
  ];
  const view = addView(texts, fields, async (values) => {
    await call("POST", "bridges", values);
    return ["bridges", `Added the bridge ${values.name}.`];
  });
  const protocol = view.form.control("protocol");
  function showFields() {
    for (const set of view.form.element.querySelectorAll("fieldset"))
      set.hidden = set.disabled = set.dataset.protocol !== protocol.value;
    view.form.control("url").placeholder =
      `e.g. ${protocol.value}://127.0.0.1:${protocol.value === "mqtt" ? 1883 : 5672}`;
  }
  protocol.addEventListener("change", showFields);
  showFields();
  return view;
}
