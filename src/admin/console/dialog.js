/** Modal dialogs. Closing one gives the focus back to where it was. */

import { button } from "./button.js";
import { byId, element } from "./dom.js";
import { Form } from "./form.js";

/** @import { Child } from "./dom.js" */

export function closeDialogs() {
  for (const box of document.querySelectorAll("dialog")) box.close();
}

/**
 * @param {string} title
 * @param {string} style
 * @param {(close: (answer?: string) => void) => (Child | Child[])[]} fill
 * @returns {Promise<string>} The answer that it was closed with, or "".
 */
function open(title, style, fill) {
  const box = element("dialog", { class: style, "aria-label": title });
  const content = fill((answer = "") => box.close(answer));
  box.append(element("div", { class: "stack" }, element("h2", {}, title), ...content));
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) =>
    box.addEventListener("close", () => {
      box.remove();
      if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
      resolve(box.returnValue);
    }),
  );
}

/** @param {Child[]} buttons */
const footer = (...buttons) => element("div", { class: "row end" }, buttons);

/** @param {string} title @param {Child[]} content */
export async function showDialog(title, content) {
  await open(title, "", (close) => [content, footer(button("Close", () => close(), { autofocus: "" }))]);
}

/** @param {string} question @param {string} consequence Which says how much is affected. @param {string} action */
export async function confirmed(question, consequence, action) {
  const answer = await open(question, "question", (close) => [
    element("p", {}, consequence),
    footer(
      button("Cancel", () => close(), { autofocus: "" }),
      button(action, () => close("yes"), { class: "danger" }),
    ),
  ]);
  return answer === "yes";
}

/**
 * A form that stays open until `submit` succeeds.
 * @param {string} title
 * @param {Child[]} content
 * @param {string} action
 * @param {(values: Record<string, string>) => Promise<string>} submit
 * @returns {Promise<string | undefined>} The sentence that it returned.
 */
export async function formDialog(title, content, action, submit) {
  const answer = await open(title, "question", (close) => {
    const buttons = footer(
      button("Cancel", () => close()),
      element("button", { class: "primary" }, action),
    );
    return [
      new Form(async (values) => void close(await submit(values)), [content, buttons], { keepsDraft: false })
        .element,
    ];
  });
  return answer || undefined;
}
