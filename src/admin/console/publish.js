/** The form that publishes a message, and its fields, which explaining shares. */

import { call } from "./api.js";
import { element } from "./dom.js";
import { card, field, form, heading, notice, submitButton } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { ViewMaker } from "./main.js" */

/** @param {string} topic @param {Child[]} further */
export const messageFields = (topic, ...further) => [
  element(
    "div",
    { class: "row" },
    field("Topic", "topic", { value: topic, placeholder: "m:Quotes/ACME" }),
    further,
  ),
  field("Payload", "payload", {
    hint: "one XML element",
    rows: 5,
    required: "",
    placeholder: "<price>126</price>",
  }),
];

/** The API's arguments. A field with a capital is a quality of service. @param {Record<string, string>} values */
export function messageArguments(values) {
  const given = Object.entries(values).filter(([, value]) => value.trim());
  /** @param {boolean} quality */
  const those = (quality) => Object.fromEntries(given.filter(([name]) => /^[A-Z]/.test(name) === quality));
  return { ...those(false), qos: those(true) };
}

/** @type {ViewMaker} */
export function publish(context) {
  /** @param {Record<string, string>} values */
  async function send(values) {
    const { id } = await call("POST", "messages", messageArguments(values));
    return notice("good", `Published as ${id}.`);
  }
  const qualities = [
    field("Priority", "Priority", {
      hint: "optional",
      type: "number",
      min: -32767,
      max: 32767,
      placeholder: "0",
    }),
    field("Timeout", "Timeout", { hint: "optional", placeholder: "PT30S" }),
  ];
  const fields = messageFields(context.query.get("topic") ?? "", ...qualities);
  return {
    content: [
      heading("Publish", "A real message: every subscription that matches it gets it."),
      element(
        "div",
        { class: "narrow" },
        card("", form(send, fields, element("div", {}, submitButton("Publish")))),
      ),
    ],
  };
}
