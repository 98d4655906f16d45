"""A consumer that is down while its backlog grows, and takes all of it when told to."""

import contextlib
import http.client
import socket

from bench.measure import BenchError
from harness.server import free_port

SUBSCRIBE = """<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>
<Subscribe xmlns="http://docs.oasis-open.org/wsn/b-2"><ConsumerReference>
<Address xmlns="http://www.w3.org/2005/08/addressing">http://127.0.0.1:{port}/</Address></ConsumerReference>
<Filter><TopicExpression Dialect="http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple"
 xmlns:b="urn:wsnd:bench">b:T0</TopicExpression></Filter></Subscribe></s:Body></s:Envelope>"""


class Laggard:
    def __init__(self, broker_port: int) -> None:
        self.port = free_port()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", broker_port, timeout=60)) as broker:
            broker.request("POST", "/wsn", SUBSCRIBE.format(port=self.port), {"Content-Type": "text/xml"})
            response = broker.getresponse()
            if response.status != 200:
                raise BenchError(f"Subscribe was answered with {response.status}: {response.read()[:500]!r}")

    def drain(self, count: int) -> None:
        """Comes up until it has received `count` different messages, then goes down again."""
        seen: set[bytes] = set()
        with socket.create_server(("127.0.0.1", self.port)) as listener:
            listener.settimeout(90)
            while len(seen) < count:
                connection, _ = listener.accept()
                connection.settimeout(90)
                with connection, connection.makefile("rb") as requests:
                    while len(seen) < count and requests.readline():
                        body = requests.read(int(http.client.parse_headers(requests)["Content-Length"]))
                        seen.update(part[: part.index(b"<")] for part in body.split(b"<id>")[1:])
                        connection.sendall(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
