"""The container images and the package for arm64, as ./bootstrap check-image makes them.

buildah runs an image in a chroot, as the image's user and with its environment, on this machine's network.
"""

import hashlib
import json
import os
import re
import shutil
import signal
import ssl
import tarfile
import tempfile
from pathlib import Path

import pytest
import yaml

from harness.camera import PASSWORD, USER, Camera
from harness.client import Client
from harness.handlers import signing
from harness.mosquitto import Mosquitto
from harness.pki import Authority
from harness.process import Process
from harness.tools import BUILD, SOURCE, Port, debian_package, require, run, unavailable, wait_until

NATIVE, ARM = BUILD / "wsnd-image.tar", BUILD / "wsnd-image-arm64.tar"
QEMU = "qemu-aarch64-static"
ADMIN = ("admin", "s3cret; #ü")


def read_archive(path):
    """The image's configuration, once every digest has been checked."""
    if not path.exists():
        unavailable(f"{path.name} is not built; run ./bootstrap check-image")
    with tarfile.open(path) as archive:

        def blob(descriptor):
            data = archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
            found = f"sha256:{hashlib.sha256(data).hexdigest()}", len(data)
            assert found == (descriptor["digest"], descriptor["size"])
            return data

        (image,) = json.load(archive.extractfile("index.json"))["manifests"]
        assert image["mediaType"] == "application/vnd.oci.image.manifest.v1+json"
        manifest = json.loads(blob(image))
        (docker,) = json.load(archive.extractfile("manifest.json"))
        layers = [archive.extractfile(each).read() for each in docker["Layers"]]
        assert layers == [blob(each) for each in manifest["layers"]]
        assert archive.extractfile(docker["Config"]).read() == blob(manifest["config"])
        return json.loads(blob(manifest["config"]))


class Container:
    def __init__(self, archive):
        self.config = read_archive(archive)["config"]
        self.folder = Path(tempfile.mkdtemp())
        self.folder.chmod(0o755)
        self.port = Port()
        self.env = {"WSND_SERVER_LISTEN": self.port.address}
        self.pid = None
        self._buildah = [require("buildah"), "--storage-driver", "vfs"]
        self._buildah += ["--root", self.folder / "storage", "--runroot", self.folder / "run"]
        self._name = run(*self._buildah, "from", "--quiet", f"oci-archive:{archive}").stdout.strip()
        self.root = Path(run(*self._buildah, "mount", self._name).stdout.strip())
        # As an engine does, a new volume starts as a copy of what the image has there.
        self.volume = self.folder / "volume"
        run("cp", "-a", self.root / "var/lib/wsnd", self.volume)
        self._lead = []
        if archive == ARM:
            self._lead = [f"/{QEMU}"]
            shutil.copy(require(QEMU), self.root)

    def _command(self, *words):
        options = ["--isolation", "chroot", "--volume", f"{self.volume}:/var/lib/wsnd"]
        options += [f"--env={key}={value}" for key, value in self.env.items()]
        return *self._buildah, "run", *options, self._name, "--", *self._lead, *words

    def run(self, *words, **options):
        return run(*self._command(*words), **options)

    def check_health(self, **options):
        kind, *words = self.config["Healthcheck"]["Test"]
        assert kind == "CMD"
        return self.run(*words, **options)

    def start(self):
        self.process = Process(self.folder / "log", *self._command(*self.config["Entrypoint"])).spawn()
        self.process.wait_for_log("listening on")
        self.pid = self.process.pid
        while children := [
            each for task in Path(f"/proc/{self.pid}/task").iterdir() for each in self._children(task)
        ]:
            (self.pid,) = children
        return Client(f"http://{self.port.address}", login=ADMIN)

    @staticmethod
    def _children(task):
        return [int(each) for each in (task / "children").read_text().split()]

    def stop(self):
        """An engine sends SIGTERM to the program itself."""
        os.kill(self.pid, signal.SIGTERM)
        self.pid = None
        assert self.process.wait() == 0, self.process.log
        assert "stopped" in self.process.log

    def close(self):
        if self.pid:
            self.stop()
        self.port.close()
        run(*self._buildah, "rm", self._name)
        shutil.rmtree(self.folder)


@pytest.fixture(params=[NATIVE, ARM], ids=["native", "arm64"])
def container(request, own):
    return own(Container(request.param))


@pytest.fixture
def native(own):
    return own(Container(NATIVE))


def test_the_image_declares_its_processor_user_and_volume():
    image = read_archive(ARM)
    assert (image["os"], image["architecture"]) == ("linux", "arm64")
    assert image["config"]["User"] == "65532:65532"
    assert list(image["config"]["Volumes"]) == ["/var/lib/wsnd"]


def test_started_with_nothing_it_says_in_one_sentence_what_to_set(native):
    native.env = {}
    result = native.run(*native.config["Entrypoint"], status=1)
    (line,) = (each for each in result.stderr.splitlines() if re.match(r"\d{4}-", each))  # not buildah's
    assert "WSND_USER_ADMIN_PASSWORD" in line and "WSND_AUTH_ANONYMOUS=yes" in line and ". " not in line
    assert list(native.volume.iterdir()) == []


