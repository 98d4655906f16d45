// connect.cjs PORT USER PASSWORD: connects with the npm package onvif-nvt, moves the camera, and prints what it
// learnt as JSON.
"use strict";
const manager = require("onvif-nvt");

async function main() {
  const [port, user, password] = process.argv.slice(2);
  const camera = await manager.connect("127.0.0.1", Number(port), user, password);
  await camera.core.getHostname();
  await camera.core.getServiceCapabilities();
  await camera.media.getAudioSources();
  await camera.ptz.continuousMove("main", { x: 0.5, y: 0 });
  console.log(JSON.stringify({ name: camera.getInformation().Name, stream: camera.getDefaultProfile().StreamUri.Uri }));
}

main();
