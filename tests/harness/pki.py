"""A certificate authority, on the openssl command."""

import ssl

from .tools import require, run

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


class Authority:
    """`path` is its certificate. Each file that it issues holds a certificate and its key."""

    def __init__(self, folder, name):
        self.folder = folder
        self.name = name
        self.path = folder / f"{name}.pem"
        self._openssl(f"req -x509 {NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.pem")

    def issue(self, name, host="IP:127.0.0.1", expired=False):
        stem = f"{self.name}-{name}"
        request = self._openssl(
            f"req {NEW_KEY} -subj /CN={name} -addext subjectAltName={host} -keyout {stem}.pem"
        )
        signing = f"x509 -req -CA {self.name}.pem -CAkey {self.name}.key -copy_extensions copy"
        certificate = self._openssl(f"{signing} -days {-1 if expired else 2}", request)
        path = self.folder / f"{stem}.pem"
        path.write_text(certificate + path.read_text())
        return path

    def client_context(self, certificate=None):
        context = ssl.create_default_context(cafile=self.path)
        if certificate:
            context.load_cert_chain(certificate)
        return context

    def server_context(self, certificate, wants_certificate=False):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.path)
        context.load_cert_chain(certificate)
        context.verify_mode = ssl.CERT_REQUIRED if wants_certificate else ssl.CERT_NONE
        return context

    def _openssl(self, arguments, stdin=""):
        return run(require("openssl"), *arguments.split(), stdin=stdin, cwd=self.folder).stdout
