/** Buttons that act once, and the toast that tells what came of it.
 *
 * An action changes what is under the pointer: the next row slides up, Resume becomes Pause, a dialog opens or
 * closes. So the second half of a double click is dropped for the whole page, whatever it would land on. So is a
 * second Enter with no other key between. Only buttons of the class "repeatable" may be pressed in quick
 * succession. */

import { byId, element } from "./dom.js";
import { sentence } from "./format.js";

/** @import { Json } from "./api.js" */

const DOUBLE_CLICK_TIME = 500;
const DOUBLE_CLICK_DISTANCE = 12;
const TOAST_TIME = 6000;

/** @type {MouseEvent | undefined} */
let lastPress;
let toastTimer = 0;

/** A press by keyboard has no `detail`. @param {MouseEvent} event */
function isRepeat(event) {
  if (!lastPress || event.timeStamp - lastPress.timeStamp > DOUBLE_CLICK_TIME) return false;
  if (!event.detail || !lastPress.detail) return !event.detail && !lastPress.detail;
  return (
    Math.hypot(event.clientX - lastPress.clientX, event.clientY - lastPress.clientY) < DOUBLE_CLICK_DISTANCE
  );
}

/** @param {MouseEvent} event */
function dropRepeat(event) {
  if (!event.isTrusted || !(event.target instanceof Element)) return;
  // The system may allow a double click more time than is assumed here.
  if (isRepeat(event) || (lastPress && event.detail > 1)) {
    event.preventDefault();
    event.stopPropagation();
    lastPress = event;
  } else {
    lastPress = event.target.closest("button:not(.repeatable)") ? event : undefined;
  }
}

addEventListener("click", dropRepeat, true);
addEventListener("keydown", ({ key }) => key !== "Enter" && key !== " " && (lastPress = undefined), true);

export function clearToast() {
  byId("toast").replaceChildren();
}

/** @param {string} text @param {string} [tone] */
export function toast(text, tone = "") {
  const box = byId("toast");
  box.className = tone;
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(clearToast, TOAST_TIME);
}

/**
 * A button whose action may call the API. A failure, or the sentence that the action returns, is announced.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Json} [attributes]
 */
export function button(label, action, attributes = {}) {
  let busy = false;
  const onclick = async () => {
    if (busy) return;
    busy = true;
    clearToast();
    try {
      const outcome = await action();
      if (typeof outcome === "string") toast(outcome);
    } catch (error) {
      toast(sentence(error), "bad");
    }
    busy = false;
  };
  return element("button", { type: "button", onclick, ...attributes }, label);
}
