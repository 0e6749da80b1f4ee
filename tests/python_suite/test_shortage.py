"""When memory, space or the name service gives out, the answer is right or an error says why.

MANYCORE_ALLOCATION_TRIALS sets how many of each program's allocations are made to fail in turn.
"""

import contextlib
import json
import os
import shlex
import signal
import socket
import struct
import subprocess

import numpy as np
import pytest

TRIALS = int(os.environ.get("MANYCORE_ALLOCATION_TRIALS", "40"))
SQUARE = "1 2\n2 3\n3 4\n4 1\n"


@pytest.fixture(scope="module")
def plain_build(build, root):
    """A build without sanitizers, which bring allocators of their own."""
    for folder in (build, root / "build"):
        if (folder / "tests/failing_malloc.so").exists():
            return folder
    pytest.skip("there is no build without sanitizers")


@pytest.mark.parametrize("program", ["manycore", "manycored", "manycore-executor"])
def test_failed_allocation_gives_the_result_or_an_error(plain_build, tmp_path, program):
    (tmp_path / "square.txt").write_text(SQUARE)
    output = tmp_path / "colors.tsv"

    def trial(number):
        """Whether the program made that many allocations."""
        output.unlink(missing_ok=True)
        env = {
            "LD_PRELOAD": str(plain_build / "tests/failing_malloc.so"),
            "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
            "FAIL_IN": program,
            "FAIL_AT": str(number),
            "XDG_RUNTIME_DIR": str(tmp_path),
        }
        command = [plain_build / "bin/manycore", "color", tmp_path / "square.txt", "-o", output]
        command += ["--backend", "cpu"]
        done = subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=60, check=False
        )
        story = f"allocation {number}: exit {done.returncode}: {done.stderr}"
        assert "[crashed]" not in done.stderr, story
        if done.returncode == 0:
            colors = dict(line.split("\t") for line in output.read_text().splitlines())
            assert all(colors[edge[0]] != colors[edge[2]] for edge in SQUARE.splitlines()), story
        else:
            assert done.returncode == 1, story
            assert not output.exists(), story
            assert "manycore: " in done.stderr.rpartition("[failed]")[2], story
        return "[failed]" in done.stderr

    count = 64
    while trial(count):
        count *= 2
    assert sum(trial(number) for number in range(1, count, max(count // TRIALS, 1) | 1)) > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_slow_name_service_delays_only_the_newcomer(plain_build, start_daemon, tmp_path):
    os.mkfifo(pipe := tmp_path / "names")
    env = {"LD_PRELOAD": str(plain_build / "tests/slow_names.so"), "NAMES_PIPE": str(pipe)}
    daemon = start_daemon(backend="cpu", prefix=plain_build, env=env)
    daemon.socket.parent.chmod(0o711)
    daemon.socket.chmod(0o666)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as newcomer:
        os.seteuid(61000)
        try:
            newcomer.connect(str(daemon.socket))
        finally:
            os.seteuid(0)
        newcomer.send(b'{"op": "hello", "protocol": 6}')
        with pipe.open("w"):
            assert [pool["user"] for pool in daemon.status()["pools"]] == ["root"]
        assert "pool_bytes" in json.loads(newcomer.recv(4096))
        assert [pool["user"] for pool in daemon.status()["pools"]] == ["root", "late"]


def lingering_socket(server):
    """Its last close waits for ten minutes, since the server reads nothing."""
    sender = socket.create_connection(server.getsockname())
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
    sender.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            sender.send(bytes(1 << 16))
    return sender


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
@pytest.mark.parametrize("first", [b'{"op": "forget"}', b"no JSON, so the rest stays unread"])
def test_descriptor_that_is_slow_to_close_stalls_no_older_kernel(plain_build, start_daemon, first):
    env = {"LD_PRELOAD": str(plain_build / "tests/old_kernel.so")}
    daemon = start_daemon(backend="cpu", prefix=plain_build, env=env)
    daemon.socket.parent.chmod(0o711)
    daemon.socket.chmod(0o666)
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as user,
    ):
        daemon.process.send_signal(signal.SIGSTOP)  # so that the last reference is the daemon's
        os.seteuid(61000)
        try:
            user.connect(str(daemon.socket))
        finally:
            os.seteuid(0)
        user.send(first)
        with lingering_socket(server) as slow:
            socket.send_fds(user, [b'{"op": "forget"}'], [slow.fileno()])
        daemon.process.send_signal(signal.SIGCONT)
        for _ in range(3):
            assert daemon.status()["state"] == "ready"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param("#" * (1 << 20) + "\n[task]\n", "over 1 MiB", id="size"),
        pytest.param("[params]\n" + "".join(f"k{i} = 1\n" for i in range(257)), "256", id="keys"),
        pytest.param("".join(f"[step s{i}]\n" for i in range(4097)), "4096", id="sections"),
    ],
)
def test_task_file_beyond_a_limit_is_refused(manycore, tmp_path, text, words):
    (tmp_path / "big.conf").write_text(text)
    done = manycore("submit", tmp_path / "big.conf", status=None)
    assert done.returncode in (1, 2)
    assert words in done.stderr


def with_small_mount(folder, size, script):
    """Run a shell script that alone sees a file system of that size at `folder`."""
    mount = f"mount -t tmpfs -o size={size} none {shlex.quote(str(folder))}"
    unshare = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    if subprocess.run([*unshare, mount], capture_output=True, check=False).returncode:
        pytest.skip("this user cannot mount a file system")
    return [*unshare, f"{mount} && {script}"]


def copy_task(tmp_path, size_bytes, output):
    data = np.random.default_rng(1).integers(0, 256, size_bytes, dtype=np.uint8)
    np.save(tmp_path / "in.npy", data)
    path = tmp_path / "copy.conf"
    path.write_text(f"[task]\nfunction = probe.copy\ninput = in.npy\noutput = {output}\n")
    return path, data


def test_payload_larger_than_a_64_mb_shm_is_served(manycore_alone, tmp_path):
    task, data = copy_task(tmp_path, 70 << 20, "out.npy")
    script = shlex.join([str(manycore_alone.program), "submit", "--json", str(task)])
    command = with_small_mount("/dev/shm", "64m", script)
    done = subprocess.run(
        command, env=manycore_alone.env, capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["status"] == "ok"
    assert np.array_equal(np.load(tmp_path / "out.npy"), data)


def test_full_disk_is_named_and_leaves_the_old_output(manycore, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    task, _ = copy_task(tmp_path, 1 << 20, "disk/out.npy")
    submit = shlex.join([str(manycore.program), "submit", str(task)])
    script = f"cd {disk} && echo old > out.npy && {{ {submit} >&2; echo $?; ls -A; cat out.npy; }}"
    command = with_small_mount(disk, "256k", script)
    done = subprocess.run(
        command, env=manycore.env, capture_output=True, text=True, timeout=120, check=False
    )
    assert done.stdout.split() == ["1", "out.npy", "old"]
    assert "No space left on device" in done.stderr
