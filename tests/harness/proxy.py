"""A daemon that stands in front of simulated cameras."""

from .api import Api
from .camera import PASSWORD, USER
from .onvif import OnvifClient
from .tools import BUILD, Port, run, wait_until

QUICK_RETRIES = {"delivery.first_retry": "20ms", "delivery.longest_retry": "200ms"}


class Proxy:
    """One [camera NAME] of a daemon that has not started. `keys` are further keys of that section."""

    def __init__(self, daemon, camera, name="yard", password=PASSWORD, **keys):
        self.daemon = daemon
        self.camera = camera
        self.name = name
        self.port = Port()
        self.url = f"http://{self.port.address}"
        self.client = OnvifClient(self.url)
        self.api = Api(daemon)
        (daemon.folder / f"{name}.secret").write_text(password + "\n")
        given = {
            "url": f"{camera.url}/onvif/device_service",
            "user": USER,
            "password_file": f"{name}.secret",
            "listen": self.port.address,
        }
        lines = "".join(f"{key} = {value}\n" for key, value in (given | keys).items() if value)
        daemon.configure(f"{daemon.config.read_text()}\n[camera {name}]\n{lines}")

    @property
    def status(self):
        found = [each for each in self.api.get("cameras")["cameras"] if each["name"] == self.name]
        return found[0] if found else {}

    def wait_for(self, **members):
        """Returns the status, once it has these members."""
        return self._wait(lambda status: members.items() <= status.items(), members)

    def wait_for_error(self, words):
        return self._wait(lambda status: words in (status.get("last_error") or ""), words)

    def wait_for_note(self, words):
        return self._wait(lambda status: words in (status.get("note") or ""), words)

    def wait_for_events(self, count):
        return self._wait(lambda status: status.get("events", 0) >= count, f"{count} events")

    def _wait(self, holds, what):
        return wait_until(lambda: holds(status := self.status) and status, lambda: f"{what} in {self.status}")

    def close(self):
        self.port.close()


def add_user(daemon, name, password, role):
    """In users.db, with what a digest needs."""
    users = daemon.folder / "users.db"
    run(BUILD / "wsnctl", "passwd", users, name, "--roles", role, "--digest", stdin=password + "\n")