def test_it_keeps_its_store_in_the_volume_is_healthy_and_stops_cleanly(container):
    container.env["WSND_USER_ADMIN_PASSWORD"] = ADMIN[1]
    assert "no broker answers" in container.check_health(status=1).stderr
    client = container.start()
    assert Path(f"/proc/{container.pid}").stat().st_uid == 65532
    assert container.check_health().stdout == "ok\n"
    assert client.client(login=("admin", "wrong")).get("/metrics").status == 401
    pull_point = client.create_pull_point()
    client.subscribe(pull_point, "t:Orders")
    label = {"Content-Type": "text/xml; charset=Shift_JIS"}  # which iconv loads a module for
    assert client.publish_bare("news", "<a>表</a>".encode("shift_jis"), label).status == 202
    client.publish("t:Orders", 1)
    container.stop()

    client = container.start()
    assert [each.number for each in client.pull(pull_point)] == [1]
    container.env |= {"WSND_USER": "admin", "WSND_PASSWORD": ADMIN[1]}
    assert "表" in container.run("/usr/bin/wsnctl", "current", "news").stdout
    assert (container.volume / "wsnd.db").exists()


def test_it_trusts_the_usual_authorities_and_runs_stylesheets(native, new_consumer, tmp_path):
    bundle = native.root / "etc/ssl/certs/ca-certificates.crt"
    assert len(ssl.create_default_context(cafile=bundle).get_ca_certs()) > 100
    # No public server can be reached from a test, so one more authority shows that this file is what is read.
    authority = Authority(tmp_path, "test")
    bundle.write_text(bundle.read_text() + authority.path.read_text())
    consumer = new_consumer(tls=authority.server_context(authority.issue("consumer", "DNS:localhost")))
    (native.root / "a.xsl").write_text(signing("a"))
    native.env |= {
        "WSND_AUTH_ANONYMOUS": "yes",
        "WSND_NAMESPACES_T": "urn:test",
        "WSND_HANDLER_TOPICS": "t:Orders",
        "WSND_HANDLER_XSLT": "/a.xsl",
        "WSND_CONSUMER_TOPICS": "t:Orders",
        "WSND_CONSUMER_URL": consumer.url.replace("127.0.0.1", "localhost"),
    }
    native.start().publish("t:Orders", 1)
    assert consumer.wait_for(1)[0].payload.get("seen") == "a"


def test_the_compose_file_takes_a_camera_to_mosquitto(native, own, tmp_path):
    passwords = tmp_path / "passwords"
    run(require("mosquitto_passwd"), "-b", "-c", passwords, "home", "mqtt secret")
    mosquitto = own(Mosquitto(tmp_path / "mosquitto", f"password_file {passwords}", anonymous=False))
    mosquitto.login = ["-u", "home", "-P", "mqtt secret"]
    camera = own(Camera())
    given = {
        "CAMERA_HOST": camera.url.removeprefix("http://"),
        "CAMERA_USER": USER,
        "CAMERA_PASSWORD": PASSWORD,
        "ADMIN_PASSWORD": ADMIN[1],
        "MQTT_PASSWORD": "mqtt secret",
    }
    service = yaml.safe_load((SOURCE / "samples/compose/compose.yaml").read_text())["services"]["wsnd"]
    assert (
        SOURCE / "samples/compose" / service["build"]["context"] / service["build"]["dockerfile"]
    ).exists()
    for key, value in service["environment"].items():
        value = re.sub(r"\$\{(\w+):\?\}", lambda found: given[found[1]], value)
        native.env[key] = value.replace("mqtt://mosquitto", mosquitto.url)

    heard = mosquitto.listen("#")
    native.start()
    heard.wait_for_last("wsnd/yard/status", b"online")
    camera.motion(True)
    wait_until(lambda: any(b'"IsMotion":"true"' in each.payload for each in heard.messages), "the motion")
    wait_until(lambda: any(each.topic.startswith("homeassistant/") for each in heard.messages), "discovery")


def test_the_package_for_arm64_names_its_libraries_and_runs(tmp_path):
    package = debian_package("arm64")
    assert run("dpkg-deb", "--field", package, "Architecture").stdout == "arm64\n"
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(each in depends for each in ("libc6 (>=", "libxml2 (>=", "libgsoap", "libqpid-proton"))
    run("dpkg-deb", "--extract", package, tmp_path)
    assert (tmp_path / "usr/share/man/man8/wsnd.8.gz").exists()
    command = [require(QEMU), "-L", BUILD / "sysroot/arm64", tmp_path / "usr/bin/wsnd"]
    topics = tmp_path / "usr/share/wsnd/topics"
    run(*command, "--config", tmp_path / "etc/wsnd/wsnd.ini", "--topics", topics, "--check-config")
