/** The event types, and the broker's properties. */

import { call } from "./api.js";
import { element } from "./dom.js";
import { Table } from "./table.js";
import { code, heading, muted } from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { ViewMaker } from "./screen.js" */

const LONGEST_VALUE = 2000;

/** "{uri}name" as "prefix:name", where there is a prefix. @param {string} name @param {Json} namespaces */
function withPrefix(name, namespaces) {
  const prefix = Object.keys(namespaces).find((each) => name.startsWith(`{${namespaces[each]}}`));
  return prefix ? `${prefix}:${name.slice(name.indexOf("}") + 1)}` : name.replace(/^\{\}/, "");
}

/** @param {string} xml */
const xmlStart = (xml) => (xml.length > LONGEST_VALUE ? `${xml.slice(0, LONGEST_VALUE)}…` : xml);

/** @type {ViewMaker} */
export function types() {
  const hierarchy = new Table(
    "id",
    [
      ["Name", "short", (type) => code(type.name)],
      ["Kind", "short", (type) => muted(type.abstract ? `abstract ${type.kind}` : type.kind)],
      [
        "Derives from",
        "short",
        (type) => type.parents.map((/** @type {string} */ name) => element("div", {}, code(name))),
      ],
      ["Fields", "wide", (type) => type.fields.join(", ")],
      [
        "Qualities",
        "",
        (type) => Object.entries(type.qualities).map((pair) => element("div", {}, pair.join(" "))),
      ],
    ],
    "Event types",
  );
  const properties = new Table(
    "name",
    [
      ["Name", "short", (property) => code(property.name)],
      ["Value", "wide", (property) => code(xmlStart(property.xml))],
    ],
    "Broker properties",
  );
  return {
    content: [
      heading("Types and properties", "What type filters and preconditions can refer to."),
      hierarchy.element,
      properties.element,
    ],
    async refresh() {
      const replies = await Promise.all(
        ["namespaces", "types", "properties"].map((path) => call("GET", path)),
      );
      /** @param {string} name */
      const short = (name) => withPrefix(name, replies[0].namespaces);
      hierarchy.show(
        replies[1].types.map((/** @type {Json} */ type) => ({
          ...type,
          id: type.kind + type.name,
          name: short(type.name),
          parents: [type.base, type.head].filter(Boolean).map(short),
        })),
        "The topics folder has no schemas.",
      );
      properties.show(
        replies[2].properties.map((/** @type {Json} */ each) => ({ ...each, name: short(each.name) })),
        "None is set. Set one with wsnctl property set.",
      );
    },
  };
}
