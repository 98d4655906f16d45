"""Many simulated cameras on one thread. Each has a port of its own, tells its properties, sends some motion,
and then holds its pulls. They check no login."""

import asyncio
import contextlib
import re
import threading
from collections.abc import Iterator

ONVIF = "http://www.onvif.org/ver10"
PROPERTIES = 8
MOTIONS = 10
EVENTS = PROPERTIES + MOTIONS  # of each camera
PREFIXES = {
    "s": "http://www.w3.org/2003/05/soap-envelope",
    "wsa": "http://www.w3.org/2005/08/addressing",
    "wsnt": "http://docs.oasis-open.org/wsn/b-2",
    "wstop": "http://docs.oasis-open.org/wsn/t-1",
    "tt": f"{ONVIF}/schema",
    "tds": f"{ONVIF}/device/wsdl",
    "tev": f"{ONVIF}/events/wsdl",
    "tns1": f"{ONVIF}/topics",
} | {f"x{number}": f"{ONVIF}/unused/{number}/wsdl" for number in range(24)}  # as real cameras declare
DECLARATIONS = "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in PREFIXES.items())
DESCRIPTION = (
    '<tt:MessageDescription IsProperty="true"><tt:Source><tt:SimpleItemDescription Name="Source" '
    'Type="tt:ReferenceToken"/></tt:Source><tt:Data>'
    '<tt:SimpleItemDescription Name="State" Type="tt:boolean"/></tt:Data></tt:MessageDescription>'
)
TOPICS = "".join(f'<Rule{number} wstop:topic="true">{DESCRIPTION}</Rule{number}>' for number in range(20))


def _event(rule: int, operation: str, on: bool) -> str:
    return (
        f"<wsnt:NotificationMessage><wsnt:Topic>tns1:RuleEngine/Rule{rule}</wsnt:Topic><wsnt:Message>"
        f'<tt:Message UtcTime="2030-01-01T00:00:00Z" PropertyOperation="{operation}"><tt:Source>'
        '<tt:SimpleItem Name="Source" Value="1"/></tt:Source><tt:Data>'
        f'<tt:SimpleItem Name="State" Value="{str(on).lower()}"/></tt:Data></tt:Message></wsnt:Message>'
        "</wsnt:NotificationMessage>"
    )


class _Camera:
    def __init__(self) -> None:
        self.url = ""
        self.pulls = 0

    async def _content(self, operation: str) -> str:
        if operation == "PullMessages":
            self.pulls += 1
            if self.pulls == 1:
                return "".join(_event(rule, "Initialized", False) for rule in range(PROPERTIES))
            if self.pulls <= 1 + MOTIONS:
                return _event(0, "Changed", self.pulls % 2 == 0)
            await asyncio.sleep(20)
        return {
            "GetServices": f"<tds:Service><tds:Namespace>{PREFIXES['tev']}</tds:Namespace>"
            f"<tds:XAddr>{self.url}</tds:XAddr></tds:Service>",
            "GetEventProperties": f"<wstop:TopicSet><tns1:RuleEngine>{TOPICS}</tns1:RuleEngine>"
            "</wstop:TopicSet>",
            "CreatePullPointSubscription": f"<tev:SubscriptionReference><wsa:Address>{self.url}</wsa:Address>"
            "</tev:SubscriptionReference>",
        }.get(operation, "")

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with (
            contextlib.closing(writer),
            contextlib.suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError),
        ):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                request = await reader.readexactly(int(re.findall(r"(?i)content-length: *(\d+)", head)[0]))
                prefix, operation = re.findall(r":Body[^>]*>\s*<(\w+):(\w+)", request.decode())[0]
                name = f"{prefix}:{operation}Response"
                content = f"<{name}>{await self._content(operation)}</{name}>"
                body = f"<s:Envelope{DECLARATIONS}><s:Body>{content}</s:Body></s:Envelope>"
                headers = f"Content-Type: application/soap+xml\r\nContent-Length: {len(body)}"
                writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}".encode())


@contextlib.contextmanager
def running(count: int) -> Iterator[list[str]]:
    """Their addresses."""
    cameras = [_Camera() for _ in range(count)]
    with asyncio.Runner() as runner, contextlib.ExitStack() as servers:
        for camera in cameras:
            server = runner.run(asyncio.start_server(camera.serve, "127.0.0.1", 0))
            servers.callback(server.close)
            camera.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/onvif"
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield [camera.url for camera in cameras]
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
