"""samples/handlers, with its own configuration."""

import re
import shutil
import sys

from harness.handlers import dead_letters
from harness.history import QUICK_RETRIES
from harness.tools import SOURCE

SAMPLE = SOURCE / "samples/handlers"


def test_orders_are_masked_and_checked(new_daemon, background, consumer):
    service = background(sys.executable, SAMPLE / "check_order.py", 0)
    service.wait_for_log("/check")
    settings = QUICK_RETRIES | {"handler.check.url": re.search(r"http://\S+", service.log)[0]}
    daemon = new_daemon(config=(SAMPLE / "wsnd.ini").read_text(), settings=settings, start=False)
    shutil.copy(SAMPLE / "mask-card.xsl", daemon.folder)
    daemon.start().subscribe(consumer)
    for attributes, quantity in ('test="yes"', 1), ("", 0), ("", "many"), ("", 5000), ("", 7):
        order = f"<Order {attributes}><quantity>{quantity}</quantity><card>4111111111111234</card></Order>"
        assert daemon.publish_bare("shop/Orders/New", order).status == 202
    assert [
        (each.holder.findtext("{*}Topic"), each.payload.get("approved"), each.payload.findtext("card"))
        for each in consumer.wait_for(2)
    ] == [("shop:Orders/Review", None, "****1234"), ("shop:Orders/New", "yes", "****1234")]
    assert "the order has no quantity" in dead_letters(daemon, 1)[0]["cause"]
    service.kill()
