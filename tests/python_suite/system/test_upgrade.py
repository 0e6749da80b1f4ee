"""The package's script for an upgrade, under systemd."""

SERVICE = "manycored@0.service"
FILTER = """[task]
mode = stream
function = signal.fir
input = -
format = f32
batch = 64
[params]
decimate = 2
"""


def test_only_an_administrator_drains(host):
    assert "admin_group drain it" in host.run("manycore", "drain", user="alice").stderr
    assert host.status()["state"] == "ready"


def test_a_live_pipeline_crosses_an_upgrade_unharmed(host, root, wait_for):
    submit = ["manycore", "submit", host.write("/etc/filter.conf", FILTER), "--reconnect"]
    # The host has its users already, and the prefix is not the package's.
    script = (root / "config/debian/postinst").read_text().replace("systemd-sysusers m", ": m")
    half = "".join(map(str, range(1000, 2024)))
    with host.start(*submit, "--set=task.output=/tmp/whole.f32", user="alice") as whole:
        whole.communicate(2 * half)
    before = host.status()
    with host.start(*submit, "--set=task.output=/tmp/upgraded.f32", user="alice") as client:
        client.stdin.write(half)
        client.stdin.flush()
        wait_for(lambda: host.status()["tasks"]["batches"] > before["tasks"]["batches"], "a batch")
        assert "drained" in host("sh", "-c", script, "postinst", "configure")
        assert host.show(SERVICE, "MainPID") not in ("0", str(before["pid"]))
        errors = client.communicate(half)[1]
    assert (client.returncode, "reconnected" in errors) == (0, True), errors
    host("cmp", "/tmp/whole.f32", "/tmp/upgraded.f32")
