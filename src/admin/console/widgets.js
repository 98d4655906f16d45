/** The pieces that views are made of. */

import { byId, element, update } from "./dom.js";
import { bytes, sentence, time } from "./format.js";

/** @import { Json } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @type {Record<string, string>} */
const TONES = {
  active: "good",
  healthy: "good",
  passed: "good",
  up: "good",
  connecting: "warn",
  degraded: "warn",
  paused: "warn",
  down: "bad",
  failing: "bad",
  "not healthy": "bad",
  "no answer": "bad",
  stops: "bad",
  suspended: "bad",
};
const DECLARATIONS = /(\sxmlns(:[^\s=]+)?="[^"]*")+/;
const HEAD_SIZE = 8192;
const PREVIEW_SIZE = 300;
const TOAST_TIME = 6000;
let toastTimer = 0;

/** @param {string} word */
export const badge = (word) => element("span", { class: `badge ${TONES[word] ?? ""}` }, word);

/** @param {string | null | undefined} text */
export const code = (text) => element("code", {}, text);

/** @param {(Child | Child[])[]} children */
export const muted = (...children) => element("span", { class: "muted" }, ...children);

/** @param {string} tone @param {string} text */
export const notice = (tone, text) => element("p", { class: `notice ${tone}` }, text);

/** @param {string} title @param {string} summary */
export const heading = (title, summary) =>
  element("header", {}, element("h1", {}, title), element("p", {}, summary));

/** @param {string} title @param {(Child | Child[])[]} children */
export const card = (title, ...children) =>
  element("section", { class: "card padded" }, title && element("h2", {}, title), ...children);

/** @param {string} label @param {string} value @param {string} [tone] */
export const tile = (label, value, tone = "") =>
  element("div", { class: `card tile ${tone}` }, element("small", {}, label), element("strong", {}, value));

/** The children of a <dl>; a fact without a value is left out. @param {[string, Child | Child[]][]} pairs */
export const facts = (pairs) =>
  pairs.flatMap(([name, value]) => (value ? [element("dt", {}, name), element("dd", {}, value)] : []));

/** A last error, on a line of its own. @param {Json} status With last_error and last_error_time. */
export const lastError = ({ last_error, last_error_time }, current = true) =>
  last_error &&
  element(
    "div",
    { class: "clamp", title: last_error },
    element("small", { class: current && "toned bad" }, `${time(last_error_time)} ${last_error}`),
  );

/** @param {string} text @param {string} [tone] */
export function toast(text, tone = "") {
  const box = byId("toast");
  box.className = tone;
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => box.replaceChildren(), TOAST_TIME);
}

/**
 * A button whose action may call the API. A failure, or the sentence that the action returns, is announced.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Json} [attributes]
 */
export function button(label, action, attributes = {}) {
  const onclick = async () => {
    try {
      const outcome = await action();
      if (typeof outcome === "string") toast(outcome);
    } catch (error) {
      toast(sentence(error), "bad");
    }
  };
  return element("button", { type: "button", onclick, ...attributes }, label);
}

/**
 * Resolves when it closes: with true if by the button called `action`.
 * @param {string} title
 * @param {Child[]} content
 * @param {string} [action]
 * @returns {Promise<boolean>}
 */
export function dialog(title, content, action) {
  const box = element("dialog", { class: action && "question", "aria-label": title });
  const buttons = [
    button(action ? "Cancel" : "Close", () => box.close(), { autofocus: "" }),
    action && button(action, () => box.close("yes"), { class: "danger" }),
  ];
  box.append(
    element(
      "div",
      { class: "stack" },
      element("h2", {}, title),
      content,
      element("div", { class: "row end" }, buttons),
    ),
  );
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) =>
    box.addEventListener("close", () => {
      box.remove();
      resolve(box.returnValue === "yes");
    }),
  );
}

/** @param {string} question @param {string} consequence @param {string} action */
export const confirmed = (question, consequence, action) =>
  dialog(question, [element("p", {}, consequence)], action);

/** @param {string} label @param {string} name @param {Json} [attributes] With `rows`, a text area. */
export function field(label, name, { hint, ...attributes } = {}) {
  const control = element(attributes.rows ? "textarea" : "input", {
    name,
    class: "mono",
    spellcheck: "false",
    autocomplete: "off",
    ...attributes,
  });
  return element("label", {}, element("span", {}, label, hint && element("small", {}, ` ${hint}`)), control);
}

/**
 * A form that shows what `submit` returns, or why it failed, below its content.
 * @param {(values: Record<string, string>) => Promise<Child | Child[]>} submit
 * @param {(Child | Child[])[]} children
 */
export function form(submit, ...children) {
  const outcome = element("div", { class: "stack outcome", "aria-live": "polite", hidden: "" });
  const made = element("form", { class: "stack" }, ...children, outcome);
  let busy = false;
  made.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    const values = Object.fromEntries([...new FormData(made)].map(([name, value]) => [name, String(value)]));
    update(outcome, await submit(values).catch((error) => notice("bad", sentence(error))));
    outcome.hidden = !outcome.hasChildNodes();
    outcome.scrollIntoView({ block: "nearest" });
    busy = false;
  });
  return made;
}

/** @param {string} label */
export const submitButton = (label) => element("button", { class: "primary" }, label);

/** The text of a payload, with its first run of namespace declarations dimmed. @param {string} xml */
function dimDeclarations(xml) {
  const run = DECLARATIONS.exec(xml.slice(0, HEAD_SIZE));
  return run ? [xml.slice(0, run.index), muted(run[0]), xml.slice(run.index + run[0].length)] : xml;
}

/** @param {Json} message */
export const messageDetails = (message) => [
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
      ["Size", bytes(message.size) + (message.truncated ? ", of which this is the start" : "")],
    ]),
  ),
  element("pre", { tabindex: 0 }, dimDeclarations(message.payload)),
];

/** A payload's start, without the namespace declarations that would fill the line. @param {Json} message */
export const preview = (message) =>
  element(
    "code",
    { class: "clamp" },
    message.payload.slice(0, HEAD_SIZE).replace(DECLARATIONS, "").slice(0, PREVIEW_SIZE),
  );
