"""The page at /, in headless Chromium, and the routes that it asks."""

import contextlib
import json
import re
import shutil
import signal
from types import SimpleNamespace

import pytest
from gateways import TENANTS, TOKENS

SPIN = "/v1/tasks?function=probe.spin&param.ms=3600000"
MARKUP = "<img src=x onerror=alert(1)>&amp;</td>" + "W" * 60
NAMES = {"user", "tenant", "function", "name", "version", "device", "reason", "waits_for"}
PARTS = "viewer gpus timeline waiting running memory usage events plugins"
# For each track, the colour that was last painted at its foot.
LATEST_COLORS = """() => {
    const canvas = document.getElementById("tracks"), whole = canvas.getBoundingClientRect();
    const style = getComputedStyle(canvas), pen = canvas.getContext("2d");
    return [...document.querySelectorAll(".track")].map((track) => {
        const box = track.getBoundingClientRect();
        const foot = box.bottom - whole.top - 2;
        const row = pen.getImageData(box.left - whole.left, foot, box.width, 1);
        const last = new DataView(new Uint32Array(row.data.buffer).filter((dot) => dot).buffer);
        const color = last.byteLength && last.getUint32(last.byteLength - 4) >>> 8;
        return ["single", "multi", "valid", "occupied"].find((name) =>
            parseInt(style.getPropertyValue("--" + name).trim().slice(1), 16) === color) ?? "";
    });
}"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if not program:
        pytest.skip("there is no Chromium")
    api.expect.set_options(timeout=120_000)
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def expect(browser):
    return pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def page(browser):
    """No script may fail, and nothing may go against the page's policy."""
    complaints = []
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(120_000)
        opened = context.new_page()
        opened.on("pageerror", lambda error: complaints.append(error))
        opened.on("console", lambda line: line.type == "error" and complaints.append(line.text))
        yield opened
    assert not [each for each in complaints if "Failed to load resource" not in str(each)]


@pytest.fixture
def host(start_daemon, serve, short_path):
    """GPUs 0 and 2, and a gateway that serves the second."""
    daemons = {n: start_daemon(f"[daemon]\nslots = {3 + n}\n", backend="cpu") for n in (0, 2)}
    for number, daemon in daemons.items():
        (short_path / f"{number}.sock").symlink_to(daemon.socket)
    with serve(SimpleNamespace(socket=short_path / "2.sock"), TENANTS) as gateway:
        yield SimpleNamespace(gateway=gateway, daemons=daemons, folder=short_path)


def sign_in(page, token):
    page.get_by_label("Token").fill(TOKENS.get(token, token))
    page.keyboard.press("Enter")


@contextlib.contextmanager
def running(gateway, *queries, tenant="alice"):
    tasks = [gateway.ask("POST", SPIN + query, tenant=tenant) for query in queries]
    try:
        yield [str(task["id"]) for task in tasks]
    finally:
        for task in tasks:
            gateway.ask("DELETE", task["url"], tenant=tenant)


def test_only_the_pages_files_need_no_token(gateway):
    with gateway.connect() as connection:
        connection.request("GET", "/")
        answer = connection.getresponse()
        assert b"<title>manycore" in answer.read()
    assert answer.getheader("Content-Type") == "text/html; charset=utf-8"
    assert answer.getheader("X-Content-Type-Options") == "nosniff"
    rules = [rule.split() for rule in answer.getheader("Content-Security-Policy").split(";")]
    assert ["default-src", "'none'"] in rules
    assert {word for rule in rules for word in rule[1:]} == {"'none'", "'self'", "'script'"}
    for path in ("/page/page.c", "/page/..%2Fopenapi.json"):
        gateway.ask("GET", path, tenant=None, status=404)
    for path in ("", "/0/status", "/0/tasks", "/0/plugins"):
        gateway.ask("GET", "/v1/gpus" + path, tenant=None, status=401)
    gateway.ask("POST", "/", status=405)


def test_a_tenant_sees_no_more_of_another_gpu_than_of_its_own(host, wait_for):
    gateway, other = host.gateway, host.daemons[0]
    listing = {"gpus": [0, 2], "served": 2, "tenant": "alice", "admin": False}
    assert gateway.ask("GET", "/v1/gpus") == listing
    for number in (1, 64, 2**32):
        gateway.ask("GET", f"/v1/gpus/{number}/status", status=404)
    assert "path" not in gateway.ask("GET", "/v1/gpus/0/plugins")["plugins"][0]
    task = host.folder / "spin.conf"
    task.write_text("[task]\nfunction = probe.spin\n[params]\nms = 600000\n")
    with other.cli.start("submit", task), running(gateway, "") as (own,):
        wait_for(lambda: any(slot["busy"] for slot in other.status()["slots"]), "its start")
        assert gateway.ask("GET", "/v1/gpus/0/tasks", tenant="root")["total"] == 1
        assert gateway.ask("GET", "/v1/gpus/0/tasks")["total"] == 0
        assert str(gateway.ask("GET", "/v1/gpus/2/tasks")["tasks"][0]["id"]) == own
        status = gateway.ask("GET", "/v1/gpus/0/status")
    assert (status["pid"], status["pools"]) == (other.process.pid, [])
    assert "probe.spin" not in json.dumps(status)
    host.folder.chmod(0o1777)
    assert gateway.ask("GET", "/v1/gpus")["gpus"] == [2], "anyone could have put a socket there"


