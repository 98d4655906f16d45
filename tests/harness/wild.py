"""Requests shaped as real clients shape theirs. The data is invented."""

from dataclasses import dataclass, field

from .envelopes import (
    CONCRETE,
    FULL,
    NS,
    OASIS,
    SIMPLE,
    SOAP11,
    SOAP12,
    envelope,
    event,
    expression,
    filter_element,
    message,
    notify,
    reference,
    subscribe,
)

CONSUMER = "http://127.0.0.1:1/consumer"
ONVIF = "http://www.onvif.org/ver10/topics"
CONCRETE_SET = "http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet"
ITEM_FILTER = "http://www.onvif.org/ver10/tev/messageContentFilter/ItemFilter"
NO_HYPHEN = SIMPLE.replace("/t-1/", "/t1/")
URI_TOPIC = "http://127.0.0.1/Permits/2031/06:PermitIssued"
REGISTRY = "urn:oasis:names:tc:ebxml-regrep:xsd:rim:3.0"
CAMERA = {
    "tns1": ONVIF,
    "tt": "http://www.onvif.org/ver10/schema",
    "acme": "urn:acme",
    "codes": "urn:acme:codes",
}
SECURITY = (
    f'<Security xmlns="{OASIS}/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd" {{}}>'
    "<UsernameToken><Username>nobody</Username><Password>nothing</Password></UsernameToken></Security>"
).format


@dataclass
class Form:
    text: str
    media_type: str = "application/soap+xml; charset=utf-8"
    headers: dict = field(default_factory=dict)

    def send(self, client, consumer=CONSUMER):
        headers = {"Content-Type": self.media_type} | self.headers
        return client.post(self.text.replace(CONSUMER, consumer), headers=headers).checked()


def soap12(body, headers="", **namespaces):
    return envelope(body, headers, SOAP12, namespaces=namespaces)


def soap11(body):
    return Form(envelope(body, soap=SOAP11), "text/xml; charset=UTF-8", {"SOAPAction": '""'})


def asking(*terms):
    return f"<wsnt:Subscribe>{reference('wsnt:ConsumerReference', CONSUMER)}{''.join(terms)}</wsnt:Subscribe>"


def without_dialect(text):
    return text.replace(f' Dialect="{CONCRETE}"', "")


def camera_event(topic, number, state):
    items = f'<tt:Data><tt:SimpleItem Name="State" Value="{state}"/></tt:Data>'
    return message(
        topic, f'<tt:Message n="{number}" UtcTime="0000-00-00T25:61:00">{items}</tt:Message>', CONCRETE_SET
    )


def multipart(*parts):
    return (
        "".join(
            f"--cut\r\nContent-ID: <{name}>\r\nContent-Type: {kind}\r\n\r\n{body}\r\n"
            for name, kind, body in parts
        )
        + "--cut--\r\n"
    )


SUBSCRIBES = {
    "a token and no filter": Form(
        soap12(subscribe(CONSUMER, lease="PT600S"), SECURITY("") + "<wsa:To>http://127.0.0.1/other</wsa:To>"),
        headers={"SOAPAction": f'"{OASIS}/wsn/bw2/NotificationProducer/SubscribeRequest"'},
    ),
    "the consumer as ReplyTo": Form(
        soap12(
            subscribe(CONSUMER, lease="PT02M"),
            SECURITY('s:mustUnderstand="1"') + reference("wsa:ReplyTo", CONSUMER),
        ),
        f'application/soap+xml;charset=utf-8;action="{NS["wsnt"]}/Subscribe"',
    ),
    "a final slash": Form(
        soap12(
            f'<Subscribe xmlns="{NS["wsnt"]}/">'
            f"<ConsumerReference><Address>{CONSUMER}</Address></ConsumerReference></Subscribe>"
        )
    ),
    "an empty filter": Form(
        soap12(
            asking(
                "<wsnt:Filter/>",
                "<wsnt:InitialTerminationTime>\n 2098-07-06T05:04:03 </wsnt:InitialTerminationTime>",
            )
        )
    ),
    "a union": Form(
        soap12(
            subscribe(CONSUMER, "\n  o:VideoSource//.|o:AudioSource/Loud\n", dialect=CONCRETE_SET), o=ONVIF
        )
    ),
    "tns1 undeclared": Form(soap12(subscribe(CONSUMER, "tns1:Monitoring//.", dialect=CONCRETE_SET))),
    "an item filter": Form(
        soap12(
            subscribe(
                CONSUMER,
                filters=expression(
                    "wsnt:MessageContent", 'boolean(//tt:SimpleItem[@Value="open"])', ITEM_FILTER
                ),
            )
        )
    ),
    "a lost hyphen": Form(soap12(subscribe(CONSUMER, "ihe:FolderMetadata", dialect=NO_HYPHEN, lease="P7D"))),
    "a lost letter": soap11(subscribe(CONSUMER, "permits", dialect=SIMPLE.replace("docs.", "doc."))),
    "a URI as topic": soap11(subscribe(CONSUMER, URI_TOPIC, dialect=SIMPLE)),
    "no dialect": soap11(
        without_dialect(
            subscribe(CONSUMER, "permits", dialect=CONCRETE, selector="floors < 5", lease="PT0300S")
        )
    ),
    "the policy first": Form(
        envelope(
            asking(
                "<wsnt:SubscriptionPolicy><wsnt:UseRaw/></wsnt:SubscriptionPolicy>",
                filter_element("ships/cargo/baltic", CONCRETE),
            )
        )
    ),
    "wildcards": soap11(subscribe(CONSUMER, "ships/*/baltic | storms//.")),
    "a byte order mark": Form(
        "\ufeff"
        + soap12(
            subscribe(f" {CONSUMER}\n", "t:Letters", parameters="<t:Tray>12</t:Tray>"),
            '<wsa:Action s:mustUnderstand="true"> urn:a </wsa:Action><wsa:MessageID>uuid:42</wsa:MessageID>',
        )
    ),
}

