// client.cjs BROKER CONSUMER SUFFIX: drives a broker with npm `soap`, from its served WSDL, and prints JSON.
// SUFFIX is "12" for the SOAP 1.2 ports, and otherwise empty.
const soap = require("soap");

const [url, consumer, suffix] = process.argv.slice(2);
const CONCRETE = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete";
const XPATH = "http://www.w3.org/TR/1999/REC-xpath-19991116";
const options = { forceSoap12Headers: suffix === "12" };

const expression = (Dialect, $value) => ({ attributes: { Dialect }, $value });

async function connect(wsdl, service) {
  const client = await soap.createClientAsync(wsdl, options);
  return (port, operation, request, address = url) =>
    new Promise((resolve, reject) => {
      client.setEndpoint(address);
      client[service][port + suffix][operation](request, (error, reply) => (error ? reject(error) : resolve(reply)));
    });
}

function faultOf(error) {
  const fault = error.root.Envelope.Body.Fault;
  return Object.keys(fault.detail ?? fault.Detail);
}

async function main() {
  const call = await connect(`${url}?wsdl`, "Broker");
  const eventing = await connect(`${url}/wsdl/eventing.wsdl`, "Eventing");
  const Topic = expression(CONCRETE, "news");
  const seen = {};

  const point = (await call("CreatePullPoint", "CreatePullPoint", {})).PullPoint.Address;
  const subscribed = await call("NotificationBroker", "Subscribe", {
    ConsumerReference: { Address: point },
    Filter: { TopicExpression: [Topic], MessageContent: [expression(XPATH, "@n > 1")] },
    InitialTerminationTime: "PT1M",
  });
  const source = await eventing("EventSource", "SubscribeOp", {
    Delivery: { NotifyTo: { Address: consumer } },
    Expires: "PT1M",
    Filter: "@n < 3",
  });
  seen.granted = source.GrantedExpires;

  const message = (number) => ({ Topic, Message: { $xml: `<Event xmlns="urn:test" n="${number}"/>` } });
  await call("NotificationBroker", "Notify", { NotificationMessage: [1, 3, 2].map(message) });
  const pulled = await call("PullPoint", "GetMessages", { MaximumNumber: 10 }, point);
  seen.pulled = pulled.NotificationMessage.map((each) => each.Message.Event.attributes.n);
  seen.current = (await call("NotificationBroker", "GetCurrentMessage", { Topic })).Event.attributes.n;

  const manage = (operation, request) =>
    call("PausableSubscriptionManager", operation, request, subscribed.SubscriptionReference.Address);
  await manage("PauseSubscription", {});
  await manage("ResumeSubscription", {});
  seen.renewed = (await manage("Renew", { TerminationTime: "2099-01-01T00:00:00Z" })).TerminationTime;
  await manage("Unsubscribe", {});
  seen.fault = await manage("Unsubscribe", {}).catch(faultOf);
  console.log(JSON.stringify(seen));
}

main();
