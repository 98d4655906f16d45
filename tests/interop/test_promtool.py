"""Prometheus's own checker reads /metrics."""

from harness.tools import require, run


def test_promtool_finds_no_fault(daemon):
    reply = daemon.get("/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert b"\nwsnd_messages_published_total 0\n" in reply.body
    checked = run(require("promtool"), "check", "metrics", stdin=reply.body.decode())
    assert checked.stdout + checked.stderr == ""