REFUSED = {
    "a registry query": Form(
        soap12(subscribe(CONSUMER, "ihe:FolderMetadata", filters='<q:AdhocQuery id="urn:one"/>'), q=REGISTRY)
    ),
    "a draft envelope": Form(envelope(subscribe(CONSUMER), soap="http://www.w3.org/2001/12/soap-envelope")),
    "another language": Form(
        soap12(
            subscribe(
                CONSUMER,
                "t:A",
                filters='<wsnt:MessageContent Dialect="urn:test:sql"><t:Where/></wsnt:MessageContent>',
            )
        )
    ),
}

ATTACHED = event(
    12, '<t:Page><Include xmlns="http://www.w3.org/2004/08/xop/include" href="cid:page"/></t:Page>'
)
NOTIFIES = {
    "a camera's batch": Form(
        soap12(
            notify(
                camera_event("tns1:VideoSource/ImageTooDark", 1, "shut"),
                camera_event("tns1:AccessControl/Door", 2, "open"),
                camera_event("tns1:Monitoring/Fan", 3, "shut"),
            ),
            **CAMERA,
        )
    ),
    "a vendor's step": Form(
        soap12(
            notify(
                message(
                    "tns1:Monitoring/acme:Log", event(4, '<acme:Line xsi:type="codes:Fatal"/>'), CONCRETE_SET
                )
            ),
            **CAMERA,
        )
    ),
    "a trailing descent": Form(soap12(notify(camera_event("tns1:AudioSource/Loud//.", 5, "shut")), **CAMERA)),
    "no topic": Form(
        soap12(notify(message(None, 6, producer="urn:oid:2.999.1")), "<wsa:MessageID>42</wsa:MessageID>")
    ),
    "a relay": Form(
        soap12(
            notify(message("\n ihe:FolderMetadata\n", 7, NO_HYPHEN)).replace(
                "<wsnt:Topic ", reference("wsnt:SubscriptionReference", "urn:upstream") + "<wsnt:Topic "
            )
        ),
        "application/xml",
    ),
    "a URI as topic": soap11(notify(message(URI_TOPIC, 8, SIMPLE))),
    "no dialect": soap11(
        without_dialect(
            notify(
                *(
                    message("permits", f'<house n="{n}"><floors>{floors}</floors></house>')
                    for n, floors in [(9, 2), (10, 30)]
                )
            )
        )
    ),
    "a broken charset": Form(
        envelope(notify(message("ships/cargo/baltic", '<Ship n="11"/>', FULL))),
        "application/soap+xml;charset/utf-8",
    ),
    "an attachment": Form(
        multipart(
            (
                "first",
                'application/xop+xml; type="application/soap+xml"',
                soap12(notify(message("t:Letters", ATTACHED))),
            ),
            ("page", "image/png", "not a picture"),
        ),
        'multipart/related; type="application/xop+xml"; boundary=cut; start="<first>"',
    ),
}
