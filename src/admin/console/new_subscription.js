/** The form that makes a subscription. */

import { addView } from "./add_form.js";
import { call, hasStatus } from "./api.js";
import { choice, field, moreFields, row } from "./form.js";
import { readTime, shortId } from "./format.js";
import { filterFields } from "./topic_filter.js";

const TEXTS = {
  title: "New subscription",
  summary: "The broker posts each matching message to the consumer, and tries again until it is taken.",
  action: "Subscribe",
  list: "subscriptions",
};

/** @type {import("./screen.js").ViewMaker} */
export function newSubscription({ query }) {
  const fields = [
    row(
      field("Consumer", "consumer", {
        hint: "a URL, or a pull point's address",
        example: "http://127.0.0.1:9000/",
        value: query.get("consumer"),
        required: "",
      }),
      choice("Format", "format", {
        soap: "SOAP Notify",
        json: "JSON (a CloudEvent)",
        xml: "The XML payload alone",
      }),
    ),
    row(filterFields(query)),
    moreFields(
      row(
        field("Lease", "lease", { hint: "a duration, or never", example: "24h" }),
        field("Start from", "since", { hint: "in the history", example: "1h" }),
      ),
      field("XPath selector", "selector", { example: "symbol = 'ACME'" }),
      field("Policy", "policy", { example: "OrderPolicy=PriorityOrder MaxAttempts=5" }),
    ),
  ];
  return addView(TEXTS, fields, async (values, id) => {
    // The id is taken only if an earlier try went through.
    await call("POST", "subscriptions", { ...values, since: readTime(values.since ?? ""), id }).catch(
      (error) => {
        if (!hasStatus(error, 409)) throw error;
      },
    );
    return [`subscriptions/${id}`, `Made subscription ${shortId(id)}.`];
  });
}
