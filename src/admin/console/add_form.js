/** A view that is one form, which makes something and then leads to it. */

import { toast } from "./button.js";
import { element } from "./dom.js";
import { Form, given, submitRow } from "./form.js";
import { card, heading, link } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/**
 * @param {{title: string, summary: string, action: string, list: string}} texts `list` is where Cancel leads.
 * @param {(Child | Child[])[]} fields
 * @param {(values: Record<string, string>, key: string) => Promise<[path: string, sentence: string]>} add
 */
export function addView({ title, summary, action, list }, fields, add) {
  /** @param {Record<string, string>} values @param {string} key */
  async function submit(values, key) {
    const [path, sentence] = await add(given(values), key);
    if (form.element.isConnected) {
      form.forgetDraft();
      location.hash = `#/${path}`;
    }
    toast(sentence);
    return null;
  }
  const form = new Form(submit, [...fields, submitRow(action, link(list, {}, "Cancel"))]);
  return {
    content: [heading(title, summary), element("div", { class: "narrow" }, card("", form.element))],
    form,
  };
}
