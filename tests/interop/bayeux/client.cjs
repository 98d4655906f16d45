// node client.cjs LIBRARY TRANSPORT URL CHANNEL [EXT]
// Subscribes with npm's cometd or faye, and prints a line of JSON for each thing that happens. It answers a
// message whose data has `reply` by publishing each of `values` there, without waiting between them.
const [library, transport, url, channel, handshakeExt = "{}"] = process.argv.slice(2);
const ext = JSON.parse(handshakeExt);
const print = (event, details) => console.log(JSON.stringify({ event, ...details }));

async function useCometd() {
  (await import(require.resolve("cometd-nodejs-client"))).adapt();
  const { CometD, AckExtension } = await import(require.resolve("cometd"));
  const client = new CometD();
  for (const other of client.getTransportTypes()) if (other !== transport) client.unregisterTransport(other);
  client.registerExtension("ack", new AckExtension());
  client.configure({ url, backoffIncrement: 50, maxBackoff: 200, maxNetworkDelay: 60000 });

  const confirm = (reply) => print(reply.successful ? "published" : "refused", { error: reply.error });
  const receive = ({ channel, data }) => {
    print("message", { channel, data });
    client.batch(() => data.values?.forEach((value) => client.publish(data.reply, value, confirm)));
  };
  client.addListener("/meta/unsubscribe", (message) => print("unsubscribed", message));
  client.addListener("/meta/handshake", (reply) => {
    if (reply.successful) client.subscribe(channel, receive, (message) => print("subscribed", message));
    else print("refused", { error: reply.error });
  });
  client.handshake({ ext });
  return { transport: () => client.getTransport().type, stop: (done) => client.disconnect(done) };
}

async function useFaye() {
  const client = new (require("faye").Client)(url, { retry: 0.05 });
  if (transport !== "websocket") client.disable("websocket");
  let used;
  client.addExtension({
    outgoing(message, next) {
      if (message.channel === "/meta/handshake") message.ext = ext;
      used = message.connectionType ?? used;
      next(message);
    },
    incoming(message, next) {
      if (message.channel === "/meta/subscribe") print("subscribed", message);
      if (message.channel === "/meta/unsubscribe") print("unsubscribed", message);
      if (message.channel === "/meta/handshake" && message.error) print("refused", { error: message.error });
      next(message);
    },
  });
  client.subscribe(channel).withChannel((channel, data) => {
    print("message", { channel, data });
    for (const value of data.values ?? [])
      client.publish(data.reply, value).then(
        () => print("published"),
        (error) => print("refused", { error: `${error.code}::${error.message}` }),
      );
  });
  return { transport: () => used, stop: (done) => (client.disconnect() ?? Promise.resolve()).then(done, done) };
}

(library === "cometd" ? useCometd() : useFaye()).then((client) => {
  setInterval(() => {}, 1000);
  process.on("SIGINT", () => {
    print("stopping", { transport: client.transport() });
    client.stop(() => process.exit(0));
  });
  process.on("SIGTERM", () => process.exit(0));
});
