#!/usr/bin/env python3
"""A typed channel: a one-way SOAP call goes through the broker, and neither end knows.

The client is given /wsn/topics/PATH as its service's address. Each service is subscribed with UseRaw, and
gets the same call with the same action. So there can be many, and one that is down gets the call later.
"""

import os
import queue
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from xml.etree import ElementTree
from xml.sax.saxutils import escape

BROKER = os.environ.get("WSND_URL", "http://127.0.0.1:8420") + "/wsn"
RAISE = "urn:example:alarm/Raise"


def call(address: str, action: str, body: str) -> bytes:
    envelope = f'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>{body}</s:Body></s:Envelope>'
    headers = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": f'"{action}"'}
    with urllib.request.urlopen(urllib.request.Request(address, envelope.encode(), headers)) as reply:
        return bytes(reply.read())


# The client and the service. Neither has heard of WS-Notification.


def raise_alarm(address: str, room: str) -> None:
    call(address, RAISE, f'<Raise xmlns="urn:example:alarm"><room>{escape(room)}</room></Raise>')


class AlarmService:
    def __init__(self, name: str) -> None:
        heard: queue.Queue[str] = queue.Queue()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
                known = self.headers["SOAPAction"] == f'"{RAISE}"'
                self.send_response(202 if known else 400)
                self.end_headers()
                if known:
                    heard.put(f"{name}: fire in the {request.findtext('{*}Body/{*}Raise/{*}room')}")

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.address = f"http://127.0.0.1:{server.server_port}/alarm"
        self.heard = heard


# The wiring, which `wsnctl subscribe ADDRESS alarms --raw` also does.

WSNT = 'xmlns="http://docs.oasis-open.org/wsn/b-2"'


def subscribe(address: str) -> str:
    request = f"""<Subscribe {WSNT}>
      <ConsumerReference><Address xmlns="http://www.w3.org/2005/08/addressing">{address}</Address></ConsumerReference>
      <Filter><TopicExpression Dialect="http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple">
        alarms
      </TopicExpression></Filter>
      <InitialTerminationTime>PT5M</InitialTerminationTime>
      <SubscriptionPolicy><UseRaw/></SubscriptionPolicy>
    </Subscribe>"""
    return ElementTree.fromstring(call(BROKER, "", request)).findtext(".//{*}Address", "")


def main() -> None:
    siren, pager = AlarmService("siren"), AlarmService("pager")

    print("Called directly:")
    raise_alarm(siren.address, "kitchen")
    print(" ", siren.heard.get(timeout=30))

    print("Called through the broker:")
    subscriptions = [subscribe(service.address) for service in (siren, pager)]
    raise_alarm(f"{BROKER}/topics/alarms", "cellar")
    for service in (siren, pager):
        print(" ", service.heard.get(timeout=30))
    for subscription in subscriptions:
        call(subscription, "", f"<Unsubscribe {WSNT}/>")


if __name__ == "__main__":
    main()
