"""How the simulated camera checks a login."""

import base64
import itertools
from datetime import datetime

from .onvif import digest_fields, http_digest, token_digest

USER, PASSWORD = "viewer", "yard&secret"
BASIC = 'Basic realm="Camera, digest too"'
ALGORITHMS = {
    "http_digest": "MD5",
    "http_digest_sha256": "SHA-256",
    "http_digest_sess": "MD5-sess",
    "digest_after_basic": "MD5",
    "one_time_nonces": "MD5",
}


class Refusal(Exception):
    def __init__(self, subcode, reason, status=400, headers=None, detail=""):
        self.subcode, self.reason, self.status = subcode, reason, status
        self.headers, self.detail = headers or {}, detail


class Login:
    """`failures` counts the refused requests that carried any credentials, as the strictest camera would."""

    def __init__(self, quirks):
        self.password = PASSWORD
        self.failures = 0
        self._quirks = quirks
        self._nonces = set()
        self._challenges = itertools.count()

    def forget_nonces(self):
        self._nonces.clear()

    def check(self, request, now):
        token = request.xml.find("{*}Header/{*}Security/{*}UsernameToken")
        algorithm = next((ALGORITHMS[quirk] for quirk in self._quirks if quirk in ALGORITHMS), None)
        try:
            if "basic_only" in self._quirks:
                raise Refusal("NotAuthorized", "Unauthorized", 401, {"WWW-Authenticate": BASIC})
            if algorithm:
                self._check_http_digest(request, algorithm)
            else:
                self._check_token(token, now)
        except Refusal:
            self.failures += token is not None or "Authorization" in request.headers
            raise

    def _check_token(self, token, now):
        if token is not None:
            user, digest, nonce, created = (
                token.findtext("{*}" + name) for name in ("Username", "Password", "Nonce", "Created")
            )
            timely = abs(datetime.fromisoformat(created).timestamp() - now) < 60
            right = (user, digest) == (USER, token_digest(base64.b64decode(nonce), created, self.password))
            if timely and right and nonce not in self._nonces:
                return self._nonces.add(nonce)
        raise Refusal("NotAuthorized", "Sender not Authorized")

    def _check_http_digest(self, request, algorithm):
        fields = digest_fields(request.headers.get("Authorization", "Digest "))
        use = (fields.get("nonce"), fields.get("nc"))
        known = use[0] in self._nonces and use not in self._nonces and fields["algorithm"] == algorithm
        right = known and fields["uri"] == request.path and fields["realm"] == "Camera, 1"
        uses = 1 if "one_time_nonces" in self._quirks else 5
        if right and fields["response"] == http_digest(fields, self.password) and int(use[1], 16) <= uses:
            return self._nonces.add(use)
        nonce = f"nonce{next(self._challenges)}"
        self._nonces.add(nonce)
        challenge = f'Digest realm="Camera, 1", qop="auth,auth-int", nonce="{nonce}", algorithm={algorithm}'
        if "digest_after_basic" in self._quirks:
            challenge = f"{BASIC}, {challenge}"
        raise Refusal("NotAuthorized", "Unauthorized", 401, {"WWW-Authenticate": challenge})
