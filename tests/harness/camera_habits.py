"""How the simulated camera can misbehave, and which of those habits public reports show for which maker.

A profile is a sketch from such reports, not a copy of any firmware: no physical camera was tried. It joins
the habits of several models. A quirk that is in no profile is a guess, or was reported of another maker.
"""

from dataclasses import dataclass

QUIRKS = {
    # Leases.
    "needs_lease": "refuses a subscription with no InitialTerminationTime",
    "needs_z": "refuses an absolute time that does not end in Z",
    "no_durations": "refuses a lease given as a duration",
    "short_durations": "grants two seconds for any duration",
    "own_lease": "grants two seconds, whatever is asked",
    "no_extension": "does not extend the lease at a pull",
    "no_renew": "has no Renew, and extends the lease at a pull",
    # Addresses.
    "needs_addressing": "answers 400 to a subscription's calls without Action, To and MessageID",
    "reference_parameter": "knows a subscription only by its SubscriptionId header",
    "flat_address": "hands out a subscription's Address with no SubscriptionReference around it",
    "bare_reference": "writes the address straight into the SubscriptionReference",
    "no_reference": "hands out no address, and serves the subscription at its event service",
    "no_host": "hands out a subscription address with no host, and wants that very text in To",
    "doubled_port": "hands out addresses with the port twice",
    "inner_port": "is behind port forwarding, and hands out a port that leads nowhere",
    "other_port": "serves subscriptions on a second port",
    "dead_port": "puts subscriptions on a second port, which does not answer",
    "http_addresses": "hands out http addresses, even when it is reached by https",
    # Pushing and pulling.
    "lost_pushes": "accepts Subscribe, and never sends",
    "no_push": "has no Subscribe",
    "no_pull": "has no CreatePullPointSubscription",
    "vague_no_pull": "refuses CreatePullPointSubscription, and does not say why",
    "dead_pull_point": "makes a pull point, and has no PullMessages",
    "evicts": "lets a new subscription take the place of the one that it has",
    "cuts_polls": "closes the connection of a long poll after a moment",
    "empty_polls": "ends a long poll with an empty body",
    "max_timeout": "refuses a pull of over a second or 3 messages, and names those limits",
    "small_pulls": "refuses a pull of over 10 messages, and names no limit",
    "forgets_state": "sends no Initialized events",
    # Topics and events.
    "simple_dialect": "labels a topic path with the Simple dialect",
    "run_on_dialect": "lets namespace declarations run into the Dialect attribute",
    "loose_topics": "ends its topics with //.",
    "empty_references": "gives each event a SubscriptionReference with an empty Address",
    "unwrapped_events": "puts tt:Message straight into the NotificationMessage",
    # XML.
    "undeclared_prefixes": "does not declare wsa, wsnt and ter",
    "undeclared_vendor_prefix": "puts an element with a prefix of its own into events, and never declares it",
    "zoneless_times": "writes UtcTime with no Z",
    "bad_times": "writes minute 61 in every time of its event service",
    "bad_bytes": "puts bytes that are not UTF-8 into events",
    "bare_ampersands": "does not escape &, in a rule's name or in an address",
    "unquoted_attributes": "writes wstop:topic=true and PropertyOperation=Changed",
    "bare_markup": "does not escape < or a quote in a rule's name",
    "unclosed_items": "does not close its SimpleItem elements",
    "trailing_bytes": "sends what is left in its buffer after the Envelope",
    "empty_faults": "gives no subcode and no reason for a fault, unless it is about the login",
    "repeated_attributes": "declares a prefix twice on the Envelope",
    "needs_compact": "answers with nothing to a request with line breaks between tags or without action=",
    # HTTP, in replies and in pushes.
    "space_after_version": "writes one space too many after HTTP/1.1",
    "space_before_colon": "writes its headers as Name : value",
    "bare_line_feeds": "ends the lines of a head with no carriage return",
    "repeated_length": "writes Content-Length twice",
    "long_length": "announces more bytes than it sends, and then hangs up",
    "long_length_kept_open": "announces more bytes than it sends, and keeps the connection",
    "short_length": "announces fewer bytes than it sends",
    # Optional calls.
    "no_get_services": "has GetCapabilities only",
    "cuts_clock": "hangs up on GetSystemDateAndTime",
    "echoes_requests": "sends the request's own head back for each call that a client can do without",
    # Logins.
    "secret_clock": "wants a login for GetSystemDateAndTime too",
    "open_services": "wants no login for GetServices, as ONVIF allows",
    "http_digest": "wants HTTP Digest with MD5, and ignores tokens",
    "http_digest_sha256": "the same with SHA-256",
    "http_digest_sess": "the same with MD5-sess",
    "digest_after_basic": "the same with MD5, offered after Basic in one header",
    "one_time_nonces": "the same with MD5, and challenges every call",
    "basic_only": "wants HTTP Basic, and nothing else",
}


