/** What links, bridges and cameras have in common. */

import { call } from "./api.js";
import { button } from "./button.js";
import { confirmed } from "./dialog.js";
import { element } from "./dom.js";
import { field, row } from "./form.js";
import { time } from "./format.js";
import { badge, code, lastError, line, small } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Context } from "./screen.js" */

/** @type {import("./table.js").Column[]} */
export const STATE_COLUMNS = [
  ["State", "short", (each) => [badge(each.state), line(each.since && small(`since ${time(each.since)}`))]],
  [
    "Address",
    "wide",
    (each) => [
      code(each.url),
      lastError(each, each.state !== "up"),
      line(each.note && element("small", { class: "toned warn" }, each.note)),
    ],
  ],
];

/**
 * @param {Context} context
 * @param {"link" | "bridge" | "camera"} kind
 * @param {Json} peer
 * @param {() => string | Promise<string>} consequence
 */
export function removal(context, kind, { name, configured }, consequence) {
  async function remove() {
    if (!(await confirmed(`Remove the ${kind} ${name}?`, await consequence(), "Remove"))) return;
    await call("DELETE", `${kind}s/${encodeURIComponent(name)}`);
    if (context.id) location.hash = `#/${kind}s`;
    else context.refresh();
    return `Removed the ${kind} ${name}.`;
  }
  return configured ? small("in the file") : button("Remove", remove, { class: "danger" });
}

/** @param {string} name @param {string} url Examples of both. */
export const addressFields = (name, url) => {
  const address = field("URL", "url", { example: url, required: "" });
  address.classList.add("broad");
  return row(field("Name", "name", { example: name, required: "" }), address);
};

/** @param {string} hint */
export const loginFields = (hint) =>
  row(
    field("User", "user", { hint }),
    field("Password", "password", {
      hint: "the broker stores it",
      type: "password",
      autocomplete: "new-password",
    }),
  );

export const tlsFields = () =>
  row(
    field("Authorities", "ca", { hint: "a file of the broker's" }),
    field("Client certificate", "certificate"),
    field("Its key", "key"),
  );
