"""What is installed beside the programs: units, settings, manual, completion, and the .deb."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

NOBODY = 65534


@pytest.fixture(scope="module")
def prefix(install, tmp_path_factory):
    install(folder := tmp_path_factory.mktemp("prefix"))
    return folder


@pytest.fixture(scope="module")
def units(prefix):
    """An instance of each template."""
    return [str(path).replace("@.", "@0.") for path in (prefix / "lib/systemd/system").iterdir()]


def test_the_units_are_sound(tool, units):
    assert {"manycored@0.service", "manycored@0.socket"} <= set(map(os.path.basename, units))
    tool("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", *units)


def test_the_services_are_sandboxed(tool, units):
    for service in filter(lambda unit: unit.endswith(".service"), units):
        report = tool("systemd-analyze", "security", "--offline=true", service)
        assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 3.0


def test_the_users_of_the_units_get_created(tool, prefix, tmp_path):
    (tmp_path / "etc").mkdir()
    listing = prefix / "lib/sysusers.d/manycore.conf"
    tool("systemd-sysusers", f"--root={tmp_path}", listing)
    created = re.findall(r"^[^:]+", (tmp_path / "etc/passwd").read_text(), re.M)
    units = "".join(map(Path.read_text, (prefix / "lib/systemd/system").iterdir()))
    assert (
        {"manycore"}
        <= set(re.findall(r"^(?:Socket|Supplementary)?(?:User|Groups?)=(.*)", units, re.M))
        <= set(created)
    )


def test_the_service_starts_with_the_installed_settings(start_daemon, prefix):
    unit = (prefix / "lib/systemd/system/manycored@.service").read_text()
    program, settings = re.search(
        r'^ExecStart="(.*)" --device %i --config "(.*)"$', unit, re.M
    ).groups()
    assert program == str(prefix / "bin/manycored")
    assert start_daemon(prefix / settings, backend="cpu", prefix=prefix).status()["slots"]


def test_the_gateway_takes_the_installed_settings(tool, prefix):
    tool(
        prefix / "bin/manycore-gateway", "--check", "--config", prefix / "etc/manycore/gateway.conf"
    )


def test_nothing_looks_for_libraries_in_the_current_folder(tool, build):
    files = [*build.glob("bin/*"), *build.glob("plugins/*.so"), build / "lib/libmanycore.so"]
    paths = re.findall(r"Library r(?:un)?path: \[(.*)\]", tool("readelf", "--dynamic", *files))
    assert paths
    assert all(entry.startswith(("/", "$ORIGIN")) for path in paths for entry in path.split(":"))


def test_installing_again_keeps_the_operators_settings(install, prefix):
    settings = prefix / "etc/manycore/manycored.conf"
    settings.write_text(edited := settings.read_text() + "# mine\n")
    install(prefix)
    assert settings.read_text() == edited


@pytest.mark.parametrize("page", ["manycore.1", "manycored.8", "manycore-gateway.8"])
def test_the_manual_covers_the_help(tool, prefix, page):
    program, section = page.split(".")
    if not (prefix / "bin" / program).exists():
        pytest.skip(f"this build has no {program}")
    path = prefix / "share/man" / f"man{section}" / page
    manual = tool("groff", "-man", "-Tascii", "-P-cbou", "-rHY=0", path)
    assert tool("sh", "-c", 'groff -man -ww -z "$0" 2>&1', path) == ""
    usage = tool(prefix / "bin" / program, "--help").split("\n[daemon]")[0]
    commands = re.findall(r"^  ((?:plugin )?[a-z]+)", usage, re.M) if section == "1" else []
    for word in commands + re.findall(r"--[a-z][a-z-]+", usage):
        assert re.search(rf"^ +(-\w, )?{word}\b", manual, re.M), word


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("t", "tasks top trace"),
        ("plugin ", "check list load new unload"),
        ("--j", "--json"),
        ("top --i", "--interval"),
        ("trace --o", "--output"),
        ("plugin check --backend c", "cuda cpu"),
        ("color --algorithm f", "fast fewest"),
        ("plugin unload si", "signal"),
        ("submit ", ""),
    ],
)
def test_bash_completes(tool, prefix, manycore, line, offered):
    script = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _manycore "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    completion = prefix / "share/bash-completion/completions/manycore"
    words = [manycore.program, *line.split(" ")]
    printed = tool("bash", "-c", script, completion, *words, env=manycore.env)
    assert sorted(printed.split()) == sorted(offered.split())


@pytest.mark.usefixtures("install")
def test_the_deb_runs_the_main_job_for_an_ordinary_user(tool, build, backend, short_path):
    tool("dpkg-shlibdeps", "--version")
    tool("file", "--version")
    if os.environ.get("MANYCORE_BUNDLED"):
        pytest.skip("dpkg does not know the libraries of a bundle")
    tool("cpack", "--config", build / "CPackConfig.cmake", "-B", short_path)
    (deb,) = short_path.glob("*.deb")
    assert "libjansson" in tool("dpkg-deb", "--field", deb, "Depends")
    assert "python3-numpy" in tool("dpkg-deb", "--field", deb, "Recommends")
    tool("dpkg-deb", "--raw-extract", deb, unpacked := short_path / "unpacked")
    for name in (unpacked / "DEBIAN/conffiles").read_text().split():
        assert (unpacked / name.lstrip("/")).is_file()
    unit = (unpacked / "usr/lib/systemd/system/manycored@.service").read_text()
    assert '"/usr/bin/manycored" --device %i --config "/etc/manycore/manycored.conf"' in unit

    (home := short_path / "home").mkdir()
    home.chmod(0o777)
    short_path.chmod(0o755)
    (home / "ring.txt").write_text("a b\nb c\nc a\nc d\n")
    done = subprocess.run(
        [
            unpacked / "usr/bin/manycore",
            "color",
            "ring.txt",
            "-ocolors.tsv",
            "--json",
            f"--backend={backend}",
        ],
        cwd=home,
        env={**os.environ, "HOME": str(home), "XDG_RUNTIME_DIR": str(home), "MANYCORE_SOCKET": ""},
        stdout=subprocess.PIPE,
        check=True,
        timeout=120,
        **({"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}),
    )
    assert json.loads(done.stdout)["valid"]
    colors = dict(line.split("\t") for line in (home / "colors.tsv").read_text().splitlines())
    assert len({colors["a"], colors["b"], colors["c"]}) == 3
    assert colors["c"] != colors["d"]
