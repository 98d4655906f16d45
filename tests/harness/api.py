"""A client of the management API."""

import json
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest


class ApiError(Exception):
    def __init__(self, reply):
        error = json.loads(reply.body)["error"]
        self.status, self.code, self.message = reply.status, error["code"], error["message"]
        super().__init__(f"HTTP {self.status} {self.code}: {self.message}")


@contextmanager
def api_refused(status, *words):
    """The block must raise an ApiError with that status, and with each of `words` in its message."""
    with pytest.raises(ApiError) as raised:
        yield
    assert raised.value.status == status, raised.value
    assert all(word in raised.value.message for word in words), raised.value


def id_of(address):
    return address.rpartition("/")[2]


class Api:
    """Api(daemon) or Api(daemon.client(login=...)). A path is what follows /api/v1/."""

    def __init__(self, client):
        self.client = client

    def get(self, path, /, **query):
        return self._call("GET", f"{path}?{urlencode(query)}")

    def delete(self, path, /, **query):
        return self._call("DELETE", f"{path}?{urlencode(query)}")

    def post(self, path, /, **body):
        return self._call("POST", path, json.dumps(body), {"Content-Type": "application/json"})

    def _call(self, method, path, body=None, headers=None):
        reply = self.client.request(method, f"/api/v1/{path}", body, headers)
        if reply.status >= 300:
            raise ApiError(reply)
        return json.loads(reply.body) if reply.body else None
