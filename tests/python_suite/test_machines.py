"""Other people's GPUs and drivers, played by tests/machines/pretend_cudart.c."""

import json
import os
import shutil
import subprocess
import sys

import pytest

UUID = "GPU-01234567-89ab-cdef-0011-2233f4556607"
SQUARE = "1 2\n2 3\n3 4\n4 1\n"


@pytest.fixture(scope="module")
def cuda_build(build, root):
    """A build with CUDA and without sanitizers."""
    for folder in (build, root / "build"):
        if (folder / "tests/pretend_cudart.so").exists():
            return folder
    pytest.skip("there is no build with CUDA")


@pytest.fixture
def machine(cuda_build):
    """machine(sm=61) gives the variables that play it."""

    def variables(**facts):
        library = str(cuda_build / "tests/pretend_cudart.so")
        return {"LD_PRELOAD": library} | {f"PRETEND_{k.upper()}": str(v) for k, v in facts.items()}

    return variables


@pytest.fixture
def run(cuda_build, machine, short_path):
    """Runs a program of the build on such a machine, with no daemon."""

    def run(program, *args, **facts):
        env = os.environ | machine(**facts) | {"XDG_RUNTIME_DIR": str(short_path)}
        command = [cuda_build / "bin" / program, *args]
        return subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=120, check=False
        )

    return run


@pytest.fixture
def doctor(run, short_path):
    """Gives what it does not find in order about the device."""

    def examine(**facts):
        done = run("manycore", "doctor", "--json", "--socket", short_path / "none", **facts)
        checks = json.loads(done.stdout)["checks"]
        assert done.returncode == any(check["verdict"] == "fault" for check in checks)
        return [c for c in checks if c["name"] == "device" and c["verdict"] != "ok"]

    return examine


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"driver": 0, "count_error": 35}, "no NVIDIA driver"),
        ({"driver": 0, "count_error": 34}, "stub"),
        ({"count_error": 100}, "finds no GPU"),
        ({"sm": 70}, "Pretend GPU is sm_70"),
        ({"sm": 52, "pools": 0}, "Pretend GPU is sm_52"),
    ],
)
def test_without_a_usable_gpu_the_status_keeps_the_cause(
    start_daemon, cuda_build, machine, run, wait_for, facts, cause
):
    daemon = start_daemon(backend="auto", prefix=cuda_build, env=machine(**facts))
    wait_for(lambda: daemon.status()["executors"][-1]["state"] == "spare", "a second executor")
    status = daemon.status()
    assert (status["backend"], status["device_uuid"]) == ("cpu", "")
    assert cause in status["cpu_cause"]
    assert cause in daemon.cli("status").stdout
    demanded = run("manycore-executor", "--probe", "--backend", "cuda", **facts)
    assert demanded.returncode == 1
    assert cause in demanded.stdout


def test_a_cpu_that_was_asked_for_has_no_cause(start_daemon):
    assert start_daemon(backend="cpu").status()["cpu_cause"] == ""


@pytest.mark.parametrize("facts", [{}, {"sm": 75}, {"driver": 12000}])
def test_a_sound_gpu_is_used_and_named_by_its_uuid(start_daemon, cuda_build, machine, facts):
    status = start_daemon(backend="auto", prefix=cuda_build, env=machine(**facts)).status()
    assert (status["backend"], status["device_uuid"], status["cpu_cause"]) == ("cuda", UUID, "")


def test_a_real_gpus_uuid_is_that_of_nvidia_smi(daemon, tool):
    status = daemon.status()
    if not status["device_uuid"]:
        assert status["backend"] == "cpu" or "test device" in status["device"]
        pytest.skip("the daemon has no real GPU")
    assert status["device_uuid"].removeprefix("GPU-") in tool("nvidia-smi", "-L")


BROKEN = [
    ({"count_error": 46}, "cudaErrorDevicesUnavailable", "holds the GPU"),
    ({"init_error": 46}, "cudaErrorDevicesUnavailable", "holds the GPU"),
    ({"count_error": 802}, "cudaErrorSystemNotReady", "fabricmanager"),
    ({"count_error": 803}, "cudaErrorSystemDriverMismatch", "restart the machine"),
    ({"count_error": 803, "driver": 0}, "cudaErrorSystemDriverMismatch", "restart the machine"),
    ({"count_error": 804}, "cudaErrorCompatNotSupportedOnDevice", "cuda-compat"),
    ({"count_error": 805}, "cudaErrorMpsConnectionFailed", "nvidia-cuda-mps-control"),
    ({"count_error": 999}, "cudaErrorUnknown", "nvidia_uvm"),
    ({"count_error": 35, "driver": 11040}, "driver is for CUDA 11.4", "update NVIDIA's driver"),
    ({"pools": 0}, "no memory pools", "vGPU"),
]


@pytest.mark.parametrize(("facts", "cause", "cure"), BROKEN)
def test_a_broken_gpu_is_not_taken_for_none(run, doctor, short_path, facts, cause, cure):
    (fault,) = doctor(**facts)
    assert fault["verdict"] == "fault"
    assert cause in fault["detail"]
    assert cure in fault["cure"]
    done = run("manycored", "--socket", short_path / "socket", **facts)
    assert done.returncode == 1
    assert cause in done.stderr


def test_a_broken_gpu_fails_a_job_unless_the_cpu_is_chosen(run, tmp_path):
    (graph := tmp_path / "square.txt").write_text(SQUARE)
    job = "manycore", "color", graph, "--algorithm", "search"  # which takes the GPU at any size
    done = run(*job, count_error=803)
    assert done.returncode != 0
    assert "cudaErrorSystemDriverMismatch" in done.stderr
    assert run(*job, "--backend", "cpu", count_error=803).returncode == 0


def test_python_raises_a_broken_gpus_cause(cuda_build, machine, short_path):
    if not (cuda_build / "python/manycore").is_dir():
        pytest.skip("the build has no Python package")
    script = "import manycore\ntry: manycore.Client(private='always')\n"
    script += "except manycore.Error as error: print(error)"
    env = os.environ | machine(count_error=802) | {"PYTHONPATH": str(cuda_build / "python")}
    done = subprocess.run(
        [sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True
    )
    assert "cudaErrorSystemNotReady" in done.stdout


def test_doctor_finds_nothing_on_a_sound_gpu(doctor):
    assert doctor() == []


@pytest.mark.parametrize(
    ("facts", "verdict", "words", "cure"),
    [
        ({"pin_error": 2}, "fault", "cannot pin", "ulimit -l"),
        ({"pin_error": 801}, "fault", "cannot pin", "ulimit -l"),
        ({"mps": 1}, "warning", "MPS", "CUDA_MPS_PIPE_DIRECTORY"),
        ({"watchdog": 1}, "warning", "watchdog", "display"),
        ({"compute_mode": 3}, "warning", "exclusive", "nvidia-smi -c DEFAULT"),
        ({"sm": 61}, "warning", "sm_61", "--device"),
    ],
)
def test_doctor_names_a_gpus_hazards(doctor, facts, verdict, words, cure):
    (found,) = doctor(**facts)
    assert found["verdict"] == verdict
    assert words in found["detail"]
    assert cure in found["cure"]


def test_doctor_finds_mps_beside_a_driver_too_old_to_tell(doctor, tmp_path):
    (control := tmp_path / "nvidia-cuda-mps-control").symlink_to(shutil.which("sh"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", "echo; read _"], executable=control, **pipes) as process:
        process.stdout.readline()
        (found,) = doctor(driver=12000)
        assert "MPS" in found["detail"]
        assert doctor(driver=12030) == []
