/** The live tail: messages as they are published. */

import { ApiError, call } from "./api.js";
import { element, update } from "./dom.js";
import { counted, sentence, time } from "./format.js";
import { Table } from "./table.js";
import {
  button,
  card,
  code,
  dialog,
  field,
  form,
  heading,
  messageDetails,
  muted,
  preview,
  submitButton,
} from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { ViewMaker } from "./main.js" */

const MOST_SHOWN = 100;
const PULL_PAUSE = 250;
const RETRY_PAUSE = 2000;

/** @param {number} delay */
const pause = (delay) => new Promise((resolve) => setTimeout(resolve, delay));

/**
 * Pulls until `signal` says to stop. A tail that has ended, as after a restart of the broker, is made anew.
 * @param {Json} filter
 * @param {string} first The id of a tail with that filter.
 * @param {AbortSignal} signal
 * @param {(messages: Json[], problem?: string) => void} show
 */
async function follow(filter, first, signal, show) {
  let id = first;
  while (!signal.aborted) {
    try {
      id ||= (await call("POST", "tails", filter)).id;
      show([]);
      const { messages } = await call("POST", `tails/${id}/pull`, { wait: 25, limit: 1000 }, signal);
      if (!signal.aborted) show(messages);
      await pause(PULL_PAUSE);
    } catch (error) {
      if (signal.aborted) break;
      if (error instanceof ApiError && error.status === 404) id = "";
      show([], sentence(error));
      await pause(RETRY_PAUSE);
    }
  }
  // If this fails, the tail ends by itself.
  if (id) await call("DELETE", `tails/${id}`).catch(() => {});
}

/** @type {ViewMaker} */
export function tail(context) {
  const state = element("span", { class: "muted", id: "tail-state" }, "Stopped");
  const table = new Table("number", [
    ["Time", "short", (message) => time(message.published)],
    ["Topic", "wide", (message) => (message.topic ? code(message.topic) : muted("none"))],
    ["Payload", "wide", preview],
    ["", "actions", (message) => button("Show", () => dialog("Message", messageDetails(message)))],
  ]);
  /** @type {Json[]} */
  let shown = [];
  let received = 0;
  let running = new AbortController();

  /** @param {Json[]} messages @param {string} [problem] */
  function show(messages, problem) {
    const numbered = messages.map((message) => ({ ...message, number: ++received }));
    shown = [...numbered.reverse(), ...shown].slice(0, MOST_SHOWN);
    table.show(shown, "Waiting for a message.");
    update(state, problem ? `Trying again: ${problem}` : `Listening; ${counted(received, "message")} so far`);
  }

  function stop() {
    running.abort();
    update(state, "Stopped");
    table.show(shown, "Start the tail to see messages as they are published.");
  }

  /** @param {Record<string, string>} filter */
  async function start(filter) {
    stop();
    const { id } = await call("POST", "tails", filter);
    running = new AbortController();
    follow(filter, id, AbortSignal.any([running.signal, context.signal]), show);
    return null;
  }

  const controls = element(
    "div",
    { class: "row" },
    field("Topics", "topics", {
      hint: "empty for all",
      placeholder: "m:Quotes//.",
      value: context.query.get("topics"),
    }),
    field("Where", "where", { hint: "optional", placeholder: "$.price > 80" }),
    submitButton("Start"),
    button("Stop", stop),
  );
  const filter = form(start, controls);
  stop();
  if (context.query.has("topics")) setTimeout(() => filter.requestSubmit());
  return {
    content: [
      heading(
        "Live tail",
        `The newest ${MOST_SHOWN} messages. A tail that falls behind skips some, and holds nobody up.`,
      ),
      card("", filter, state),
      table.element,
    ],
  };
}
