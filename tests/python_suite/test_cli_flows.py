"""Flows, shapes and types in task files: in every mode, here and through a gateway on loopback."""

import csv
import os
import re
import subprocess

import numpy as np
import pytest

MODES = ["single", "multi", "stream"]
STRIPE = 256  # quirks.join takes so many elements from each input in turn
DIAMOND = """input = *.u32
output = {name}.joined.npy
[step top]
function = probe.sum
[step left]
function = probe.sum
output = {name}.left.npy
[step join]
function = quirks.join
input.second = @right.out
output.out = {name}.middle.npy
[step right]
function = probe.copy
input = @top
[step last]
function = quirks.join
input = @task
input.second = @join
"""
FFT = "input = in.npy\n[step a]\nfunction = signal.fft\nsize = 256\n"


@pytest.fixture(scope="module")
def quirks(build, manycore):
    is_async = os.environ.get("MANYCORE_TEST_BACKEND") == "async"
    manycore("plugin", "load", build / ("async" if is_async else "") / "tests/executor/quirks.so")
    yield
    manycore("plugin", "unload", "quirks")


@pytest.fixture(scope="module", params=["local", "gateway"])
def host(request, build, daemon, needs, wait_for, tmp_path_factory):
    """The options that lead to the shared daemon."""
    if request.param == "local":
        yield []
        return
    needs("REMOTE")
    program, log = build / "bin" / "manycore-gateway", tmp_path_factory.mktemp("log") / "log"
    if not program.exists():
        pytest.skip("the gateway was not built")
    command = [program, "--socket", daemon.socket, "--listen", "127.0.0.1:0"]
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            found = wait_for(lambda: re.search(r"listening on (\S+)\n", log.read_text()), "its URL")
            yield ["--host", found[1]]
        finally:
            process.terminate()
    assert process.returncode == 0, log.read_text()


@pytest.fixture
def task(tmp_path):
    """Writes a task file, given what follows [task]."""

    def write(text):
        (tmp_path / "task.conf").write_text("[task]\n" + text)
        return tmp_path / "task.conf"

    return write


def terms(mode, batch):
    return f"mode = {mode}\n" + (f"batch = {batch}\n" if mode == "stream" else "")


