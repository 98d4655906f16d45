/** Building and updating elements. A string always becomes a text node, never markup. */

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [attributes] "onclick" and the like are listeners; false and null are left out.
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== false && value !== null && value !== undefined) made.setAttribute(name, value);
  }
  made.append(...nodes(children));
  return made;
}

/** @param {(Child | Child[])[]} children */
function nodes(children) {
  return children
    .flat()
    .flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Gives `parent` these children, but leaves in place those that look the same already, so that a refresh takes
 * away neither the focus nor a selection. A listener must therefore depend on nothing but what its element,
 * or the row around it, shows.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function update(parent, ...children) {
  const wanted = nodes(children);
  const controls = () => [...parent.querySelectorAll("a, button, [tabindex]")];
  const focused = controls().findIndex((control) => control === document.activeElement);

  wanted.forEach((node, place) => {
    const present = parent.childNodes[place];
    if (!present) parent.append(node);
    else if (!present.isEqualNode(node)) present.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  if (focused >= 0 && !parent.contains(document.activeElement)) {
    const heir = controls()[focused] ?? parent.closest("[tabindex]");
    /** @type {HTMLElement | null} */ (heir)?.focus({ preventScroll: true });
  }
}
