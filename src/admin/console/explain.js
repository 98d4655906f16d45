/** Asks what would become of a message at one subscription. The answer shown is kept up to date. */

import { call } from "./api.js";
import { Form, field, submitRow } from "./form.js";
import { sentence } from "./format.js";
import { messageArguments, messageFields } from "./publish.js";
import { Table } from "./table.js";
import { badge, notice, small } from "./widgets.js";

/** @import { Json } from "./api.js" */

export class Explanation {
  /** @type {Json} */
  #subscription = {};
  /** @type {Record<string, string> | undefined} */
  #asked;
  #form = new Form(
    async (values) => {
      this.#asked = undefined;
      const answer = await this.#explain(values);
      this.#asked = values;
      return answer;
    },
    [
      messageFields(
        new URLSearchParams(),
        field("Producer", "producer", { hint: "optional" }),
        field("Camera", "camera", { hint: "optional" }),
      ),
      submitRow("Explain", small("Nothing is published.")),
    ],
  );
  element = this.#form.element;

  /** @param {Json} subscription As it now is. */
  async refresh(subscription) {
    const asked = this.#asked;
    this.#subscription = subscription;
    if (!asked) return;
    const answer = await this.#explain(asked).catch((error) => notice("bad", sentence(error)));
    if (asked === this.#asked) this.#form.show(answer);
  }

  /** @param {Record<string, string>} values */
  async #explain(values) {
    const { id, filter } = this.#subscription;
    // A prefix means here what the page says that it means.
    const namespaces = Object.assign(
      {},
      ...filter.map((/** @type {Json} */ part) => part.namespaces).reverse(),
    );
    delete namespaces[""];
    const report = await call("POST", `subscriptions/${id}/explain`, {
      ...messageArguments(values),
      namespaces,
    });
    const checks = new Table("check", [
      ["Check", "short", (check) => check.check],
      ["Result", "short", (check) => badge(check.passed ? "passed" : "stops")],
      ["Why", "wide", (check) => check.detail],
    ]);
    checks.show(report.checks, "");
    const cause = report.checks.find((/** @type {Json} */ check) => !check.passed);
    const verdict = cause
      ? notice("bad", `Stopped by ${cause.check}: ${cause.detail}`)
      : notice("good", "This message would be delivered.");
    return [verdict, checks.element];
  }
}
