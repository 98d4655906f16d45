"""A simulated ONVIF camera that allows one subscription, and can misbehave as real ones are reported to.

To try it by hand: PYTHONPATH=tests /usr/bin/python3 -m harness.camera; each Enter switches motion on or off.
"""

import base64
import http.client
import itertools
import re
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import urlsplit

from . import camera_replies as replies
from .consumer import Consumer
from .envelopes import CONTENT_TYPES, NS, SOAP12, local_name
from .onvif import INPUT, MOTION, digest_fields, http_digest, timestamp, token_digest
from .tools import Port, wait_until

USER, PASSWORD = "viewer", "yard&secret"
GRACE = 20  # seconds that a subscription outlives its lease, so that a busy machine fails no test
ADDRESSING = ("Action", "To", "MessageID")

QUIRKS = {
    "needs_lease": "refuses a subscription with no InitialTerminationTime",
    "needs_z": "refuses an absolute time that does not end in Z",
    "no_durations": "refuses a lease given as a duration",
    "short_durations": "grants two seconds for any duration",
    "own_lease": "grants two seconds, whatever is asked",
    "no_extension": "does not extend the lease at a pull",
    "no_renew": "has no Renew, and extends the lease at a pull",
    "needs_addressing": "answers 400 to a subscription's calls without Action, To and MessageID",
    "reference_parameter": "knows a subscription only by its SubscriptionId header",
    "no_host": "hands out a subscription address with no host, and wants that very text in To",
    "doubled_port": "hands out addresses with the port twice",
    "inner_port": "is behind port forwarding, and hands out a port that leads nowhere",
    "other_port": "serves subscriptions on a second port",
    "dead_port": "puts subscriptions on a second port, which does not answer",
    "lost_pushes": "accepts Subscribe, and never sends",
    "no_push": "has no Subscribe",
    "cuts_polls": "closes the connection of a long poll after a moment",
    "forgets_state": "sends no Initialized events",
    "undeclared_prefixes": "does not declare wsa, wsnt and ter",
    "bad_times": "writes minute 61 in every time of its event service",
    "bad_bytes": "puts bytes that are not UTF-8 into events",
    "needs_compact": "answers with nothing to a request with line breaks between tags or without action=",
    "no_get_services": "has GetCapabilities only",
    "secret_clock": "wants a login for GetSystemDateAndTime too",
    "open_services": "wants no login for GetServices, as ONVIF allows",
    "http_digest": "wants HTTP Digest with MD5, and ignores tokens",
    "http_digest_sha256": "the same with SHA-256",
}


class Refusal(Exception):
    def __init__(self, subcode, reason, status=400, headers=None):
        self.subcode, self.reason, self.status, self.headers = subcode, reason, status, headers or {}


@dataclass
class Subscription:
    number: int
    consumer: str  # None for a pull point
    lease: float
    expires: float
    address: str = ""
    queue: list = field(default_factory=list)


