/** Forms and their fields. What is typed outlasts a visit to another view, in memory, and never a password. */

import { hasStatus } from "./api.js";
import { clearToast } from "./button.js";
import { element, update } from "./dom.js";
import { sentence } from "./format.js";
import { notice } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {Record<string, string>} Values Trimmed, but for a password. A ticked box is "yes". */

/** @type {Map<string, Record<string, string>>} By the view's address, and then by draftKey(). */
const drafts = new Map();
/** @type {Map<string, string>} The key of each submission that has not succeeded, by its address and values. */
const unconfirmed = new Map();

export function forgetDrafts() {
  drafts.clear();
  unconfirmed.clear();
}

/** A box and a field may share a name, where only one of them applies. @param {HTMLInputElement} control */
const draftKey = ({ type, name }) => `${type} ${name}`;

const randomKey = () =>
  [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {string} label @param {string | undefined} hint @param {HTMLElement} control */
const labelled = (label, hint, control) =>
  element("label", {}, element("span", {}, label, hint && element("small", {}, ` ${hint}`)), control);

/**
 * @param {string} label
 * @param {string} name
 * @param {Json} [attributes] With `rows`, a text area. An `example` is marked as one, so it passes for no value.
 */
export function field(label, name, { hint, example, ...attributes } = {}) {
  const { rows, value } = attributes;
  const plain = { class: "mono", spellcheck: "false", autocomplete: "off", autocapitalize: "off" };
  const placeholder = example && `e.g. ${example}`;
  const control = element(
    rows ? "textarea" : "input",
    { name, placeholder, ...plain, ...attributes },
    rows && value,
  );
  return labelled(label, hint, control);
}

/** @param {Record<string, string>} choices Their texts by their values. @param {string | null} [chosen] */
export const options = (choices, chosen) =>
  Object.entries(choices).map(([value, text]) =>
    element("option", { value, selected: value === chosen }, text),
  );

/** @param {string} label @param {string} name @param {Record<string, string>} choices The first is the default. */
export const choice = (label, name, choices) =>
  labelled(label, undefined, element("select", { name }, options(choices)));

/** @param {string} label @param {string} name */
export const checkbox = (label, name) =>
  element("label", { class: "check" }, element("input", { type: "checkbox", name, value: "yes" }), label);

/** @param {(Child | Child[])[]} children */
export const row = (...children) => element("div", { class: "row" }, ...children);

/** @param {string} label @param {Child[]} further */
export const submitRow = (label, ...further) =>
  element("div", { class: "row middle" }, element("button", { class: "primary" }, label), further);

/** Fields that few need. @param {(Child | Child[])[]} children */
export const moreFields = (...children) =>
  element(
    "details",
    {},
    element("summary", {}, "More options"),
    element("div", { class: "stack" }, ...children),
  );

/** @param {Values} values */
export const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value));

/** Shows what `submit` returns, or why it failed, below its content. */
export class Form {
  #outcome = element("div", { class: "stack outcome", "aria-live": "polite", hidden: "" });
  #busy = false;

  /**
   * @param {(values: Values, key: string) => Promise<Child | Child[]>} submit The key is 32 random hexadecimal
   *   digits, and stays the same for these values until they succeed. It returns false if it has done nothing.
   * @param {(Child | Child[])[]} children
   * @param {{keepsDraft?: boolean}} [options]
   */
  constructor(submit, children, { keepsDraft = true } = {}) {
    this.submit = submit;
    this.element = element("form", { class: "stack" }, ...children, this.#outcome);
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#send();
    });
    if (!keepsDraft) return;
    this.#restore(drafts.get(location.hash));
    this.element.addEventListener("input", () => drafts.set(location.hash, this.#draft));
  }

  /** @param {string} name */
  control(name) {
    return /** @type {HTMLInputElement} */ (this.element.elements.namedItem(name));
  }

  /** @returns {Values} */
  get values() {
    const entries = [...new FormData(this.element)].map(([name, value]) => [name, String(value)]);
    return Object.fromEntries(
      entries.map(([name, value]) => [name, name === "password" ? value : value.trim()]),
    );
  }

  forgetDraft() {
    drafts.delete(location.hash);
  }

  /** @param {Child | Child[]} outcome */
  show(outcome) {
    update(this.#outcome, outcome);
    this.#outcome.hidden = !this.#outcome.hasChildNodes();
  }

  get #drafted() {
    const controls = /** @type {NodeListOf<HTMLInputElement>} */ (this.element.querySelectorAll("[name]"));
    return [...controls].filter(({ name }) => name !== "password");
  }

  get #draft() {
    const held = this.#drafted.filter((control) => control.type !== "checkbox" || control.checked);
    return Object.fromEntries(held.map((control) => [draftKey(control), control.value]));
  }

  /** @param {Record<string, string> | undefined} draft */
  #restore(draft) {
    if (!draft) return;
    for (const control of this.#drafted) {
      const value = draft[draftKey(control)];
      if (control.type === "checkbox") control.checked = value !== undefined;
      else control.value = value ?? control.value;
      if (value && control.tagName === "INPUT") control.closest("details")?.setAttribute("open", "");
    }
  }

  async #send() {
    if (this.#busy) return;
    const { values } = this;
    const submission = JSON.stringify([location.hash, { ...values, password: "" }]);
    const key = unconfirmed.get(submission) ?? randomKey();
    this.#busy = true;
    this.element.setAttribute("aria-busy", "true");
    this.show(null);
    clearToast();
    unconfirmed.set(submission, key);
    try {
      const outcome = await this.submit(values, key);
      if (outcome !== false) unconfirmed.delete(submission);
      this.show(outcome);
    } catch (error) {
      this.show(notice(hasStatus(error, 0) ? "warn" : "bad", sentence(error)));
    }
    if (!this.#outcome.hidden) this.#outcome.scrollIntoView({ block: "nearest" });
    this.element.removeAttribute("aria-busy");
    this.#busy = false;
  }
}