@dataclass(frozen=True)
class Profile:
    """`events` are (topic, the items of Source, of Key and of Data); each has PropertyOperation="Changed".

    `reports` are GitHub issues that show some of them.
    """

    quirks: tuple
    events: tuple
    reports: str


VENDOR_NAMESPACES = {
    "tnsaxis": "http://www.axis.com/2009/event/topics",
    "tnshik": "http://www.hikvision.com/2011/event/topics",
}
RULE = {"VideoSourceConfigurationToken": "1", "Rule": "Drive"}

PROFILES = {
    "axis": Profile(
        ("simple_dialect", "reference_parameter", "needs_addressing", "http_digest"),
        (
            ("tnsaxis:CameraApplicationPlatform/VMD/Camera1ProfileANY", {}, {}, {"active": "1"}),
            ("tns1:Device/tnsaxis:Sensor/PIR", {"sensor": "0"}, {}, {"state": "1"}),
            ("tns1:Device/tnsaxis:IO/VirtualInput", {"port": "1"}, {}, {"active": "1"}),
            ("tnsaxis:Storage/Disruption", {"disk_id": "SD_DISK"}, {}, {"disruption": "1"}),
        ),
        "Kane610/axis#22, home-assistant/core#51157",
    ),
    "bosch": Profile(
        (),
        (("tns1:IVA/EnteringField/Zufahrt_1", {"Source": "1"}, {}, {"State": "true"}),),
        "home-assistant/core#166418",
    ),
    "dahua": Profile(
        ("long_length",),
        (
            ("tns1:Monitoring/OperatingTime/LastReboot", {}, {}, {"Status": "31-01-2030T12:00:00Z"}),
            ("tns1:RuleEngine/LineDetector/Crossed", RULE, {}, {"ObjectId": "12"}),
            ("tns1:VideoSource/tns1:Device/Trigger/DigitalInput", {"InputToken": "0"}, {}, {"State": "true"}),
        ),
        "home-assistant/core#148093, #59958, #140575",
    ),
    "hanwha": Profile(
        ("run_on_dialect",),  # which leaves the vendor's prefix undeclared
        (("tns1:VideoAnalytics/tnssamsung:MotionDetection", {"Window": "0"}, {}, {"Motion": "1"}),),
        "home-assistant/core#66493",
    ),
    "hikvision": Profile(
        ("space_after_version", "http_digest", "zoneless_times"),
        (
            ("tns1:VideoAnalytics/tnshik:MotionAlarm", {"Source": "1"}, {}, {"State": "TRUE"}),
            ("tns1:Device/Trigger/tnshik:AlarmIn", {"AlarmInToken": "1"}, {}, {"State": "true"}),
            ("tns1:RuleEngine/FieldDetector/ObjectsInside", RULE, {"ObjectId": "3"}, {"IsInside": "true"}),
            ("tns1:RuleEngine/CountAggregation/Counter", RULE, {"ObjectId": "1"}, {"Count": "1"}),
        ),
        "eyetowers/gonvif#1, home-assistant/core#140491, #48606",
    ),
    "reolink": Profile(
        ("no_pull", "forgets_state", "empty_faults"),
        (("tns1:RuleEngine/MyRuleDetector/PeopleDetect", {"Source": "000"}, {}, {"State": "true"}),),
        "fwestenberg/reolink_dev#100, xannor/ha_reolink_rest#5",
    ),
    "tapo": Profile(
        ("other_port", "cuts_polls", "echoes_requests", "unquoted_attributes", "forgets_state"),
        (
            ("tns1:RuleEngine/PeopleDetector/People", RULE, {}, {"IsPeople": "true"}),
            ("tns1:RuleEngine/CellMotionDetector/Intrusion", RULE, {}, {"IsIntrusion": "true"}),
        ),
        "agsh/onvif#312, home-assistant/core#109198, opensensor/lightNVR#333",
    ),
    "uniview": Profile(
        ("empty_references",),
        (("tns1:RuleEngine/LineDetector/Crossed", RULE, {}, {"ObjectId": "57"}),),
        "home-assistant/core#35916",
    ),
}
