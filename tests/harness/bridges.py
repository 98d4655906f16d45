"""What the tests of all bridges look at."""

from .api import Api
from .tools import wait_until

QUICK = {"delivery.first_retry": "20ms", "federation.longest_retry": "200ms", "namespaces.t": "urn:test"}


def section(kind, name, **keys):
    return f"[{kind} {name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())


def bridges(broker):
    return Api(broker).get("bridges")["bridges"]


def wait_for_bridge(broker, error="", **members):
    """Returns the status of the only bridge, once it has these members, and `error` in its last error."""

    def found():
        statuses = bridges(broker)
        status = statuses[0] if len(statuses) == 1 else {}
        return members.items() <= status.items() and error in (status.get("last_error") or "") and status

    return wait_until(found, lambda: f"{members} {error} in {bridges(broker)}")


def dead_letters(broker, count):
    def found():
        letters = Api(broker).get("dead-letters")["dead_letters"]
        return len(letters) >= count and letters

    return wait_until(found, f"{count} dead letters")
