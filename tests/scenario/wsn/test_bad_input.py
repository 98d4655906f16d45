"""A bad request gets a fault that names the cause, nothing is stored, and the broker goes on."""

from harness.client import Reply, refused
from harness.envelopes import SOAP12, envelope, event, message, notify


def notify_of(payload, **options):
    return envelope(notify(message("t:A", payload)), **options)


def test_bad_requests_are_refused_and_leave_nothing(daemon, consumer):
    daemon.subscribe(consumer)
    attributes = " ".join(f'a{i}="1"' for i in range(5000))
    cases = [
        ("Sender", "", ""),
        ("Sender", "", "not XML"),
        ("Sender", "", notify_of(0)[:-20]),
        ("Sender", "does not match", notify_of("<a></b>")),
        ("Sender", "nowhere", notify_of("<nowhere:a/>")),
        ("Sender", "UTF-8", notify_of(event(0, "?")).encode().replace(b"?", b"\xff")),
        ("Sender", "DOCTYPE", '<!DOCTYPE a [<!ENTITY e "x">]>' + notify_of("<a>&e;</a>")),
        ("Sender", "max_depth", notify_of("<a>" * 300 + "</a>" * 300)),
        ("Sender", "max_attributes", notify_of(f"<a {attributes}/>")),
        ("Sender", "Message", notify_of("")),
        ("Sender", "Message", notify_of("<a/><b/>")),
        ("Sender", "NotificationMessage", envelope(notify())),
        ("Sender", "Odd", envelope("<t:Odd/>")),
        ("Sender", "Body", envelope("")),
        ("Sender", "ConsumerReference", envelope("<wsnt:Subscribe/>")),
        ("MustUnderstand", "Odd", notify_of(0, headers='<t:Odd s:mustUnderstand="1"/>')),
        ("VersionMismatch", "urn:soap:3", notify_of(0, soap="urn:soap:3")),
    ]
    for code, word, body in cases:
        with refused(code, word):
            daemon.post(body).checked()
    with refused("Sender") as raised:
        daemon.client(soap=SOAP12).post("not XML").checked()
    assert raised.value.reply.soap == SOAP12
    daemon.publish("t:A", event(1, "<a>" * 200 + "</a>" * 200))
    assert consumer.wait_for_number(1) == [1]


def test_a_body_over_the_limit_is_refused_before_it_is_sent(daemon):
    connection = daemon.connect()
    connection.request("POST", "/wsn", None, {"Content-Type": "text/xml", "Content-Length": (16 << 20) + 1})
    response = connection.getresponse()
    with refused("Sender", "max_body_size"):
        Reply(response.status, response.headers, response.read()).checked()
    connection.close()
    assert response.status == 413


def test_limits_are_the_operators_to_set(new_daemon, consumer):
    daemon = new_daemon(settings={"limits.max_messages_per_notify": 2, "limits.max_expression_length": 64})
    daemon.publish("t:A", 1, 2)
    with refused("Sender", "max_messages_per_notify"):
        daemon.publish("t:A", 1, 2, 3)
    with refused("InvalidTopicExpressionFault", "max_expression_length"):
        daemon.subscribe(consumer, "t:" + "A" * 64)
    with refused("InvalidMessageContentExpressionFault", "max_expression_length"):
        daemon.subscribe(consumer, selector="a" * 65)


def test_other_paths_and_methods_get_plain_http_errors(daemon):
    assert daemon.get("/nothing-here").status == 404
    assert daemon.request("DELETE", "/wsn").status == 405
    assert daemon.request("POST", "/healthz", "").status == 405
