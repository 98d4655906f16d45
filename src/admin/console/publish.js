/** The form that publishes a message, and its fields, which explaining shares. */

import { ApiError, call, hasStatus } from "./api.js";
import { button } from "./button.js";
import { confirmed } from "./dialog.js";
import { element } from "./dom.js";
import { EXAMPLE } from "./examples.js";
import { Form, field, given, row, submitRow } from "./form.js";
import { card, code, heading, link, notice } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { ViewMaker } from "./screen.js" */

const UNANSWERED =
  "No answer came, so it may have been published. Press Publish again: it is published only once.";

/** @param {URLSearchParams} query Which has their first values. @param {Child[]} further */
export const messageFields = (query, ...further) => [
  row(field("Topic", "topic", { value: query.get("topic"), example: EXAMPLE.topic }), further),
  field("Payload", "payload", {
    hint: "one XML element",
    rows: 5,
    required: "",
    value: query.get("payload"),
    example: EXAMPLE.payload,
  }),
];

/** The API's arguments. A field with a capital is a quality of service. @param {Record<string, string>} values */
export function messageArguments(values) {
  /** @param {boolean} quality */
  const those = (quality) =>
    Object.fromEntries(Object.entries(given(values)).filter(([name]) => /^[A-Z]/.test(name) === quality));
  return { ...those(false), qos: those(true) };
}

/** @type {ViewMaker} */
export function publish(context) {
  /** @param {Record<string, string>} values @param {string} key */
  async function send(values, key) {
    const { topic } = values;
    const consequence = "Topic is empty. Only subscriptions that take every topic would get the message.";
    if (!topic && !(await confirmed("Publish on no topic?", consequence, "Publish"))) return false;
    const { id } = await call("POST", "messages", {
      ...messageArguments(values),
      idempotency_key: key,
    }).catch((error) => Promise.reject(hasStatus(error, 0) ? new ApiError(0, UNANSWERED) : error));
    return notice(
      "good",
      "Published on ",
      topic ? link("topics", { topic }, code(topic)) : "no topic",
      ", as ",
      code(id),
      ".",
    );
  }
  function fillIn() {
    form.control("topic").value = EXAMPLE.topic;
    form.control("payload").value = EXAMPLE.payload;
    form.element.dispatchEvent(new Event("input"));
  }
  const fields = messageFields(
    context.query,
    field("Priority", "Priority", { hint: "optional", type: "number", min: -32767, max: 32767 }),
    field("Timeout", "Timeout", { hint: "optional", example: "PT30S" }),
  );
  const form = new Form(send, [
    fields,
    submitRow("Publish", button("Fill in the example", fillIn, { class: "plain" })),
  ]);
  return {
    content: [
      heading("Publish", "A real message: every subscription that matches it gets it."),
      element("div", { class: "narrow" }, card("", form.element)),
    ],
  };
}
