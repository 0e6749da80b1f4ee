"""What pip makes of a git URL, in a clean environment. It needs a package index."""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

NOBODY = 65534


@pytest.fixture(scope="module")
def venv(root, tool):
    """It holds the wheel, and the repository that the wheel came from is gone."""
    with tempfile.TemporaryDirectory(prefix="mc-") as name:
        folder = Path(name)
        repository, pip = folder / "repository", folder / "venv/bin/pip"
        shutil.copytree(root, repository, ignore=shutil.ignore_patterns(".git", "build*", "dist"))
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            tool(*git, *command)
        tool(sys.executable, "-m", "venv", folder / "venv")
        # Kernels take minutes to compile, and only a GPU can run them.
        options = "" if shutil.which("nvidia-smi") else "-DMANYCORE_CUDA=OFF"
        env = {**os.environ, "CMAKE_ARGS": options}
        tool(pip, "wheel", "--no-deps", "-w", folder, f"git+{repository.as_uri()}", env=env)
        shutil.rmtree(repository)
        tool(pip, "install", "--no-compile", *folder.glob("*.whl"), "networkx")
        tool("chmod", "-R", "a+rX", folder)
        yield folder / "venv"


@pytest.fixture
def at_home(tool, short_path):
    """Runs a program in an empty folder, with no daemon."""
    short_path.chmod(0o777)
    env = {"PATH": os.defpath, "HOME": str(short_path), "XDG_RUNTIME_DIR": str(short_path)}
    return lambda *command, **options: tool(*command, cwd=short_path, env=env, **options)


def test_the_example_of_the_readme_runs(root, venv, at_home):
    code = re.search(r"```python\n(.*?)```", (root / "README.md").read_text(), re.DOTALL)[1]
    assert re.fullmatch(r"1[01] colours\n", at_home(venv / "bin/python", "-c", code))


def test_the_commands_come_with_it(venv, at_home):
    assert at_home(venv / "bin/manycore", "--version").startswith("manycore ")
    assert "--backend" in at_home(venv / "bin/manycored", "--help")
    assert "--listen" in at_home(venv / "bin/manycore-gateway", "--help")


def test_an_ordinary_user_runs_the_main_job(venv, at_home, short_path):
    (program,) = venv.glob("lib/*/site-packages/manycore/bin/manycore")
    (short_path / "ring.txt").write_text("a b\nb c\nc a\n")
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    report = json.loads(at_home(program, "color", "ring.txt", "-ocolors.tsv", "--json", **user))
    assert report["valid"]
    colors = dict(map(str.split, (short_path / "colors.tsv").read_text().splitlines()))
    assert sorted(colors) == ["a", "b", "c"]
    assert sorted(colors.values()) == ["0", "1", "2"]


def test_a_python_plugin_runs_in_the_environments_interpreter(venv, at_home):
    at_home(venv / "bin/manycore", "plugin", "new", "--python", "gain")
    assert "0 faults, 0 warnings" in at_home(
        venv / "bin/manycore", "plugin", "check", "gain/gain.py"
    )
    code = """import manycore
with manycore.Client(plugins="gain") as client:
    print(client.submit("gain.scale", [1, 2], factor=3).result())"""
    assert at_home(venv / "bin/python", "-c", code) == "[3. 6.]\n"
