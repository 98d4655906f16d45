"""A simulated ONVIF camera that allows one subscription, and can misbehave as real ones are reported to.

To try it by hand: PYTHONPATH=tests /usr/bin/python3 -m harness.camera [PROFILE or QUIRK]...
Each Enter switches motion on or off. camera_habits.py has the profiles and the quirks.
"""

import itertools
import re
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from xml.sax.saxutils import escape

from . import camera_replies as replies
from . import camera_wire as wire
from .camera_habits import PROFILES, QUIRKS
from .camera_login import PASSWORD, USER, Login, Refusal
from .consumer import Consumer
from .envelopes import NS, SOAP12, local_name
from .onvif import INPUT, MOTION, timestamp
from .tools import Port, wait_until

GRACE = 20  # seconds that a subscription outlives its lease, so that a busy machine fails no test
ADDRESSING = ("Action", "To", "MessageID")
OPTIONAL_CALLS = ("GetSystemDateAndTime", "GetServices", "GetEventProperties", "SetSynchronizationPoint")
LACKING = {
    "no_get_services": "GetServices",
    "no_renew": "Renew",
    "no_push": "Subscribe",
    "no_pull": "CreatePullPointSubscription",
    "dead_pull_point": "PullMessages",
}


@dataclass
class Subscription:
    number: int
    consumer: str  # None for a pull point
    lease: float
    expires: float
    address: str = ""
    queue: list = field(default_factory=list)


