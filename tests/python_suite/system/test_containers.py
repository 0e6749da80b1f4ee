"""Clients in containers, as docs/containers.md describes them: no network, /dev or /dev/shm."""

import re
import shlex

import pytest

GRAPH = "/opt/manycore/share/manycore/tasks/data/petersen.mtx"
PROBE = "/opt/manycore/lib/manycore/bench/probe.so"


@pytest.fixture
def container(host, root):
    """The page's bwrap command, up to the program. Its user is root inside."""
    page = (root / "docs/containers.md").read_text().replace("\\\n", "")
    command = shlex.split(re.search(r"(?m)^(bwrap .*) manycore status$", page)[1])
    # A user namespace may not mount a new /proc where parts of the old one are covered, as here.
    command[command.index("--proc") : command.index("--proc") + 1] = ["--ro-bind", "/proc"]
    command += ["--ro-bind", "/opt", "/opt"]
    tried = host.run(*command, "true", user="alice")
    if tried.returncode:
        pytest.skip(f"this machine gives users no namespaces: {tried.stderr.strip()}")
    return command


def test_a_container_needs_only_the_socket_and_counts_as_its_user_outside(host, container):
    assert host(*container, "id", "-u", user="alice") == "0\n"
    assert "valid" in host(*container, "manycore", "color", GRAPH, user="alice")
    assert [each["user"] for each in host.status()["usage"]["users"]] == ["alice"]
    load = [*container, "manycore", "plugin", "load", PROBE]
    assert "admin_group" in host.run(*load, user="alice").stderr
    assert "join its group" in host.run(*container, "manycore", "status", user="mallory").stderr


def test_a_container_of_the_hosts_root_administers_the_daemon(host, container):
    load = [*container, "manycore", "plugin", "load", PROBE]
    assert "loaded probe" in host("setpriv", "--groups=manycore", *load)


def test_a_container_outlives_the_socket(host, container):
    script = "manycore status --json && read line && manycore status"
    with host.start(*container, "sh", "-c", script, user="alice") as client:
        assert "pid" in client.stdout.readline()
        host("systemctl", "restart", "manycored@0.socket")
        output, complaint = client.communicate("\n")
    assert (client.returncode, "daemon" in output) == (0, True), complaint
