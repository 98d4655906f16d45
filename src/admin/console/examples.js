/** The examples of all views. They work together: the message passes the filter. */

import { call } from "./api.js";

export const EXAMPLE = {
  topic: "Quotes/ACME",
  topics: "Quotes//.",
  payload: "<Quote><symbol>ACME</symbol><price>126</price></Quote>",
  where: "$.price > 80",
};

let learnt = false;

/** Uses the topics of the manual, if the broker has them. */
export async function learnExamples() {
  if (learnt) return;
  const { namespaces } = await call("GET", "namespaces");
  if (namespaces.m === "urn:example:market")
    Object.assign(EXAMPLE, { topic: "m:Quotes/ACME", topics: "m:Quotes//." });
  learnt = true;
}
