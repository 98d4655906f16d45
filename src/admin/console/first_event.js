/** What the overview of an empty broker starts with. */

import { element, update } from "./dom.js";
import { EXAMPLE } from "./examples.js";
import { card, line, link, muted, notice, slot } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** Following it makes a subscription, which must not take it away. */
let wasShown = false;

/** @param {string} text @param {Child} action @param {string} command */
const step = (text, action, command) =>
  element("li", {}, element("p", {}, text), element("pre", {}, command), line(action));

export class FirstEvent {
  #outcome = slot();

  constructor() {
    const { topic, topics, payload, where } = EXAMPLE;
    const url = new URL("..", location.origin + location.pathname).href.slice(0, -1);
    const wsnctl = url === "http://127.0.0.1:8420" ? "wsnctl" : `wsnctl --url ${url}`;
    this.element = card(
      "Send a first event",
      element("p", { class: "muted" }, "Do it here, or in two terminals."),
      element(
        "ol",
        { class: "steps" },
        step(
          "Listen for quotes above 80.",
          link("tail", { topics, where, example: "yes" }, "Listen in Live tail", "button primary"),
          `${wsnctl} listen '${topics}' --where '${where}'`,
        ),
        step(
          "Publish one at 126.",
          muted("Live tail has a button for this."),
          `${wsnctl} publish ${topic} '${payload}'`,
        ),
      ),
      this.#outcome,
    );
    this.element.id = "first-event";
    this.element.hidden = true;
  }

  /** @param {Json} metrics */
  show(metrics) {
    const hasPublished = metrics.wsnd_messages_published_total > 0;
    wasShown ||= !hasPublished && !metrics.wsnd_subscriptions;
    if (wasShown && !hasPublished) this.element.hidden = false;
    update(
      this.#outcome,
      hasPublished &&
        notice(
          "good",
          "An event has been published. Next, ",
          link("new-subscription", {}, "subscribe a consumer"),
          ".",
        ),
    );
  }
}
