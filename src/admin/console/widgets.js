/** The pieces that views are made of, and that only show something. */

import { element } from "./dom.js";
import { time } from "./format.js";

/** @import { Json } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @type {Record<string, string>} */
export const TONES = {
  active: "good",
  connected: "good",
  healthy: "good",
  passed: "good",
  up: "good",
  connecting: "warn",
  degraded: "warn",
  paused: "warn",
  unconfirmed: "warn",
  unknown: "warn",
  down: "bad",
  failing: "bad",
  "not healthy": "bad",
  "no answer": "bad",
  stops: "bad",
  suspended: "bad",
};

/** What every count that a restart sets to 0 is marked with. */
export const SINCE_START = "since the start";

/** @param {string} word */
export const badge = (word) => element("span", { class: `badge ${TONES[word] ?? ""}` }, word);

/** @param {string | null | undefined} text */
export const code = (text) => element("code", {}, text);

/** @param {(Child | Child[])[]} children */
export const muted = (...children) => element("span", { class: "muted" }, ...children);

/** @param {(Child | Child[])[]} children */
export const small = (...children) => element("small", {}, ...children);

/** Nothing, if there is no content. @param {Child} content */
export const line = (content) => content && element("div", {}, content);

/** @param {string} tone @param {(Child | Child[])[]} children */
export const notice = (tone, ...children) => element("p", { class: `notice ${tone}` }, ...children);

/** A place for what a refresh fills in, which takes no room while it is empty. @param {string} [style] */
export const slot = (style = "stack") => element("div", { class: `${style} slot` });

/** @param {string} path @param {Record<string, string>} query @param {Child} content @param {string} [style] */
export function link(path, query, content, style) {
  const search = new URLSearchParams(query);
  return element("a", { href: `#/${path}${search.size ? `?${search}` : ""}`, class: style }, content);
}

/** @param {Child} title @param {Child} [summary] @param {Child[]} actions */
export const heading = (title, summary, ...actions) =>
  element(
    "header",
    {},
    element("div", {}, element("h1", {}, title), summary && element("p", {}, summary)),
    actions,
  );

/** @param {string} title @param {(Child | Child[])[]} children */
export const card = (title, ...children) =>
  element("section", { class: "card padded" }, title && element("h2", {}, title), ...children);

/** @param {string} label @param {string} value @param {{tone?: string, note?: string}} [options] */
export const tile = (label, value, { tone = "", note } = {}) =>
  element(
    "div",
    { class: `card tile ${tone}` },
    small(label),
    element("strong", {}, value),
    note && small(note),
  );

/** A fact without a value is left out. @param {[string, Child | Child[]][]} pairs */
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