def stripes(first, second):
    return np.where(np.arange(len(first)) // STRIPE % 2, second, first)


def assert_diamond(folder, name, samples):
    top = samples.cumsum(dtype=np.uint32)
    left = top.cumsum(dtype=np.uint32)
    middle = stripes(left, top)
    for ending, expected in (
        ("left", left),
        ("middle", middle),
        ("joined", stripes(samples, middle)),
    ):
        found = np.load(folder / f"{name}.{ending}.npy")
        assert (found.dtype, found.tobytes()) == (np.uint32, expected.tobytes()), ending


@pytest.fixture
def diamond(task, tmp_path):
    """diamond(mode, batches, ...) writes the file, and an input of each length."""

    def write(mode, *lengths):
        inputs = {}
        for name, batches in zip("ab", lengths, strict=False):
            rng = np.random.default_rng(batches)
            inputs[name] = rng.integers(1 << 32, size=batches * 2 * STRIPE, dtype=np.uint32)
            inputs[name].tofile(tmp_path / f"{name}.u32")
        return task(terms(mode, 2 * STRIPE) + DIAMOND), inputs

    return write


@pytest.mark.parametrize("mode", MODES)
def test_a_diamond_gives_the_same_bytes(manycore, quirks, host, diamond, tmp_path, mode):
    conf, inputs = diamond(mode, 21, 3)
    manycore("submit", conf, "--check", *host)
    assert not list(tmp_path.glob("*.npy"))
    lines = manycore.json_lines("submit", conf, *host)
    assert {line["status"] for line in lines} == {"ok"}
    for name, samples in inputs.items():
        assert_diamond(tmp_path, name, samples)


def test_a_diamond_is_replayed_on_a_new_daemon(start_daemon, build, diamond, tmp_path):
    plugins = tmp_path / "plugins"
    plugins.mkdir()
    for path in build / "tests/executor/quirks.so", build / "plugins/probe.so":
        (plugins / path.name).symlink_to(path)
    daemon = start_daemon(backend="cpu", plugins=plugins)
    conf, inputs = diamond("stream", 200_000 // STRIPE)
    # The unread pipe holds the pipeline up until the daemon has been killed.
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with daemon.cli.start("submit", conf, "--reconnect", "--set=top.output=-", **pipes) as process:
        first = process.stdout.read(8000)
        daemon.process.kill()
        daemon.restart()
        output, errors = first + process.stdout.read(), process.stderr.read()
        assert (process.wait(), b"reconnected" in errors) == (0, True), errors
    assert output == inputs["a"].cumsum(dtype=np.uint32).tobytes()
    assert_diamond(tmp_path, "a", inputs["a"])


def test_the_shipped_flow_finds_its_chirp(manycore, root, tmp_path):
    sets = ["--set=level.output=level.npy", "--set=task.output=hits.npy"]
    manycore("submit", root / "config/tasks/flow.conf", *sets, cwd=tmp_path)
    level, hits = np.load(tmp_path / "level.npy"), np.load(tmp_path / "hits.npy")
    assert level.shape == hits.shape
    assert (np.diff(level[:, :128].argmax(axis=1)) > 0).all()
    assert hits[np.arange(len(level)), level.argmax(axis=1)].mean() > 0.5


@pytest.mark.parametrize("mode", ["multi", "stream"])
@pytest.mark.parametrize(
    ("text", "lines", "words"),
    [
        ("[step b]\nfunction = signal.power\ninput = @aa\n", "9", "did you mean 'a'"),
        ("[step b]\nfunction = signal.fir\ninput.taps = @zzz\n", "9", "no step 'zzz'"),
        ("[step b]\nfunction = signal.power\ninput = @a.our\n", "9", "did you mean 'out'"),
        ("[step b]\nfunction = signal.power\ninput = in.npy\n", "9", "use @STEP"),
        ("[step b]\nfunction = signal.power\ninput = @b\n", "9", "cycle"),
        ("input = @b\n[step b]\nfunction = signal.power\n", "7", "cycle"),
        (
            "[step b]\nfunction = probe.copy\ninput = @c\n[step c]\nfunction = probe.copy\n",
            "9",
            "cycle",
        ),
        ("[step b]\nfunction = probe.sum\n", "8", "cannot take cf32"),
        ("[step b]\nfunction = probe.sum\ninput = @task\n", "9", "cannot take"),
        ("output = in.npy\n", "7", "is the input"),
        (
            "output = o.npy\n[step b]\nfunction = signal.power\noutput.out = ./o.npy\n",
            "10",
            "twice",
        ),
        ("output = o.png\n", "7", "not written"),
    ],
)
def test_a_wrong_flow_gets_its_line_and_runs_nothing(
    manycore, host, task, tmp_path, mode, text, lines, words
):
    np.save(tmp_path / "in.npy", np.ones(256, np.float32))
    conf = task(f"mode = {mode}\n{FFT}{text}")
    before = manycore.json("status")["tasks"]
    for check in [], ["--check"]:
        done = manycore("submit", conf, "--json", *check, *host, status=1)
        assert re.match(rf"manycore: \S*task.conf:{lines}: .*{words}", done.stderr), done.stderr
        assert not done.stdout
    assert manycore.json("status")["tasks"] == before


@pytest.mark.parametrize("mode", ["multi", "stream"])
def test_a_type_that_only_the_input_shows_gets_its_line(manycore, host, task, tmp_path, mode):
    np.save(tmp_path / "in.npy", np.ones(256, np.int64))
    steps = "[step a]\nfunction = probe.copy\n[step b]\nfunction = signal.power\n"
    conf = task(f"mode = {mode}\ninput = in.npy\n{steps}")
    for check in [], ["--check"]:
        errors = manycore("submit", conf, *check, *host, status=1).stderr
        assert re.search(r"task.conf:7: .*cannot take i64", errors), errors


def test_a_file_whose_name_starts_with_an_at_is_still_a_file(manycore, task, tmp_path):
    np.ones(4, np.float32).tofile(tmp_path / "@in.f32")
    np.save(tmp_path / "@a.npy", np.full(2, 2, np.float32))
    step = "[step a]\nfunction = signal.fir\ninput.taps = @a.npy\n"
    line = manycore.json("submit", task(f"input = @in.f32\noutput = @out.npy\n{step}"))
    assert line["batches"] == 1
    assert np.load(tmp_path / "@out.npy").tolist() == [2, 4, 4, 4]


def test_parameters_called_input_and_output_stay_parameters(start_daemon, build, task):
    manycore = start_daemon(backend="cpu").cli
    plugin = build / "tests/executor/namesake.so"
    manycore("plugin", "load", plugin)
    conf = task("mode = multi\n[step a]\nfunction = namesake.tell\ninput = @a\noutput = {x} y\n")
    assert manycore.json("submit", conf)["report"] == {"input": "@a", "output": "{x} y"}
    assert "input =  (any text)" in manycore("plugin", "list", "namesake").stdout
    assert "0 faults, 0 warnings" in manycore("plugin", "check", plugin, "--backend=cpu").stdout


@pytest.mark.parametrize(
    ("mode", "batch"), [("multi", 0), *(("stream", size) for size in (100, 768, 1500, 65536))]
)
def test_a_cube_keeps_its_shape(manycore, host, task, tmp_path, mode, batch):
    cube = np.random.default_rng(0).normal(size=(2, 4, 512)).astype(np.float32).view(np.complex64)
    np.save(tmp_path / "cube.npy", cube)
    text = "function = signal.power\ninput = cube.npy\noutput = o.npy\n[params]\nunit = linear\n"
    line = manycore.json("submit", task(terms(mode, batch) + text), *host)
    assert line.get("batches", 0) == {0: 0, 100: 2, 768: 2, 1500: 2, 65536: 1}[batch]
    found = np.load(tmp_path / "o.npy")
    assert found.shape == (2, 4, 256)
    assert np.allclose(found, abs(cube) ** 2, rtol=1e-5)


def test_a_text_parameter_gives_a_shape(manycore, quirks, host, task, tmp_path):
    np.save(tmp_path / "in.npy", np.arange(24).reshape(1, 2, 1, 3, 1, 4, 1, 1))
    text = "input = in.npy\noutput = o.npy\n[step a]\nfunction = quirks.reshape\nto = 4 3+2\n"
    manycore("submit", task("mode = multi\n" + text), *host)
    assert np.array_equal(np.load(tmp_path / "o.npy"), np.arange(24).reshape(4, 3, 2))


def test_booleans_and_bf16(manycore, host, task, tmp_path):
    def copy(source, target, status=0):
        conf = task(f"function = probe.copy\ninput = {source}\noutput = {target}\n")
        return manycore("submit", conf, *host, status=status)

    flags = np.arange(24).reshape(2, 3, 4) % 3 == 0
    np.save(tmp_path / "flags.npy", flags)
    copy("flags.npy", "o.npy")
    assert (tmp_path / "o.npy").read_bytes() == (tmp_path / "flags.npy").read_bytes()
    (tmp_path / "in.bf16").write_bytes(b"\x80\x3f\x00\x40")
    copy("in.bf16", "o.bf16")
    assert (tmp_path / "o.bf16").read_bytes() == b"\x80\x3f\x00\x40"
    assert "NumPy has no bf16" in copy("in.bf16", "x.npy", status=1).stderr
    assert not (tmp_path / "x.npy").exists()


@pytest.mark.parametrize("mode", ["multi", "stream"])
def test_a_table_of_iir_sections_is_refused_as_taps(manycore, host, task, tmp_path, mode):
    np.save(tmp_path / "sos.npy", np.ones((2, 6)))
    np.save(tmp_path / "in.npy", np.ones(8, np.float32))
    text = "function = signal.fir\ninput = in.npy\ninput.taps = sos.npy\noutput = o.npy\n"
    done = manycore("submit", task(terms(mode, 8) + text), *host, status=1)
    assert "a table of 2 x 6" in done.stderr
    assert not (tmp_path / "o.npy").exists()


@pytest.mark.parametrize(
    "section", ["function = color.graph\n[params]", "[step c]\nfunction = color.graph"]
)
def test_partial_columns_of_a_list_of_names_are_its_exams(manycore, host, task, tmp_path, section):
    pairs = "ann,MATH ann,BIO bob,BIO bob,ART cy,MATH cy,LAW"
    (tmp_path / "enrol.csv").write_text("\n".join(["student,exam", *pairs.split(), ""]))
    keys = "mode = multi\ninput = enrol.csv\nheader = yes\noutput = o.csv\n"
    manycore("submit", task(f"{keys}{section}\npartial = columns\n"), *host)
    colors = dict(csv.reader((tmp_path / "o.csv").read_text().splitlines()))
    assert sorted(colors) == ["ART", "BIO", "LAW", "MATH"]
    assert colors["LAW"] != colors["MATH"] != colors["BIO"] != colors["ART"]


@pytest.mark.parametrize("mode", ["multi", "stream"])
@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("function = probe.copy\noutput = h.npy\n", 5, "NumPy has no bf16"),
        ("[step a]\nfunction = probe.copy\noutput = h.npy\n", 6, "NumPy has no bf16"),
        ("[step a]\nfunction = probe.copy\noutput = h.f32\n", 6, "the samples are bf16"),
    ],
)
def test_a_name_that_the_type_belies_gets_its_line(
    manycore, host, task, tmp_path, mode, text, line, words
):
    (tmp_path / "in.bf16").write_bytes(b"\x80\x3f\x00\x40")
    conf = task(f"mode = {mode}\ninput = in.bf16\n{text}")
    for check in [], ["--check"]:
        errors = manycore("submit", conf, *check, *host, status=1).stderr
        assert re.search(rf"task.conf:{line}: .*{words}", errors), errors


