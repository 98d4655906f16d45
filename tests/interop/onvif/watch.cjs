// watch.cjs pull|push PORT USER PASSWORD: drives the npm package onvif, until SIGTERM.
// Prints a line of JSON for what it learnt of the device, and then one for each event.
"use strict";
const { once } = require("node:events");
const http = require("node:http");
const { text } = require("node:stream/consumers");
const { promisify } = require("node:util");
const { Cam } = require("onvif");

/** @param {any} holder a NotificationMessage, as the package parses it */
function report(holder) {
  const message = holder.message.message;
  console.log(
    JSON.stringify({
      topic: holder.topic._,
      operation: message.$.PropertyOperation,
      value: String(message.data.simpleItem.$.Value),
      source: String(message.source.simpleItem[0].$.Value),
    }),
  );
}

/**
 * @param {any} camera
 * @returns {Promise<string>} the address to push to
 */
async function listen(camera) {
  const server = http.createServer(async (request, response) => {
    camera.parseEventXML(await text(request), (/** @type {unknown} */ error, /** @type {any} */ holders) => {
      if (error) throw error;
      [holders].flat().forEach(report);
      response.end();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/hook`;
}

async function main() {
  const [mode, port, username, password] = process.argv.slice(2);
  const camera = new Cam({ hostname: "127.0.0.1", port: Number(port), username, password, autoconnect: false });
  /** @type {(name: string, ...options: object[]) => Promise<any>} */
  const call = (name, ...options) => promisify(camera[name]).apply(camera, options);

  await call("connect");
  await call("getCapabilities");
  await call("getDeviceInformation");
  if (!(await call("getEventProperties")).topicSet.ruleEngine) throw new Error("no topics");
  const stream = await call("getStreamUri", { protocol: "RTSP" });
  if (mode === "pull") camera.on("event", report);
  else await call("subscribe", { url: await listen(camera) });
  process.on("SIGTERM", () => {
    camera.removeAllListeners("event");
    camera.unsubscribe((/** @type {unknown} */ error) => process.exit(error ? 1 : 0));
  });
  console.log(JSON.stringify({ encoding: camera.activeSource.encoding, stream: stream.uri }));
}

main();
