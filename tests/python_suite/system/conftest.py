"""A host of the tests' own: systemd is PID 1 there, and manycore is installed.

It has its own processes, network, /etc, /run, /var and control groups, and sees only this
machine's /usr, read-only. Of the system's units it has just the journal, so nothing else starts.
"""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

PATIENCE_S = 120
PREFIX = "/opt/manycore"
UNITS = Path("/lib/systemd/system")
BORROWED = ["systemd-journald.service", "systemd-journald.socket"]
BORROWED += [f"{name}.target" for name in ("sysinit", "basic", "sockets", "multi-user", "shutdown")]
ENV = {"PATH": f"{PREFIX}/bin:/usr/sbin:/usr/bin:/sbin:/bin", "SYSTEMD_COLORS": "0"}
# LeakSanitizer traces its own process, which sandboxes forbid.
ENV["ASAN_OPTIONS"] = "detect_leaks=0"
BOOT = """
mount -t sysfs -o ro sysfs /sys && mount -t cgroup2 cgroup2 /sys/fs/cgroup || exit
exec /lib/systemd/systemd --unit=multi-user.target
"""
ETC = {
    "passwd": "root:x:0:0::/root:/bin/sh\n"
    "alice:x:1001:1001::/:/bin/sh\nmallory:x:1002:1002::/:/bin/sh\n",
    "group": "root:x:0:\nalice:x:1001:\nmallory:x:1002:\n",
    "machine-id": "1" * 32 + "\n",
    "systemd/system.conf": "[Manager]\nDefaultEnvironment=ASAN_OPTIONS=detect_leaks=0\n",
    "systemd/journald.conf": "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n",
}


class Host:
    """host("systemctl", ...) runs a command there, and gives what it printed."""

    def __init__(self, pid, root):
        self.pid, self.root = pid, root
        self.settings = root / PREFIX[1:] / "etc/manycore"

    def _command(self, args, user):
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"] if user else []
        enter = [shutil.which("nsenter"), f"--target={self.pid}", "--all", "--root", "--wd"]
        return [*enter, *become, *map(str, args)]

    def run(self, *args, user=None):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": PATIENCE_S}
        return subprocess.run(self._command(args, user), env=ENV, text=True, check=False, **options)

    def __call__(self, *args, user=None):
        done = self.run(*args, user=user)
        assert done.returncode == 0, f"{args}:\n{done.stdout}{done.stderr}\n{self.log('-n20')}"
        return done.stdout

    def start(self, *args, user=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(self._command(args, user), env=ENV, text=True, **pipes)

    def log(self, *args):
        self.run("journalctl", "--sync")
        return self.run("journalctl", "--output=cat", *args).stdout

    def show(self, unit, key):
        return self("systemctl", "show", "--value", f"--property={key}", unit).strip()

    def status(self, gpu=0, user=None):
        socket = f"--socket=/run/manycore/{gpu}.sock"
        return json.loads(self("manycore", "status", "--json", socket, user=user))

    def write(self, path, text):
        (file := self.root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return path

    def configure(self, text=""):
        (self.settings / "next").write_text("[daemon]\nbackend = cpu\n" + text)
        (self.settings / "next").rename(self.settings / "manycored.conf")


@contextlib.contextmanager
def control_group(wait_for):
    """Below the one that the tests are in."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"), None)
    if not top:
        pytest.skip("no cgroup2 is mounted")
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].split("\n")[0]
    try:
        group = Path(tempfile.mkdtemp(prefix="manycore-test-", dir=top / own))
    except OSError as error:
        pytest.skip(f"systemd needs a control group of its own: {error}")
    try:
        yield group
    finally:
        wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text(), "the host to end")
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)


def lay_out(root, build, tool):
    tool("cmake", "--install", build, "--prefix", PREFIX, env={**os.environ, "DESTDIR": str(root)})
    for name, text in ETC.items():
        (root / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "etc" / name).write_text(text)
    installed = root / PREFIX[1:] / "lib"
    tool("systemd-sysusers", f"--root={root}", installed / "sysusers.d/manycore.conf")
    for name in BORROWED:
        shutil.copy(UNITS / name, installed / "systemd/system")


def isolate(root):
    """The command that runs its arguments as the host's first process."""
    command = ["bwrap", "--die-with-parent", "--as-pid-1", "--clearenv"]
    command += [f"--unshare-{kind}" for kind in ("pid", "net", "ipc", "uts", "cgroup")]
    command += ["--setenv", "container", "bwrap", "--cap-add", "ALL"]
    for capability in ("SYS_MODULE", "SYS_TIME", "SYS_RAWIO"):
        command += ["--cap-drop", f"CAP_{capability}"]
    for top in map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib64")):
        is_link = top.is_symlink()
        command += ["--symlink", top.readlink(), top] if is_link else ["--ro-bind-try", top, top]
    command += ["--bind", root / "etc", "/etc", "--ro-bind", root / "opt", "/opt"]
    for path in ("/etc/ld.so.cache", "/etc/alternatives"):
        command += ["--ro-bind-try", path, path]
    command += ["--ro-bind", root / PREFIX[1:] / "lib/systemd/system", UNITS.resolve()]
    for path in ("/run", "/sys", UNITS.resolve().with_name("system-generators")):
        command += ["--tmpfs", path]
    command += ["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev"]
    for path in ("/tmp", "/var/tmp", "/dev/shm"):
        command += ["--perms", "1777", "--tmpfs", path]
    return [*command, "--chmod", "755", "/var", "--chmod", "755", "/etc", "--chdir", "/"]


@pytest.fixture(scope="session")
def booted(build, install, tool, wait_for, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("only root can give systemd a host with several users")
    for program in ("bwrap", "nsenter", "setpriv", "/lib/systemd/systemd"):
        if not shutil.which(program):
            pytest.skip(f"there is no {program}")
    root = tmp_path_factory.mktemp("host")
    lay_out(root, build, tool)
    with control_group(wait_for) as group:
        join = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
        trial = [*join, *isolate(root), "sh", "-c", BOOT.split("exec")[0]]
        tried = subprocess.run(trial, capture_output=True, text=True, check=False)
        if tried.returncode:
            pytest.skip(f"this machine allows no such namespaces: {tried.stderr.strip()}")
        with (root / "info").open("w") as info:
            command = [*join, *isolate(root), "--info-fd", str(info.fileno()), "sh", "-c", BOOT]
            options = {"stdin": subprocess.DEVNULL, "start_new_session": True}
            outer = subprocess.Popen(command, pass_fds=[info.fileno()], **options)
        with outer:
            try:
                wait_for(lambda: outer.poll() or (group / "init.scope").exists(), "systemd")
                host = Host(json.loads((root / "info").read_text())["child-pid"], root)
                wait_for(lambda: host.run("systemctl", "list-jobs").returncode == 0, "its answer")
                host("systemctl", "start", "multi-user.target", "systemd-journald")
                host("usermod", "-aG", "manycore", "alice")
                yield host
            finally:
                outer.kill()


@pytest.fixture
def host(booted):
    """Set up as docs/operating.md says. Only alice has joined the group."""
    booted.configure()
    booted("systemctl", "enable", "--now", "manycored@0.socket")
    yield booted
    booted("systemctl", "stop", "manycore*")
    booted("systemctl", "reset-failed")