@pytest.mark.parametrize("mode", ["multi", "stream"])
def test_too_many_outputs_get_the_line_of_the_first_too_many(manycore, host, task, tmp_path, mode):
    np.ones(256, np.uint8).tofile(tmp_path / "in.u8")
    step = "[step s{0}]\nfunction = probe.spin\noutput = a{0}.npy\noutput.times = b{0}.npy\n"
    head, steps = f"mode = {mode}\ninput = in.u8\n", [step.format(i) for i in range(17)]
    manycore("submit", task(head + "".join(steps[:16])), "--set=task.mode=multi", *host)
    errors = manycore("submit", task(head + "".join(steps)), "--check", *host, status=1).stderr
    line = 70 if mode == "multi" else 67  # a pipeline's last step gives its first unasked
    assert f"task.conf:{line}: a flow gives at most 32 outputs" in errors


def test_a_join_that_lacks_an_input_is_told_of_links(manycore, quirks, task, tmp_path):
    np.ones(4, np.uint32).tofile(tmp_path / "in.u32")
    conf = task("input = in.u32\n[step a]\nfunction = quirks.join\n")
    assert "input.second = FILE, or a link" in manycore("submit", conf, status=1).stderr


@pytest.mark.parametrize("mode", ["multi", "stream"])
@pytest.mark.parametrize("shape", [(0,), (0, 16), (0, 4, 16)])
def test_an_empty_array_keeps_its_shape(manycore, host, task, tmp_path, mode, shape):
    np.save(tmp_path / "in.npy", np.zeros(shape, np.float32))
    conf = task(f"mode = {mode}\nfunction = signal.power\ninput = in.npy\noutput = o.npy\n")
    assert not manycore.json("submit", conf, *host).get("batches")
    assert np.load(tmp_path / "o.npy").shape == shape
