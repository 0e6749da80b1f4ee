"""A running gateway, as its tests talk to it, and what they ask of it."""

import contextlib
import http.client
import http.server
import json
import re
import signal
import ssl

import numpy as np
import pytest

TOKENS = {name: f"{name}-0123456789abcdef" for name in ("alice", "bob", "small", "root")}
TLS = "[gateway]\ntls_certificate = gateway.crt\ntls_key = gateway.key\n"
TENANTS = f"""
[tenant alice]
token = {TOKENS["alice"]}
max_priority = high
[tenant bob]
token_file = bob.token
[tenant small]
token = {TOKENS["small"]}
max_memory = 8M
max_tasks = 2
[tenant root]
token = {TOKENS["root"]}
admin = yes
"""
ENDLESS = "/v1/tasks?function=probe.spin&param.ms=60000"
COPY = "/v1/tasks?function=probe.copy&input.in=u8"
SUM = "/v1/pipelines?type=u32&batch=4&function=probe.sum"
DIRECT = {"no_proxy": "*", "NO_PROXY": "*"}
RAMP = np.arange(400, dtype=np.int16)
MODES = pytest.mark.parametrize("mode", ["single", "multi", "stream"])


class Gateway:
    def __init__(self, process, url, folder):
        self.process, self.url, self.folder = process, url, folder
        self.port = int(url.rsplit(":", 1)[1])
        self.ending = 0

    def kill(self):
        self.ending = -signal.SIGKILL
        self.process.kill()
        self.process.wait()

    def connect(self):
        if self.url.startswith("http:"):
            made = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        else:
            trust = ssl.create_default_context(cafile=self.folder / "gateway.crt")
            made = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=trust)
        return contextlib.closing(made)

    def ask(self, method, target, body=None, tenant="alice", status=None, headers=None):
        """The answer, parsed if it is JSON. Without `status`, any success will do."""
        with self.connect() as connection:
            token = {"Authorization": f"Bearer {TOKENS.get(tenant, tenant)}"} if tenant else {}
            connection.request(method, target, body, {**token, **(headers or {})})
            answer = connection.getresponse()
            data = answer.read()
        assert answer.status == status if status else answer.status < 300, (answer.status, data)
        return json.loads(data) if answer.getheader("Content-Type") == "application/json" else data

    @contextlib.contextmanager
    def begin(self, method, target, length, headers=None, tenant="alice"):
        """Send only the headers."""
        with self.connect() as connection:
            connection.putrequest(method, target)
            connection.putheader("Authorization", f"Bearer {TOKENS[tenant]}")
            connection.putheader("Content-Length", length)
            for header in (headers or {}).items():
                connection.putheader(*header)
            connection.endheaders()
            yield connection

    def array(self, target):
        """An output's bytes, and its header Manycore-Result."""
        with self.connect() as connection:
            connection.request("GET", target, None, {"Authorization": f"Bearer {TOKENS['alice']}"})
            answer = connection.getresponse()
            data = answer.read()
        assert answer.status == 200, data
        return data, json.loads(answer.getheader("Manycore-Result"))

    def held(self):
        """Tasks and bytes that all tenants hold, summed."""
        metrics = self.ask("GET", "/metrics", tenant="root").decode()
        return sum(map(int, re.findall(r"^manycore_gateway_tenant_.* (\d+)$", metrics, re.M)))

    def options(self, tenant="alice"):
        (self.folder / "token").write_text(TOKENS.get(tenant, tenant))
        files = ["--token-file", self.folder / "token", "--cacert", self.folder / "gateway.crt"]
        return ["--host", self.url, *files]
