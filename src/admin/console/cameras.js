/** ONVIF cameras: the list, one camera, and adding one. */

import { addView } from "./add_form.js";
import { call, lookUp } from "./api.js";
import { element, update } from "./dom.js";
import { checkbox, choice, field, moreFields, row } from "./form.js";
import { count, time } from "./format.js";
import { STATE_COLUMNS, addressFields, loginFields, removal } from "./peers.js";
import { Table, counter } from "./table.js";
import {
  SINCE_START,
  TONES,
  badge,
  card,
  code,
  facts,
  heading,
  line,
  link,
  muted,
  notice,
  slot,
  small,
  tile,
} from "./widgets.js";

/** @import { Json } from "./api.js" */
/** @import { Context, ViewMaker } from "./screen.js" */
/** @import { Column } from "./table.js" */

/** @param {Context} context @param {Json} camera */
const removeCamera = (context, camera) =>
  removal(context, "camera", camera, () => "Its port closes, and its clients' subscriptions end.");

/** @param {Json} items */
const itemsOf = (items) =>
  Object.entries(items).map(([name, value]) =>
    element("div", {}, small(`${name} `), value === null ? muted("an element") : element("b", {}, value)),
  );

/** @type {Column[]} */
const EVENT_COLUMNS = [
  ["Topic", "wide", (event) => code(event.topic)],
  ["Source", "", (event) => itemsOf({ ...event.source, ...event.key })],
  ["Data", "", (event) => [...itemsOf(event.data), event.in_doubt && badge("unconfirmed")]],
];

/** Keyed by what they hold, since they have no id. @param {Json[]} items */
function keyed(items) {
  /** @type {Record<string, number>} */
  const seen = {};
  return items.map((item) => {
    const text = JSON.stringify(item);
    return { ...item, id: `${(seen[text] = (seen[text] ?? 0) + 1)} ${text}` };
  });
}

/** @param {Json} camera */
const cameraFacts = ({ url, mode, listen, note, last_error, last_error_time, device }) =>
  facts([
    ["Address", url && code(url)],
    ["Device", device && [device.manufacturer, device.model].filter(Boolean).join(" ")],
    ["Firmware", device?.firmware],
    ["Serial number", device?.serial_number],
    ["Mode", mode],
    ["Served at", listen && code(listen)],
    ["Note", note],
    ["Last error", last_error && `${time(last_error_time)} ${last_error}`],
  ]);

/** @type {ViewMaker} */
function oneCamera(context) {
  const [controls, warning] = [slot("row"), slot()];
  const tiles = element("div", { class: "tiles" });
  const about = element("dl");
  const topics = element("div", { class: "list", id: "camera-topics" });
  const state = new Table(
    "id",
    [...EVENT_COLUMNS, ["Since", "short", (each) => time(each.time)]],
    "Present state",
  );
  const events = new Table(
    "id",
    [
      ["Received", "short", (event) => [time(event.received), line(small(event.operation))]],
      ...EVENT_COLUMNS,
    ],
    "Last events",
  );
  const details = element(
    "div",
    { class: "stack", hidden: "" },
    tiles,
    state.element,
    events.element,
    element("div", { class: "columns top" }, card("Camera", about), card("Topics", topics)),
  );
  state.element.id = "camera-state";
  events.element.id = "camera-events";
  return {
    content: [heading(`Camera ${context.id}`, null, controls), warning, details],
    async refresh() {
      const camera = await lookUp(`cameras/${encodeURIComponent(context.id)}`);
      details.hidden = !camera;
      update(controls, camera && removeCamera(context, camera));
      if (!camera)
        return update(warning, notice("warn", "There is no such camera. It may have been removed."));
      update(warning, camera.state === "down" && notice("bad", camera.last_error ?? "It cannot be reached."));
      update(
        tiles,
        tile("State", camera.state, {
          tone: TONES[camera.state],
          note: camera.since && `since ${time(camera.since)}`,
        }),
        tile("Events", count(camera.events), { note: SINCE_START }),
      );
      update(about, cameraFacts(camera));
      update(
        topics,
        camera.topics.map((/** @type {string} */ topic) =>
          line(link("tail", { topics: topic }, code(topic))),
        ),
        camera.topics.length === 0 && muted("It has named no topics."),
      );
      state.show(keyed(camera.properties), "It has reported no state.");
      events.show(keyed(camera.last_events).reverse(), "It has sent no event.");
    },
  };
}

/** @type {ViewMaker} */
export function cameras(context) {
  if (context.id) return oneCamera(context);
  const table = new Table("name", [
    [
      "Name",
      "short",
      (each) => [
        link(`cameras/${encodeURIComponent(each.name)}`, {}, element("b", {}, each.name)),
        line(small(each.mode)),
      ],
    ],
    ...STATE_COLUMNS,
    ["Served at", "short", (camera) => (camera.listen ? code(camera.listen) : muted("no port of its own"))],
    counter("Events", (camera) => camera.events),
    ["", "actions", (camera) => removeCamera(context, camera)],
  ]);
  return {
    content: [
      heading(
        "Cameras",
        "ONVIF devices whose events enter the topic tree.",
        link("new-camera", {}, "Add a camera", "button primary"),
      ),
      table.element,
    ],
    async refresh() {
      table.show((await call("GET", "cameras")).cameras, "There are no cameras.");
    },
  };
}

/** @type {ViewMaker} */
export function newCamera() {
  const texts = {
    title: "Add a camera",
    summary: "The broker holds one subscription at the camera, and publishes its events here.",
    action: "Add the camera",
    list: "cameras",
  };
  const fields = [
    addressFields("yard", "http://192.0.2.10/onvif/device_service"),
    loginFields("at the camera"),
    moreFields(
      row(
        field("Listen", "listen", { hint: "a port for the camera's clients", example: "127.0.0.1:8501" }),
        choice("Mode", "mode", { pull: "Pull", push: "Push, to that port" }),
      ),
      row(
        field("End detections after", "auto_off", { example: "30s" }),
        field("Certificate's fingerprint", "pin", { hint: "SHA-256" }),
      ),
      checkbox("Leave out property events that change nothing", "drop_repeats"),
      checkbox("Use the URL's host and port for all that the camera hands out", "rewrite_addresses"),
    ),
  ];
  return addView(texts, fields, async (values) => {
    await call("POST", "cameras", values);
    return [`cameras/${encodeURIComponent(values.name)}`, `Added the camera ${values.name}.`];
  });
}
