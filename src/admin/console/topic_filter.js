/** The fields of a filter, and the warning for one that is sound but can hardly be what was meant. */

import { call } from "./api.js";
import { EXAMPLE } from "./examples.js";
import { field } from "./form.js";
import { capitalized } from "./format.js";
import { notice } from "./widgets.js";

/** @import { Json } from "./api.js" */

/** @param {URLSearchParams} query Which has their first values. @param {Json} [topics] That field's attributes. */
export const filterFields = (query, topics = { hint: "empty for all" }) => [
  field("Topics", "topics", { example: EXAMPLE.topics, value: query.get("topics"), ...topics }),
  field("Where", "where", { hint: "optional", example: EXAMPLE.where, value: query.get("where") }),
];

/** Null if some topic matches, or all do. @param {string | undefined} topics */
export async function topicWarning(topics) {
  if (!topics) return null;
  const answer = await call("GET", "topics/count", { topics });
  if (answer.count) return null;
  const slip =
    answer.notice && (answer.notice.startsWith(topics) ? answer.notice : `${capitalized(answer.notice)}.`);
  return notice("warn", "No topic matches yet. ", slip);
}
