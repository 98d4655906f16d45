/** Showing a message. Only the start of a long payload is laid out, since megabytes would freeze the page. */

import { button } from "./button.js";
import { showDialog } from "./dialog.js";
import { element } from "./dom.js";
import { checkbox } from "./form.js";
import { bytes, time } from "./format.js";
import { code, facts, muted, small } from "./widgets.js";

/** @import { Json } from "./api.js" */

const MOST_SHOWN = 8000;
const FEW_DECLARATIONS = 3;
const PREVIEW_SIZE = 300;
const DOWNLOAD_TIME = 60_000;
const START_TAG = /^<[^\s/>]+(?:\s+[^\s=/>]+\s*=\s*(?:"[^"]*"|'[^']*'))*/;
const ATTRIBUTE = /(\s+[^\s=]+\s*=\s*(?:"[^"]*"|'[^']*'))/;

/** The argument that asks the API for no more of a payload than is shown. */
export const SHOWN_PART = { max_payload: MOST_SHOWN };

/** @param {string} text @param {number} size */
const start = (text, size) => text.slice(0, size).replace(/[\ud800-\udbff]$/, "");

/** The payload's start in pieces, of which some are its root's namespace declarations. @param {string} xml */
function pieces(xml) {
  const shown = start(xml, MOST_SHOWN);
  const tag = START_TAG.exec(shown)?.[0] ?? "";
  return [
    ...tag.split(ATTRIBUTE).map((text) => ({ text, declares: /^\s+xmlns[\s:=]/.test(text) })),
    { text: shown.slice(tag.length), declares: false },
  ];
}

/** @param {Json} message */
function download({ id, payload }) {
  const href = URL.createObjectURL(new Blob([payload], { type: "application/octet-stream" }));
  element("a", { href, download: `${id}.xml` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_TIME);
}

/**
 * @param {Json} message
 * @param {() => Promise<Json>} [fetchWhole] For a message that the API has cut.
 */
export function messageDetails(message, fetchWhole) {
  const isCut = message.truncated || message.payload.length > MOST_SHOWN;
  const isLost = message.truncated && !fetchWhole;
  // A payload declares all that its envelope did, which would bury its content.
  const declared = pieces(message.payload).filter(({ declares }) => declares).length;
  async function save() {
    const whole = message.truncated && fetchWhole ? await fetchWhole() : message;
    if (whole.id !== message.id) throw new Error("Another message has taken its place.");
    download(whole);
  }
  return [
    element(
      "dl",
      {},
      facts([
        ["Topic", message.topic ? code(message.topic) : "none"],
        ["Published", time(message.published)],
        ["Id", code(message.id)],
        ["Producer", message.producer && code(message.producer)],
        ["Camera", message.camera],
        ["Priority", message.priority !== 0 && String(message.priority)],
        ["Expires", time(message.expires)],
      ]),
    ),
    element(
      "pre",
      { tabindex: 0, role: "region", "aria-label": "Payload" },
      pieces(message.payload).map(({ text, declares }) => (declares ? muted(text) : text)),
    ),
    element(
      "div",
      { class: "row middle", "data-message": message.id },
      small(bytes(message.size), isCut && ", of which only the start is shown."),
      declared > FEW_DECLARATIONS && checkbox(`Show its ${declared} namespaces`, "namespaces"),
      button(isLost ? "Download the start" : "Download", save, { class: "plain" }),
    ),
  ];
}

/** A payload's start, without the namespace declarations that would fill the line. @param {Json} message */
export function preview(message) {
  const kept = pieces(message.payload).filter(({ declares }) => !declares);
  return element("code", { class: "clamp" }, start(kept.map(({ text }) => text).join(""), PREVIEW_SIZE));
}

/** @type {import("./table.js").Column[]} */
export const MESSAGE_COLUMNS = [
  ["Time", "short", (message) => time(message.published)],
  ["Topic", "wide", (message) => (message.topic ? code(message.topic) : muted("none"))],
  ["Payload", "wide", preview],
  ["", "actions", (message) => button("Show", () => showDialog("Message", messageDetails(message)))],
];
