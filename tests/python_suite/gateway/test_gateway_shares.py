"""No tenant or stranger keeps another out, with the gateway's default limits."""

import contextlib
import json
import re
import select
import socket

import pytest
from gateways import COPY, ENDLESS, SUM, TOKENS

MIB = 1 << 20


def tenants(**keys):
    return "".join(f"[tenant {name}]\ntoken = {TOKENS[name]}\n{keys[name]}\n" for name in keys)


def fill(gateway, tenant, target, body):
    """Create work until that is refused. Gives the URLs, and the refusal."""
    urls = []
    while True:
        with gateway.begin("POST", target, len(body), tenant=tenant) as connection:
            connection.send(body)
            answer = json.load(connection.getresponse())
        if "error" in answer:
            return urls, answer
        urls.append(answer["url"])


def copies(gateway, tenant, size):
    body = bytes(range(256)) * (size // 256)
    url = gateway.ask("POST", COPY, body, tenant)["url"]
    same = gateway.ask("GET", url + "/outputs/out?wait=60s", tenant=tenant) == body
    gateway.ask("DELETE", url, tenant=tenant)
    return same


def closed(sockets):
    watch = select.poll()
    for each in sockets:
        watch.register(each, select.POLLRDHUP)
    return len(watch.poll(0))


@pytest.mark.parametrize(
    ("target", "size", "count"),
    [(COPY, MIB, 11), (COPY, 1, 45), (SUM + "&max_memory=2M", 0, 11), (SUM, 0, 4)],
    ids=["large", "tiny", "pipelines", "default pipelines"],
)
def test_tenant_within_its_quota_cannot_fill_the_pool(serve, start_daemon, target, size, count):
    """Of 30 MiB, each is kept 7.5. Even a byte takes a quarter of a MiB."""
    daemon = start_daemon(config="[users]\nmax_memory = 32M\n", backend="cpu")
    with serve(daemon, tenants(alice="", bob="")) as gateway:
        urls, refusal = fill(gateway, "alice", target, bytes(size))
        assert (len(urls), refusal["error"]) == (count, "full")
        assert "alice's share" in refusal["message"]
        assert copies(gateway, "bob", 3 * MIB)
        assert "shares" in gateway.ask("POST", COPY, bytes(23 * MIB), "bob", 413)["message"]
        for url in urls:
            gateway.ask("DELETE", url)
        assert copies(gateway, "bob", 11 * MIB)


def test_shares_go_by_weight_and_never_pass_a_quota(serve, start_daemon):
    """Of 30 MiB, bob is kept 12, and small 1 where its weight would give it 1.5."""
    daemon = start_daemon(config="[users]\nmax_memory = 32M\n", backend="cpu")
    with serve(daemon, tenants(alice="", bob="weight = 8", small="max_memory = 1M")) as gateway:
        assert len(fill(gateway, "alice", SUM + "&max_memory=1M", b"")[0]) == 17
        assert len(fill(gateway, "bob", SUM + "&max_memory=1M", b"")[0]) == 12


@pytest.mark.parametrize("kind", ["task", "pipeline"])
def test_daemon_learns_each_tenants_weight(serve, start_daemon, kind):
    settings = tenants(alice="", bob="weight = 3", root="admin = yes")
    with serve(start_daemon(backend="cpu"), settings) as gateway:
        for tenant in ("alice", "bob"):
            if kind == "task":
                assert copies(gateway, tenant, 256)
            else:
                url = gateway.ask("POST", SUM, tenant=tenant)["url"]
                gateway.ask("PUT", url + "/batches/0", bytes(4), tenant)
                gateway.ask("GET", url + "/results/0?wait=60s", tenant=tenant, status=200)
        lines = gateway.ask("GET", "/v1/status", tenant="root")["usage"]["tenants"]
    assert {line["tenant"]: line["weight"] for line in lines} == {"alice": 1, "bob": 3}


def test_metrics_count_usage_and_a_tenant_sees_only_its_own(serve, start_daemon):
    def samples(tenant):
        text = gateway.ask("GET", "/metrics", tenant=tenant).decode()
        found = re.findall(r"^manycore_((?:user|tenant|function)_.*) (.*)$", text, re.M)
        return {re.sub(r'user="[^"]*"', "U", name): float(value) for name, value in found}

    settings = tenants(alice="", bob="", root="admin = yes")
    with serve(start_daemon(backend="cpu"), settings) as gateway:
        assert all(copies(gateway, tenant, 256) for tenant in ("alice", "alice", "bob"))
        gateway.ask("POST", ENDLESS + "&timeout=5ms&wait=60s", tenant="bob")
        every, bobs = samples("root"), samples("bob")
        usage = gateway.ask("GET", "/v1/status", tenant="bob")["usage"]
    counts = {
        "user_tasks_total{U}": 4,
        'tenant_tasks_total{U,tenant="alice"}': 2,
        'tenant_failed_total{U,tenant="alice"}': 0,
        'tenant_failed_total{U,tenant="bob"}': 1,
        'function_tasks_total{function="probe.copy"}': 3,
    }
    assert {name: every[name] for name in counts} == counts
    assert every['function_busy_seconds_total{function="probe.spin"}'] > 0
    assert bobs['tenant_gpu_seconds_total{U,tenant="bob"}'] > 0
    assert set(bobs) == {name for name in every if '"bob"' in name}
    assert [len(usage[key]) for key in ("users", "tenants", "functions")] == [0, 1, 0]


def test_tenant_cannot_take_every_connection(serve, daemon, wait_for):
    """Of 256, bob is kept 64. All come from one address, as through a proxy."""
    with serve(daemon, tenants(alice="", bob="")) as gateway, contextlib.ExitStack() as stack:

        def wait_on(url, tenant, count):
            for _ in range(count):
                yield stack.enter_context(gateway.begin("GET", url + "?wait=never", 0, {}, tenant))

        urls = {name: gateway.ask("POST", ENDLESS, tenant=name)["url"] for name in ("alice", "bob")}
        alices = [each.sock for each in wait_on(urls["alice"], "alice", 200)]
        wait_for(lambda: len(select.select(alices, [], [], 0)[0]) >= 8, "the refusals")
        assert "max_connections" in gateway.ask("GET", "/v1/status", status=429)["message"]
        bobs = list(wait_on(urls["bob"], "bob", 60))
        for _ in range(100):
            stack.enter_context(gateway.begin("GET", "/v1/status", 0)).getresponse().read()
        assert gateway.ask("GET", "/healthz", tenant=None) == {"state": "ready"}
        gateway.ask(
            "POST",
            f"/v1/cancel/{gateway.ask('GET', urls['bob'], tenant='bob')['id']}",
            tenant="bob",
        )
        assert {json.load(each.getresponse())["status"] for each in bobs} == {"cancelled"}


@pytest.mark.parametrize(
    "said", [b"", b"GET /v1/sta", b"POST /healthz HTTP/1.1\r\nContent-Length: 9\r\n\r\n"]
)
def test_strangers_make_way(serve, daemon, wait_for, said):
    settings = "[gateway]\nclient_timeout = never\n" + tenants(alice="")
    with serve(daemon, settings) as gateway, contextlib.ExitStack() as stack:
        kept = stack.enter_context(gateway.begin("GET", "/v1/tasks", 0))
        kept.getresponse().read()
        strangers = []
        for _ in range(400):
            strangers.append(
                stack.enter_context(socket.create_connection(("127.0.0.1", gateway.port)))
            )
            with contextlib.suppress(ConnectionError):
                strangers[-1].send(said)
        assert gateway.ask("GET", "/healthz", tenant=None) == {"state": "ready"}
        assert copies(gateway, "alice", 256)
        wait_for(lambda: closed(strangers) >= 400 - 256, "the gateway to hang up")
        assert not closed([kept.sock])


def test_one_address_keeps_few_connections_without_a_token(serve, daemon, wait_for):
    settings = "[gateway]\nclient_timeout = never\nmax_connections_per_address = 3\n"
    with serve(daemon, settings + tenants(alice="")) as gateway, contextlib.ExitStack() as stack:
        address = ("127.0.0.1", gateway.port)
        strangers = [stack.enter_context(socket.create_connection(address)) for _ in range(9)]
        wait_for(lambda: gateway.ask("GET", "/v1/tasks") and closed(strangers) >= 7, "hanging up")