def test_the_page_follows_a_tenants_work_and_hides_it_from_another(host, page, expect, wait_for):
    gateway, requests = host.gateway, []
    page.on("request", lambda request: requests.append((request.method, request.url)))
    page.goto(gateway.url)
    for wrong in ("0123456789abcdef", "tökén…"):
        sign_in(page, wrong)
        expect(page.get_by_role("alert")).to_contain_text("does not know that token")
    sign_in(page, "alice")
    expect(page.locator("#plugins")).to_contain_text(re.compile(r"probe\d+\.\d+"))
    wait_for(lambda: page.evaluate(LATEST_COLORS) == ["multi"] + ["valid"] * 5, "idle slots")
    with running(gateway, "&mode=single&priority=high", "&priority=low") as (first, second):
        expect(page.locator("#running")).to_contain_text(first)
        expect(page.locator("#waiting")).to_contain_text(re.compile(f"{second}.*switch to multi"))
        expect(page.locator("#queues")).to_contain_text("1 low")
        expect(page.locator("#events")).to_contain_text("to single")
        expect(page.locator(".slot > :nth-child(2)")).to_have_text(list("10000"))
        wait_for(lambda: page.evaluate(LATEST_COLORS)[:2] == ["single", "occupied"], "a busy slot")
        page.reload()
        expect(page.locator("#usage")).to_contain_text("alice")
        page.get_by_role("button", name="Sign out").click()
        assert "alice" not in page.content()
        sign_in(page, "bob")
        expect(page.locator("#waiting")).to_have_text("None of yours.")
        expect(page.locator(".slot").first).to_contain_text("(another's)")
        assert not re.search(f"alice|{first}|{second}|probe.spin", page.content())
    assert all(method == "GET" and url.startswith(gateway.url) for method, url in requests)
    assert not any(TOKENS["alice"] in url for _, url in requests)


def test_a_gpu_that_stands_still_or_dies_holds_up_no_other(host, page, expect):
    page.goto(host.gateway.url)
    sign_in(page, "root")
    expect(page.locator(".slot")).to_have_count(5)
    page.get_by_role("link", name="GPU 0").click()
    expect(page.locator(".slot")).to_have_count(3)
    host.daemons[0].process.send_signal(signal.SIGSTOP)
    try:
        with running(host.gateway, "&mode=single"):
            expect(page.get_by_role("link", name="GPU 2")).to_contain_text("single")
    finally:
        host.daemons[0].process.kill()
    expect(page.get_by_role("link", name="GPU 0")).to_contain_text("no answer")
    expect(page.get_by_role("alert")).to_contain_text("no daemon listens")
    host.daemons[0].restart()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_names_stay_text_and_fit_at_any_width(start_daemon, serve, page, expect):
    """Without tokens. Every name in the daemon's answers is replaced on its way."""

    def rename(fields):
        fields |= dict.fromkeys(NAMES & fields.keys(), MARKUP)
        sizes = {"array_bytes": 5 << 20, "id": 2**53 + 1}
        return fields | {key: sizes[key] for key in sizes.keys() & fields.keys()}

    def relay(route):
        answer = json.dumps(gateway.ask("GET", route.request.url.removeprefix(gateway.url)))
        route.fulfill(body=json.dumps(json.loads(answer, object_hook=rename)))

    with serve(start_daemon(backend="cpu")) as gateway:
        gateway.ask("POST", "/v1/tasks?function=probe.spin&input.in=u8&wait=60s", b"\0")
        with running(gateway, "&mode=single&priority=high", "&priority=low"):
            page.route("**/v1/**", relay)
            page.goto(gateway.url)
            for part in PARTS.split():
                expect(page.locator(f"#{part}")).to_contain_text(MARKUP)
            expect(page.locator("#memory")).to_contain_text(re.compile(r"device arrays:\s5\sMiB"))
            expect(page.locator("#running")).to_contain_text(str(2**53 + 1))
            assert page.locator("img").count() == 1
            for width in (1280, 360):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") == width
            page.unroute_all(behavior="ignoreErrors")
