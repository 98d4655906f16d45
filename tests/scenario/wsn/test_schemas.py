"""The check that every other test's replies and deliveries go through."""

import pytest

from harness import schemas
from harness.envelopes import SOAP11, SOAP12, Document, envelope, message, notify


@pytest.mark.skipif(not schemas.FOLDER, reason="WSND_SCHEMAS is not set, so no message was validated")
def test_the_official_schemas_tell_good_from_bad():
    def validate(body, soap):
        schemas.validate(Document({"Content-Type": "text/xml"}, envelope(body, soap=soap).encode()))

    for soap in SOAP11, SOAP12:
        validate(notify(message("t:A", 1)), soap)
        for bad in notify(), notify(message("t:A", "")), "<wsnt:SubscribeResponse/>":
            with pytest.raises(AssertionError, match="Missing child"):
                validate(bad, soap)
