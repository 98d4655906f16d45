"""samples/production, as docs/security.md uses it, but on loopback."""

import os
import ssl

from harness.client import Client, refused
from harness.tools import BUILD, SOURCE, Port, run

DENIED = 5


def test_the_production_set_up_serves_each_role_and_nobody_else(own, background, consumer, tmp_path):
    folder, port = tmp_path / "my broker", own(Port())
    path = {"PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}"}
    run(SOURCE / "samples/production/prepare", folder, "127.0.0.1", env=path)
    assert [each for each in folder.iterdir() if each.stat().st_mode & 0o077] == []
    command = [BUILD / "wsnd", "--config", folder / "wsnd.ini"]
    run(*command, "--check-config")
    url = f"https://{port.address}"
    background(*command, "--listen", port.address, "--public-url", url).wait_for_log("listening on")

    def wsnctl(user, *arguments, **options):
        login = ["--user", user, "--password-file", folder / f"{user}.password"]
        env = {"WSND_URL": url, "WSND_CA": str(folder / "server.pem")}
        return run(BUILD / "wsnctl", *arguments, *login, env=env, **options).stdout.strip()

    pull_point = wsnctl("desk", "pull-point", "create")
    wsnctl("desk", "subscribe", pull_point, "m:Quotes//.")
    wsnctl("feed", "publish", "m:Quotes/ACME", "<price>126</price>")
    assert "126" in wsnctl("desk", "pull", pull_point, "--wait", "20s")
    assert "desk" in wsnctl("operator", "list", "--json")
    wsnctl("desk", "publish", "m:Quotes/ACME", "<price>1</price>", status=DENIED)
    wsnctl("feed", "pull", pull_point, status=DENIED)

    def client(user):
        password = (folder / f"{user}.password").read_text().strip()
        return nobody.client(login=(user, password))

    nobody = Client(url, trust=ssl.create_default_context(cafile=folder / "server.pem"))
    assert [nobody.get(each).status for each in ("/healthz", "/metrics")] == [200, 401]
    assert [client("monitor").get(each).status for each in ("/metrics", "/api/v1/status")] == [200, 403]
    with refused("SubscribeCreationFailedFault", "egress.allow"):
        client("desk").subscribe(consumer, "m:Quotes")
    assert '"outcome":"refused"' in (folder / "audit.log").read_text()