class Camera:
    """`calls` holds the name of each operation that was sent to it; `made` counts its subscriptions."""

    def __init__(self, *quirks, clock_offset=0):
        assert set(quirks) <= set(QUIRKS), quirks
        self.quirks = set(quirks)
        self.clock_offset = clock_offset
        self.calls = []
        self.made = 0
        self.renewals = 0
        self.stream_uri = f"rtsp://{USER}:{PASSWORD}@127.0.0.1:8554/main"
        self._state = {(MOTION, "1"): False, (INPUT, "1"): False}
        self._subscription = None
        self._nonces = set()
        self._challenges = itertools.count()
        self._changed = threading.Condition()
        self._closed = False
        self._nowhere = Port()
        self._servers = [Consumer(self._respond, validate=False)]
        if "other_port" in quirks:
            self._servers.append(Consumer(self._respond, validate=False))
        self.port = self._servers[0].port.number
        self.url = f"http://127.0.0.1:{self.port}"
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
        name = "Gar\udce7on" if "bad_bytes" in self.quirks else "Garden"
        return replies.event(topic, source, operation, on, self._time(), name)

    def _times(self, prefix, subscription):
        now = f"<{prefix}:CurrentTime>{self._time()}</{prefix}:CurrentTime>"
        end = self._time(subscription.expires - time.monotonic())
        return now, f"<{prefix}:TerminationTime>{end}</{prefix}:TerminationTime>"

    def _envelope(self, body):
        omitted = ("wsa", "wsnt", "ter") if "undeclared_prefixes" in self.quirks else ()
        return replies.envelope(body, omitted).encode(errors="surrogateescape")

    def _base(self, for_subscription=False):
        port = self.port
        if "inner_port" in self.quirks or (for_subscription and "dead_port" in self.quirks):
            port = self._nowhere.number
        elif for_subscription:
            port = self._servers[-1].port.number
        host = "" if for_subscription and "no_host" in self.quirks else "127.0.0.1"
        return f"http://{host}" + f":{port}" * (2 if "doubled_port" in self.quirks else 1)

    # Requests.

    def _respond(self, request):
        name = local_name(request.content)
        self.calls.append(name)
        headers = {"Content-Type": CONTENT_TYPES[SOAP12]}
        sloppy = "action=" not in request.headers["Content-Type"] or re.search(rb"[^?]>\s+<", request.body)
        if sloppy and "needs_compact" in self.quirks:
            return 200, headers, b""
        try:
            if request.soap != SOAP12:
                raise Refusal("InvalidArgs", "SOAP 1.2 only")
            is_open = {
                "GetSystemDateAndTime": "secret_clock" not in self.quirks,
                "GetServices": "open_services" in self.quirks,
            }
            if not is_open.get(name):
                self._log_in(request)
            with self._changed:
                body = self._operate(name, request)
            return body and (200, headers, self._envelope(body))
        except Refusal as refusal:
            body = self._envelope(replies.fault(refusal.subcode, refusal.reason))
            return refusal.status, headers | refusal.headers, body

    def _log_in(self, request):
        if self.quirks & {"http_digest", "http_digest_sha256"}:
            return self._check_http_digest(request)
        token = request.xml.find("{*}Header/{*}Security/{*}UsernameToken")
        if token is not None:
            user, digest, nonce, created = (
                token.findtext("{*}" + name) for name in ("Username", "Password", "Nonce", "Created")
            )
            timely = abs(datetime.fromisoformat(created).timestamp() - self._now()) < 60
            right = (user, digest) == (USER, token_digest(base64.b64decode(nonce), created, PASSWORD))
            if timely and right and nonce not in self._nonces:
                return self._nonces.add(nonce)
        raise Refusal("NotAuthorized", "Sender not Authorized")

    def _check_http_digest(self, request):
        algorithm = "MD5" if "http_digest" in self.quirks else "SHA-256"
        fields = digest_fields(request.headers.get("Authorization", "Digest "))
        use = (fields.get("nonce"), fields.get("nc"))
        known = use[0] in self._nonces and use not in self._nonces and fields["algorithm"] == algorithm
        right = (
            known and fields["uri"] == request.path and fields["response"] == http_digest(fields, PASSWORD)
        )
        if right and int(use[1], 16) <= 5:
            return self._nonces.add(use)
        nonce = f"nonce{next(self._challenges)}"
        self._nonces.add(nonce)
        challenge = f'Digest realm="Camera, 1", qop="auth,auth-int", nonce="{nonce}", algorithm={algorithm}'
        raise Refusal("NotAuthorized", "Unauthorized", 401, {"WWW-Authenticate": challenge})

    def _operate(self, name, request):
        """Returns the reply's body, or None to cut the connection."""
        lacking = {"no_get_services": "GetServices", "no_renew": "Renew", "no_push": "Subscribe"}
        operations = {
            "GetSystemDateAndTime": lambda: replies.date_and_time(datetime.fromtimestamp(self._now(), UTC)),
            "GetServices": lambda: replies.services(self._base()),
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
        if name not in operations or name in map(lacking.get, self.quirks):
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
        if self.subscription:
            raise Refusal("CapabilityViolated", "Maximum number of subscribers reached", 500)
        self.made += 1
        subscription = Subscription(self.made, consumer, lease, time.monotonic() + lease)
        path, parameters = f"/onvif/subscription?index={self.made}", ""
        if "reference_parameter" in self.quirks:
            path, parameters = "/onvif/services", replies.subscription_id(self.made)
        subscription.address = self._base(for_subscription=True) + path
        self._subscription = subscription
        self._synchronize(subscription)
        name = f"{prefix}:{local_name(request.content)}Response"
        times = "".join(self._times("wsnt", subscription))
        return (
            f"<{name}><{prefix}:SubscriptionReference><wsa:Address>{subscription.address}</wsa:Address>"
            f"{parameters}</{prefix}:SubscriptionReference>{times}</{name}>"
        )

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
        if "no_extension" not in self.quirks:
            subscription.expires = time.monotonic() + wait + subscription.lease
        cuts = "cuts_polls" in self.quirks
        self._changed.wait_for(
            lambda: subscription.queue or self._subscription is not subscription, 0.4 if cuts else wait
        )
        if self.subscription is not subscription:
            raise Refusal("InvalidArgVal", "No such subscription")
        if cuts and not subscription.queue:
            return None
        limit = int(content.findtext("{*}MessageLimit"))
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
            target = urlsplit(subscription.consumer)
            body = self._envelope(f"<wsnt:Notify>{''.join(batch)}</wsnt:Notify>")
            with suppress(OSError), closing(http.client.HTTPConnection(target.netloc, timeout=30)) as link:
                link.request("POST", target.path, body, {"Content-Type": CONTENT_TYPES[SOAP12]})
                link.getresponse().read()


def seconds(duration):
    minutes, rest = re.fullmatch(r"PT(?:(\d+)M)?(?:([\d.]+)S)?", duration).groups(0)
    return 60 * int(minutes) + float(rest)


if __name__ == "__main__":
    camera = Camera()
    print(f"{camera.url}/onvif/device_service, user {USER}, password {PASSWORD}", flush=True)
    for _, on in zip(sys.stdin, itertools.cycle([True, False]), strict=False):
        camera.motion(on)
        print("motion", "on" if on else "off", flush=True)
