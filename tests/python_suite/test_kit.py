"""The plugin kit, from an installation that has been moved, as docs/plugins.md tells it."""

import os
import re
import shutil

import numpy as np
import pytest

CLIENT = """
#include <manycore/client.h>
int main(void) { return puts(mc_version()) < 0; }
"""


@pytest.fixture(scope="module")
def prefix(install, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    install(folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def guide(root):
    """The guide's code blocks, by language."""
    blocks = {}
    text = (root / "docs" / "plugins.md").read_text()
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```$", text, re.M | re.S):
        blocks.setdefault(language, []).append(code)
    return blocks


@pytest.fixture
def shell(tool, prefix, tmp_path):
    """Runs a script in tmp_path, as a user who has the installation on the PATH."""

    def run(script, env=os.environ):
        env = {**env, "PATH": f"{prefix / 'bin'}:{env['PATH']}"}
        env["PKG_CONFIG_PATH"] = str(next(prefix.rglob("pkgconfig")))
        return tool("bash", "-euc", script, cwd=tmp_path, env=env)

    return run


def test_a_new_user_follows_the_guide(start_daemon, prefix, guide, shell):
    daemon = start_daemon(prefix=prefix)
    assert {plugin["name"] for plugin in daemon.cli.json("plugin", "list")["plugins"]} == {
        "array",
        "color",
        "signal",
    }
    # Finding the CUDA compiler takes seconds, and only a GPU can run what it makes.
    quick = "" if daemon.status()["backend"] == "cuda" else " -DMANYCORE_CUDA=OFF"
    script = "".join(guide["sh"][:2]).replace("cmake -B build", f"cmake -B build{quick}")
    output = shell(script, daemon.cli.env)
    assert re.findall(r"^\s+(\d+)\s+(\d+)\s+(\d+)\s+(\d+)$", output, re.M) == [
        tuple(promised.split()) for promised in re.findall(r"# ([\d ]+)$", script, re.M)
    ]
    assert "0 faults, 0 warnings" in output
    assert len(set(re.findall(r"loaded gain 0\.1\.0\+(\w+)", output))) == 2


@pytest.fixture
def cuda_examples(guide, tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("there is no nvcc")
    for code in guide["cpp"] + guide["cmake"] + guide["ini"]:
        with (tmp_path / re.match(r"\S+ ([\w.]+)", code)[1]).open("a") as file:
            file.write(code)


@pytest.mark.usefixtures("cuda_examples")
def test_the_guides_cuda_examples_build_and_serve(daemon, start_daemon, prefix, shell, tmp_path):
    shell("cmake -B build && cmake --build build --parallel")
    assert shell("nm --dynamic --defined-only -j build/blas.so").split() == ["mc_plugin_entry"]
    if daemon.status()["backend"] != "cuda":
        pytest.skip("they build; running them takes a GPU")

    daemon = start_daemon(prefix=prefix)
    for name, blocking in [("blas", False), ("matrix", True)]:
        plugin = daemon.cli.json("plugin", "load", tmp_path / "build" / f"{name}.so")
        assert [function["blocking"] for function in plugin["functions"]] == [blocking]
    x, y = np.random.default_rng(1).standard_normal((2, 1001), np.float32)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y)
    daemon.cli("submit", tmp_path / "saxpy.conf")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), 2 * x + y, atol=1e-6)
    (tmp_path / "norm.conf").write_text("[task]\nfunction = matrix.norm\ninput = x.npy\n")
    report = daemon.cli.json("submit", tmp_path / "norm.conf")["report"]
    assert report["norm"] == pytest.approx(np.linalg.norm(x), rel=1e-5)


def test_a_client_builds_through_pkg_config(prefix, build, shell, tmp_path):
    (tmp_path / "client.c").write_text(CLIENT)
    cache = (build / "CMakeCache.txt").read_text()
    flags = "".join(f"-fsanitize={x}" for x in re.findall(r"MANYCORE_SANITIZE:\w+=(.+)", cache))
    printed = shell(f"""
        cc {flags} client.c $(pkg-config --cflags --libs manycore) -o client
        LD_LIBRARY_PATH=$(pkg-config --variable=libdir manycore):${{LD_LIBRARY_PATH:-/lib}} ./client
        pkg-config --modversion manycore
        test -f "$(pkg-config --variable=version_script manycore)"
        test -f "$(pkg-config --variable=plugindir manycore)/color.so"
    """)
    version, declared = printed.split()
    assert version == declared


def test_the_installed_bench_finds_the_probe(shell):
    assert '"ours"' in shell("manycore bench --backend cpu --smoke --json switch")


@pytest.mark.parametrize("name", ["Gain", "2x", "a/b", "_a", "", "all", "x" * 32])
def test_new_refuses_a_name_that_would_not_build_or_load(manycore_alone, tmp_path, name):
    manycore_alone("plugin", "new", name, status=2, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_new_leaves_an_existing_folder_alone(manycore_alone, tmp_path):
    manycore_alone("plugin", "new", "gain", cwd=tmp_path)
    (tmp_path / "gain" / "plugin.c").write_text("mine")
    assert "exists" in manycore_alone("plugin", "new", "gain", status=1, cwd=tmp_path).stderr
    assert (tmp_path / "gain" / "plugin.c").read_text() == "mine"


def test_check_names_each_broken_promise(manycore_alone, build):
    flawed = build / "tests" / "flawed.so"
    answer = manycore_alone.json("plugin", "check", flawed, "--backend", "cpu", status=1)
    found = {check["name"].removeprefix("flawed."): check for check in answer["checks"]}
    for name, verdict, detail in [
        ("load", "ok", "flawed 1"),
        ("sound", "ok", "5 of 5"),
        ("writes_input", "fault", "writes to the input 'in'"),
        ("overruns", "fault", "past the end of 'out'"),
        ("skips_tail", "fault", "part of 'out' unwritten"),
        ("dies_on_empty", "fault", "length 0: crashed"),
        ("varies", "warning", "different results"),
        ("never_stops", "warning", "does not stop"),
        ("refuses", "skipped", "these"),
    ]:
        assert found[name]["verdict"] == verdict, found[name]
        assert detail in found[name]["detail"]


def test_check_passes_the_signal_plugin(manycore_alone, build, backend):
    plugin = build / "plugins" / "signal.so"
    answer = manycore_alone.json("plugin", "check", plugin, "--backend", backend)
    # Only the verdict on stopping depends on how busy the machine is.
    checks = [check for check in answer["checks"] if "does not stop" not in check["detail"]]
    # These refuse the check's real, flat input with default parameters, and say so.
    choosy = {f"signal.{name}" for name in ("demod", "iir", "transpose", "matrix", "decibels")}
    for check in checks:
        assert check["verdict"] == ("skipped" if check["name"] in choosy else "ok"), check


def test_check_refuses_a_file_that_is_no_plugin(manycore_alone, build):
    library = build / "lib" / "libmanycore.so"
    done = manycore_alone("plugin", "check", library, "--backend", "cpu", status=1)
    assert re.match(r"fault +load .*mc_plugin_entry", done.stdout)
