"""Certificates, and a broker that verifies and signs."""

from types import SimpleNamespace

import pytest

from harness.federation import new_broker
from harness.signing import new_authority, rsa_key


@pytest.fixture(scope="session")
def holders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("holders")
    authority = new_authority(folder)
    return SimpleNamespace(
        authority=authority,
        broker=authority.issue("CN=broker,O=Example", key=rsa_key()),
        ann=authority.issue("CN=ann,O=Example"),
        other_ann=authority.issue("CN=ann,O=Other"),
        bob=authority.issue("CN=bob,O=Example", key=rsa_key()),
        expired=authority.issue("CN=ann,O=Example", lasts=-60),
        foreign=new_authority(folder).issue("CN=ann,O=Example"),
    )


@pytest.fixture
def new_signing_broker(new_daemon, holders):
    """As new_broker(). Its first section is [wss], so the first text may go on with that."""

    def make(*sections, **options):
        wss = f"[wss]\ntrust = {holders.authority.public}\ncertificate = {holders.broker.path}\n"
        return new_broker(new_daemon, wss, *sections, **options)

    return make
