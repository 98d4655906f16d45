"""PHP, Metro, Axis2, Mono, suds and sdc11073, as they are shipped.

Each client tells one story. It subscribes a consumer and a pull point to events with n > 1, and publishes 1
and 2. It pauses the pull point's subscription, publishes 3, resumes, renews, and unsubscribes twice.
"""

import pytest

from harness import envelopes, toolkits
from harness.api import Api, id_of
from harness.federation import link, links, new_broker, wait_for_links
from harness.toolkits import PEERS, Service, broker_wsdl
from harness.tools import SOURCE, require, run, wait_until

STORY = {
    "pulled": "[2]",
    "paused": "[]",
    "resumed": "[3]",
    "renewed": "2099-01-01T00:00:00Z",
    "fault": "ResourceUnknownFault",
}
STYLED = '<?xml-stylesheet href="event.xsl"?><Event n="4"><?page break?></Event>'


def tell(toolkit, wsdl, consumer):
    output = run(*toolkit.client, wsdl, consumer.url, timeout=toolkits.SLOW).stdout
    return dict(line.split(": ", 1) for line in output.splitlines())


def wait_for_line(service, line):
    wait_until(lambda: line in service.lines, lambda: f"{line!r} in {service.lines}\n{service.log[-3000:]}")


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", ["php", "metro", "axis2", "mono"])
def test_a_generated_client_and_consumer(daemon, own, tmp_path, name):
    toolkit = getattr(toolkits, name)(daemon)
    service = own(Service(tmp_path / "service", toolkit)).ready()
    assert tell(toolkit, broker_wsdl(daemon), service) == STORY
    daemon.publish_bare("news", STYLED)
    wait_until(
        lambda: len(service.lines) >= 3, lambda: f"three events: {service.lines}\n{service.log[-3000:]}"
    )
    assert sorted(service.lines) == ["2 on news", "3 on news", "4 on news"]  # one-way calls run side by side


def test_suds(daemon, consumer):
    assert tell(toolkits.suds(daemon), broker_wsdl(daemon), consumer) == STORY
    assert consumer.wait_for_number(3) == [2, 3]


@pytest.mark.parametrize("name", ["php", "suds"])
def test_a_client_that_reads_the_single_wsdl(daemon, consumer, name):
    assert tell(getattr(toolkits, name)(daemon), f"{daemon.endpoint}?singleWsdl", consumer) == STORY
    assert consumer.wait_for_number(3) == [2, 3]


@pytest.fixture
def wcf(daemon, own, tmp_path):
    return own(Service(tmp_path / "service", toolkits.mono(daemon))).ready()


def test_wcf_is_delivered_to_when_its_subscriber_named_no_action(daemon, wcf):
    daemon.wsnctl("subscribe", wcf.url, "news")
    daemon.publish("news", 1)
    wait_for_line(wcf, "1 on news")
    assert Api(daemon).get("subscriptions")["subscriptions"][0]["delivery"]["last_error"] is None


def test_a_link_subscribes_renews_and_unsubscribes_at_wcf(wcf, new_daemon, consumer):
    near = new_broker(new_daemon)
    near.subscribe(consumer, "t:News")
    near.configure(link("wcf", wcf.url, "t:News"))
    assert near.reload()
    assert consumer.wait_for_number(1) == [1]
    wait_for_links(near)
    wait_for_line(wcf, "Renew")
    assert links(near)["wcf"]["last_error"] is None
    near.configure("")
    assert near.reload()
    wait_for_line(wcf, "Unsubscribe")


def test_wcf_publishes_on_demand(daemon, wcf, consumer):
    subscription = daemon.subscribe(consumer, "t:News")
    terms = envelopes.reference("br:PublisherReference", wcf.url)
    terms += envelopes.expression("br:Topic", "t:News", envelopes.CONCRETE) + "<br:Demand>true</br:Demand>"
    reply = daemon.call(f"<br:RegisterPublisher>{terms}</br:RegisterPublisher>")
    registration = reply.text("//br:PublisherRegistrationReference/wsa:Address")
    consumer.wait_for_number(1)
    daemon.pause(subscription)
    wait_for_line(wcf, "PauseSubscription")
    daemon.resume(subscription)
    assert consumer.wait_for_number(2) == [1, 2]
    daemon.call("<br:DestroyRegistration/>", registration)
    wait_for_line(wcf, "Unsubscribe")


@pytest.mark.timeout(900)
def test_sdc11073_gets_the_reports_that_it_names(daemon, background):
    def action(report):
        return f"http://standards.ieee.org/downloads/11073/11073-20701-2018/StateEventService/{report}"

    python = toolkits.python_with(PEERS / "sdc/requirements.txt")
    wanted = action("EpisodicMetricReport"), action("EpisodicAlertReport")
    subscriber = background(python, PEERS / "sdc/subscriber.py", daemon.endpoint, *wanted)
    wait_until(lambda: "listening at" in subscriber.output, lambda: subscriber.output + subscriber.log)
    manager = subscriber.output.split()[-1]

    for version, report in enumerate(
        ["EpisodicMetricReport", "EpisodicComponentReport", "EpisodicAlertReport"]
    ):
        namespace = "http://standards.ieee.org/downloads/11073/11073-10207-2017/message"
        body = f'<{report} xmlns="{namespace}" MdibVersion="{version}" SequenceId="urn:test:run"/>'
        daemon.publish_bare("ward", envelopes.envelope(body, action=action(report)))
    wait_until(lambda: "AlertReport" in subscriber.output, lambda: subscriber.output + subscriber.log)
    Api(daemon).delete(f"subscriptions/{id_of(manager)}")
    assert subscriber.wait() == 0, subscriber.log
    assert subscriber.output.splitlines() == [
        "granted: 600",
        "renewed: 1200",
        "still running: True",
        "unsubscribed: True",
        f"listening at {manager}",
        "EpisodicMetricReport 0",
        "EpisodicAlertReport 2",
        "ended: SourceCancelling",
    ]


def test_the_php_sample(daemon):
    toolkits.php(daemon)
    result = run("php", SOURCE / "samples/php/client.php", env={"WSND_URL": daemon.url})
    assert result.stdout.splitlines() == ["m:Quotes/ACME 126"]


@pytest.mark.timeout(900)
def test_the_java_sample(daemon, tmp_path):
    require("mvn")
    result = run(SOURCE / "samples/java/run", tmp_path, env={"WSND_URL": daemon.url}, timeout=toolkits.SLOW)
    assert result.stdout.splitlines() == ["quotes/ACME 126"]