class Camera:
    """`habits` are names of profiles and of quirks. `tls` is a server's SSLContext.

    `calls` holds the name of each operation that was sent to it, and `last_request` the last of each name;
    `made` counts its subscriptions.
    """

    def __init__(self, *habits, clock_offset=0, tls=None):
        profiles = [PROFILES[name] for name in habits if name in PROFILES]
        self.quirks = set(habits).difference(PROFILES).union(*(profile.quirks for profile in profiles))
        assert self.quirks <= set(QUIRKS), habits
        self.login = Login(self.quirks)
        self.clock_offset = clock_offset
        self.calls = []
        self.last_request = {}
        self.made = 0
        self.renewals = 0
        self.stream_uri = f"rtsp://{USER}:{PASSWORD}@127.0.0.1:8554/main"
        self._state = {(MOTION, "1"): False, (INPUT, "1"): False}
        self._subscription = None
        self._changed = threading.Condition()
        self._closed = False
        self._nowhere = Port()
        ports = 2 if "other_port" in self.quirks else 1
        self._servers = [Consumer(self._respond, tls, validate=False) for _ in range(ports)]
        self._scheme = "https" if tls else "http"
        self.port = self._servers[0].port.number
        self.url = f"{self._scheme}://127.0.0.1:{self.port}"
        threading.Thread(target=self._push, daemon=True).start()

    # What happens to it.

    def set(self, topic, on, source="1"):
        with self._changed:
            self._state[topic, source] = on
            self.emit(self._event(topic, source, "Changed", on))

    def motion(self, on, source="1"):
        self.set(MOTION, on, source)

    def delete(self, topic, source):
        with self._changed:
            self.emit(self._event(topic, source, "Deleted", self._state.pop((topic, source))))

    def emit(self, *messages):
        """Queues NotificationMessage elements, if there is a subscription."""
        with self._changed:
            if self.subscription:
                self.subscription.queue += messages
                self._changed.notify_all()

    def frozen(self):
        """A context in which requests arrive, and none is answered."""
        return self._changed

    def unplug(self):
        """Takes it off the network. It keeps its subscription."""
        for server in self._servers:
            server.go_down()

    def plug_in(self):
        for server in self._servers:
            server.recover()

    def power_off(self):
        self.unplug()
        with self._changed:
            self._subscription = None
            self._state = dict.fromkeys(self._state, False)
            self._changed.notify_all()

    def forget_subscription(self):
        """Silently: a long poll is left hanging, as after a power cut."""
        self._subscription = None

    def reboot(self):
        self.power_off()
        self.plug_in()

    @property
    def subscription(self):
        subscription = self._subscription
        return subscription if subscription and subscription.expires + GRACE > time.monotonic() else None

    def wait_for_subscriber(self, number=1):
        wait_until(lambda: self.made >= number and self.subscription, f"subscription {number} at the camera")

    def wait_for_calls(self, name, count):
        wait_until(lambda: self.calls.count(name) >= count, lambda: f"{count} of {name} in {self.calls}")

    def close(self):
        with self._changed:
            self._closed = True
            self._subscription = None
            self._changed.notify_all()
        for server in [*self._servers, self._nowhere]:
            server.close()

    # Its messages.

    def _now(self):
        return time.time() + self.clock_offset

    def _time(self, later=0):
        text = timestamp(self._now() + later)
        return text[:14] + "61" + text[16:] if "bad_times" in self.quirks else text

    def _event(self, topic, source, operation, on):
        return replies.event(topic, source, operation, on, self._time())

    def _times(self, prefix, subscription):
        now = f"<{prefix}:CurrentTime>{self._time()}</{prefix}:CurrentTime>"
        end = self._time(subscription.expires - time.monotonic())
        return now, f"<{prefix}:TerminationTime>{end}</{prefix}:TerminationTime>"

    def _base(self, for_subscription=False):
        port = self.port
        if "inner_port" in self.quirks or (for_subscription and "dead_port" in self.quirks):
            port = self._nowhere.number
        elif for_subscription:
            port = self._servers[-1].port.number
        host = "" if for_subscription and "no_host" in self.quirks else "127.0.0.1"
        scheme = "http" if "http_addresses" in self.quirks else self._scheme
        return f"{scheme}://{host}" + f":{port}" * (2 if "doubled_port" in self.quirks else 1)

    # Requests.

    def _respond(self, request):
        name = local_name(request.content)
        self.last_request[name] = request
        self.calls.append(name)
        if name == "GetSystemDateAndTime" and "cuts_clock" in self.quirks:
            return None
        if name in OPTIONAL_CALLS and "echoes_requests" in self.quirks:
            return wire.echo(request)
        try:
            status, headers, body = 200, {}, self._answer(name, request)
        except Refusal as refusal:
            status, headers = refusal.status, refusal.headers
            body = replies.fault(refusal.subcode, refusal.reason, refusal.detail)
        if body is None:
            return None
        content = wire.envelope(self.quirks, body) if body else b""
        return wire.reply(self.quirks, self._now(), status, headers, content)

    def _answer(self, name, request):
        """Returns what goes into the reply's Body; "" for an empty reply, or None to cut the connection."""
        sloppy = "action=" not in request.headers["Content-Type"] or re.search(rb"[^?]>\s+<", request.body)
        if sloppy and "needs_compact" in self.quirks:
            return ""
        if request.soap != SOAP12:
            raise Refusal("InvalidArgs", "SOAP 1.2 only")
        is_open = {
            "GetSystemDateAndTime": "secret_clock" not in self.quirks,
            "GetServices": "open_services" in self.quirks,
        }
        with self._changed:
            if not is_open.get(name):
                self.login.check(request, self._now())
            return self._operate(name, request)

    def _operate(self, name, request):
        operations = {
            "GetSystemDateAndTime": lambda: replies.date_and_time(datetime.fromtimestamp(self._now(), UTC)),
            "GetServices": lambda: replies.services(self._base(), request.content),
            "GetCapabilities": lambda: replies.capabilities(self._base()),
            "GetStreamUri": lambda: replies.media_uri(request.content, self.stream_uri),
            "GetSnapshotUri": lambda: replies.media_uri(request.content, self.stream_uri),
            "CreatePullPointSubscription": lambda: self._subscribe(request, "tev", None),
            "Subscribe": lambda: self._subscribe(request, "wsnt", request.text("s:Body/*/*/wsa:Address")),
            "PullMessages": lambda: self._pull(self._addressed(request), request.content),
            "SetSynchronizationPoint": lambda: self._synchronize(self._addressed(request)),
            "Renew": lambda: self._renew(self._addressed(request), request.content),
            "Unsubscribe": lambda: self._unsubscribe(self._addressed(request)),
        }
        if name in replies.FIXED:
            return replies.FIXED[name]
        if name not in operations or name in map(LACKING.get, self.quirks):
            raise Refusal("ActionNotSupported", "Optional Action Not Implemented")
        return operations[name]()

    def _grant(self, text):
        if text is None and "needs_lease" in self.quirks:
            raise Refusal("InvalidArgVal", "InitialTerminationTime is missing")
        text = text or "PT60S"
        if text.startswith("P"):
            if "no_durations" in self.quirks:
                raise Refusal("InvalidArgVal", "Bad TerminationTime")
            return 2 if self.quirks & {"short_durations", "own_lease"} else seconds(text)
        lease = datetime.fromisoformat(text).timestamp() - self._now()
        if not 0 < lease < 1800 or ("needs_z" in self.quirks and not text.endswith("Z")):
            raise Refusal("InvalidArgVal", "Bad TerminationTime")
        return 2 if "own_lease" in self.quirks else lease

    def _subscribe(self, request, prefix, consumer):
        lease = self._grant(request.content.findtext("{*}InitialTerminationTime"))
        if not consumer and "vague_no_pull" in self.quirks:
            raise Refusal("Action", "Action failed", 500)
        if self.subscription and "evicts" not in self.quirks:
            raise Refusal("CapabilityViolated", "Maximum number of subscribers reached", 500)
        self.made += 1
        subscription = Subscription(self.made, consumer, lease, time.monotonic() + lease)
        path, parameters = f"/onvif/subscription?index={self.made}", ""
        if "bare_ampersands" in self.quirks:
            path += "&kind=events"
        if "reference_parameter" in self.quirks:
            path, parameters = "/onvif/services", replies.subscription_id(self.made)
        if "no_reference" in self.quirks:
            path = "/onvif/events"
        subscription.address = self._base(for_subscription=True) + path
        self._subscription = subscription
        self._synchronize(subscription)
        name = f"{prefix}:{local_name(request.content)}Response"
        times = "".join(self._times("wsnt", subscription))
        reference = replies.elements("wsa", Address=escape(subscription.address)) + parameters
        if "flat_address" not in self.quirks:
            reference = replies.elements(prefix, SubscriptionReference=reference)
        return f"<{name}>{reference}{times}</{name}>"

    def _addressed(self, request):
        header = {name: request.xml.findtext(f"{{*}}Header/{{{NS['wsa']}}}{name}") for name in ADDRESSING}
        if "needs_addressing" in self.quirks and not all(header.values()):
            raise Refusal("InvalidArgs", "An addressing header is missing")
        subscription = self.subscription
        if not subscription or not subscription.address.endswith(request.path):
            raise Refusal("InvalidArgVal", "No such subscription")
        echoed = request.xml.findtext("{*}Header/{urn:test:camera}SubscriptionId")
        if "reference_parameter" in self.quirks and echoed != str(subscription.number):
            raise Refusal("InvalidArgVal", "No such subscription")
        if "no_host" in self.quirks and header["To"] != subscription.address:
            raise Refusal("InvalidArgVal", "To is not the subscription's address")
        if "other_port" in self.quirks and request.headers["Host"] not in subscription.address:
            raise Refusal("InvalidArgVal", "Subscriptions are on the other port")
        return subscription

    def _synchronize(self, subscription):
        if "forgets_state" not in self.quirks:
            subscription.queue += [self._event(*key, "Initialized", on) for key, on in self._state.items()]
            self._changed.notify_all()
        return "<tev:SetSynchronizationPointResponse/>"

    def _pull(self, subscription, content):
        wait = seconds(content.findtext("{*}Timeout"))
        limit = int(content.findtext("{*}MessageLimit"))
        if "max_timeout" in self.quirks and (wait > 1 or limit > 3):
            limits = replies.elements("tev", MaxTimeout="PT1S", MaxMessageLimit=3)
            detail = replies.elements("tev", PullMessagesFaultResponse=limits)
            raise Refusal("InvalidArgVal", "Out of range", detail=detail)
        if "small_pulls" in self.quirks and limit > 10:
            raise Refusal("InvalidArgVal", "Out of range")
        if "no_extension" not in self.quirks:
            subscription.expires = time.monotonic() + wait + subscription.lease
        cuts = self.quirks & {"cuts_polls", "empty_polls"}
        self._changed.wait_for(
            lambda: subscription.queue or self._subscription is not subscription, 0.4 if cuts else wait
        )
        if self.subscription is not subscription:
            raise Refusal("InvalidArgVal", "No such subscription")
        if cuts and not subscription.queue:
            return None if "cuts_polls" in cuts else ""
        batch, subscription.queue = subscription.queue[:limit], subscription.queue[limit:]
        content = "".join([*self._times("tev", subscription), *batch])
        return f"<tev:PullMessagesResponse>{content}</tev:PullMessagesResponse>"

    def _renew(self, subscription, content):
        subscription.expires = time.monotonic() + self._grant(content.findtext("{*}TerminationTime"))
        self.renewals += 1
        now, end = self._times("wsnt", subscription)
        return f"<wsnt:RenewResponse>{end}{now}</wsnt:RenewResponse>"

    def _unsubscribe(self, _):
        self._subscription = None
        self._changed.notify_all()
        return "<wsnt:UnsubscribeResponse/>"

    def _push(self):
        def due():
            subscription = self.subscription
            return subscription and subscription.consumer and subscription.queue and subscription

        while True:
            with self._changed:
                subscription = self._changed.wait_for(lambda: self._closed or due())
                if self._closed:
                    return
                batch, subscription.queue = subscription.queue, []
            if "lost_pushes" in self.quirks:
                continue
            body = wire.envelope(self.quirks, f"<wsnt:Notify>{''.join(batch)}</wsnt:Notify>")
            with suppress(OSError):
                wire.push(self.quirks, subscription.consumer, body)


def seconds(duration):
    minutes, rest = re.fullmatch(r"PT(?:(\d+)M)?(?:([\d.]+)S)?", duration).groups(0)
    return 60 * int(minutes) + float(rest)


if __name__ == "__main__":
    camera = Camera(*sys.argv[1:])
    print(f"{camera.url}/onvif/device_service, user {USER}, password {PASSWORD}", flush=True)
    for _, on in zip(sys.stdin, itertools.cycle([True, False]), strict=False):
        camera.motion(on)
        print("motion", "on" if on else "off", flush=True)
