/** The live tail: messages as they are published. */

import { call, hasStatus, lookUp } from "./api.js";
import { button } from "./button.js";
import { element, update } from "./dom.js";
import { EXAMPLE } from "./examples.js";
import { Form, given, row } from "./form.js";
import { counted, sentence, sum, time } from "./format.js";
import { MESSAGE_COLUMNS } from "./message.js";
import { monitor } from "./monitor.js";
import { Table } from "./table.js";
import { filterFields, topicWarning } from "./topic_filter.js";
import { card, heading, notice, slot } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { ViewMaker } from "./screen.js" */

const MOST_SHOWN = 100;
const PULL_PAUSE = 250;
const PULL_SECONDS = 25;
const RETRY_PAUSE = 2000;

/** @param {number} delay */
const pause = (delay) => new Promise((resolve) => setTimeout(resolve, delay));

/** The messages of one filter. A tail that the broker has lost is made anew, and the gap is noted. */
class Feed {
  /** @type {Json[]} The newest first. */
  messages = [];
  received = 0;
  skipped = 0;
  problem = "";
  gap = "";
  #stopping = new AbortController();
  #pulling = new AbortController();
  /** @type {Json | undefined} */
  #tail;
  #brokerStarted = "";

  /** @param {Json} filter @param {() => void} changed */
  constructor(filter, changed) {
    this.filter = filter;
    this.changed = changed;
  }

  get isStopped() {
    return this.#stopping.signal.aborted;
  }

  async start() {
    await this.#open();
    this.#follow();
  }

  stop() {
    this.#stopping.abort();
    this.#close();
  }

  /** Deleting a topic ends the subscription, which a pull does not notice. */
  async check() {
    const tail = this.#tail;
    const subscription = tail && (await lookUp(`subscriptions/${tail.subscription}`));
    if (!tail || tail !== this.#tail) return;
    if (subscription) this.skipped = sum(subscription.delivery.dropped);
    else await this.#lose();
  }

  async #open() {
    const [tail, status] = [await call("POST", "tails", this.filter), monitor.status];
    this.#tail = tail;
    this.#pulling = new AbortController();
    this.#brokerStarted = status?.started;
    if (this.isStopped) this.#close();
  }

  #close() {
    // If this fails, the tail ends by itself.
    if (this.#tail) call("DELETE", `tails/${this.#tail.id}`).catch(() => {});
    this.#tail = undefined;
    this.#pulling.abort();
  }

  async #lose() {
    const before = this.#brokerStarted;
    this.#close();
    this.gap = "The tail ended, so messages may be missing.";
    const { started, time: now } = await call("GET", "status");
    this.gap =
      started === before
        ? `The tail ended at ${time(now)}, as it does when its topic is deleted. Messages from around then may be missing.`
        : `The broker restarted at ${time(started)}. Messages from around then may be missing.`;
  }

  async #pull() {
    if (!this.#tail) await this.#open();
    this.problem = "";
    this.changed();
    if (!this.#tail) return;
    const { signal } = this.#pulling;
    try {
      const patience = AbortSignal.any([signal, AbortSignal.timeout(1000 * (PULL_SECONDS + 10))]);
      const { messages } = await call(
        "POST",
        `tails/${this.#tail.id}/pull`,
        { wait: PULL_SECONDS, limit: 1000 },
        patience,
      );
      const numbered = messages.map((/** @type {Json} */ message) => ({
        ...message,
        number: ++this.received,
      }));
      this.messages = [...numbered.reverse(), ...this.messages].slice(0, MOST_SHOWN);
    } catch (error) {
      if (signal.aborted) return;
      if (hasStatus(error, 0)) this.gap = "The connection was cut, so messages may be missing.";
      if (!hasStatus(error, 404)) throw error;
      await this.#lose();
    }
  }

  async #follow() {
    while (!this.isStopped) {
      await this.#pull().catch(
        (error) => (this.problem = hasStatus(error, 0) ? "no answer" : sentence(error)),
      );
      this.changed();
      await pause(this.problem ? RETRY_PAUSE : PULL_PAUSE);
    }
  }
}

/** @param {Feed | undefined} feed */
function stateOf(feed) {
  if (!feed || feed.isStopped) return "Stopped";
  if (feed.problem || monitor.failure) return `Trying again: ${feed.problem || "no answer"}`;
  return `Listening; ${counted(feed.received, "message")} so far${feed.skipped ? `, and ${feed.skipped} skipped` : ""}`;
}

async function publishExample() {
  await call("POST", "messages", { topic: EXAMPLE.topic, payload: EXAMPLE.payload });
  return `Published on ${EXAMPLE.topic}.`;
}

/** @type {ViewMaker} */
export function tail(context) {
  const { query } = context;
  const state = element("span", { class: "muted", id: "tail-state" });
  const [warning, gap] = [slot(), slot()];
  const table = new Table("number", MESSAGE_COLUMNS);
  /** @type {Feed | undefined} */
  let feed;

  function show() {
    const offer = query.has("example") && button("Publish the example", publishExample, { class: "primary" });
    update(state, stateOf(feed));
    update(gap, feed?.gap && notice("warn", feed.gap));
    table.show(
      feed?.messages ?? [],
      feed && !feed.isStopped
        ? ["Waiting for a message. ", offer]
        : "Start the tail to see messages as they are published.",
    );
  }

  function stop() {
    feed?.stop();
    context.remember({ stopped: "yes" });
    update(warning);
    show();
  }

  /** @param {Record<string, string>} values */
  async function start(values) {
    const fresh = new Feed(given(values), show);
    feed?.stop();
    feed = undefined;
    update(warning);
    show();
    filter.forgetDraft();
    context.remember({ ...values, all: values.topics ? "" : "yes", stopped: "" });
    await fresh.start();
    feed = fresh;
    if (context.signal.aborted) fresh.stop();
    show();
    context.refresh();
    return null;
  }

  const buttons = [element("button", { class: "primary" }, "Start"), button("Stop", stop)];
  const filter = new Form(start, [row(filterFields(query), row(buttons))]);
  context.signal.addEventListener("abort", () => feed?.stop());
  show();
  if (["topics", "where", "all"].some((name) => query.has(name)) && !query.has("stopped"))
    setTimeout(() => filter.element.requestSubmit());
  return {
    content: [
      heading(
        "Live tail",
        `The newest ${MOST_SHOWN} messages. A tail that falls behind skips some, and holds nobody up.`,
      ),
      card("", filter.element, state, warning, gap),
      table.element,
    ],
    async refresh() {
      const checked = feed;
      show();
      if (!checked || checked.isStopped || monitor.failure) return;
      const [content] = await Promise.all([topicWarning(checked.filter.topics), checked.check()]);
      if (checked === feed && !checked.isStopped) update(warning, content);
      show();
    },
  };
}
