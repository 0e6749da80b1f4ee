"""The examples of docs/python-plugins.md. Those for PyTorch and CuPy need a GPU.

MANYCORE_RESNET18 may name the weights, where the model hub cannot be reached.
"""

import importlib.util
import itertools
import os
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

SETTINGS = f"[daemon]\npython = {sys.executable}\n"
WEIGHTS = np.random.default_rng(2).random((4, 3), "f4")


@pytest.fixture(scope="module")
def guide(root):
    return (root / "docs/python-plugins.md").read_text()


def write_example(guide, file):
    file.write_text(re.search(rf"```python\n(# {file.name}\n.*?)```", guide, re.S)[1])
    return file


def is_installed(*names):
    return all(map(importlib.util.find_spec, names))


def save_scorer(file):
    onnx = importlib.import_module("onnx")
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        scorer (float[n,4] features) => (float[n,3] scores) {
            sums = MatMul(features, weights)
            scores = Softmax(sums)
        }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "weights"))
    onnx.save(model, file)


@pytest.fixture(scope="module")
def own(guide, serve_folder, tmp_path_factory):
    """Its daemon serves each small example whose libraries are installed."""
    folder = tmp_path_factory.mktemp("examples")
    write_example(guide, folder / "meter.py")
    if is_installed("onnx", "onnxruntime"):
        save_scorer(folder / "scorer.onnx")
        write_example(guide, folder / "scorer.py")
    if is_installed("cupy"):
        write_example(guide, folder / "kernels.py")
    with serve_folder(folder) as client:
        assert not client.plugins()["refused"]
        yield client


@pytest.fixture
def on_gpu(own):
    if own.status()["backend"] != "cuda" or os.environ.get("MANYCORE_TEST_BACKEND") == "async":
        pytest.skip("there is no GPU")


def test_the_first_steps(guide, start_daemon, package_path, build, tool, tmp_path):
    path = os.pathsep.join([str(build / "bin"), str(Path(sys.executable).parent), os.defpath])
    env = {**start_daemon(env={"PATH": path}).cli.env, "PATH": path}
    env["PYTHONPATH"] = os.pathsep.join([*package_path, *filter(None, [env.get("PYTHONPATH")])])
    write_example(guide, tmp_path / "gain.py")
    script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.S))
    printed = tool("sh", "-ec", script, cwd=tmp_path, env=env)
    assert re.findall(r"(?m)^\[.*\]$", printed) == re.findall(r"That prints `(.*?)`", guide)
    assert "[11. 21.]" in printed


@pytest.mark.skipif(not is_installed("onnx", "onnxruntime"), reason="it needs onnx and onnxruntime")
def test_the_onnx_model(own):
    rows = np.random.default_rng(1).random((200, 4), "f4")
    powers = np.exp(rows @ WEIGHTS)
    assert np.allclose([*own.map("scorer.score", rows)], powers / powers.sum(1, keepdims=True))


def test_the_meter(own):
    with own.pipeline("meter.hold_peak") as line:
        out = [*line.stream(np.array([[1, -3], [2, 1], [-4, 0]], "f4"))]
    assert np.concatenate(out).tolist() == [1, 3, 3, 3, 4, 4]


@pytest.mark.skipif(not is_installed("cupy"), reason="there is no cupy")
def test_the_cupy_kernel(own, on_gpu):
    x = np.linspace(-9, 9, 1 << 20, dtype="f4")
    y = own.submit("kernels.clip", x, limit=3).result()
    assert np.allclose(y, 3 * np.tanh(x / 3), atol=1e-5)


def classify_in_process(weights, images):
    torch, vision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    net = vision.models.resnet18().eval()
    net.load_state_dict(pytest.importorskip("safetensors.torch").load_file(weights))
    with torch.no_grad():
        return net(torch.from_numpy(images).float()).numpy()


def test_resnet_gives_each_tenant_its_own_rows_through_ten_swaps(
    mc, on_gpu, guide, root, start_daemon, tmp_path
):
    weights = os.environ.get("MANYCORE_RESNET18") or pytest.importorskip(
        "huggingface_hub"
    ).hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    shutil.copy(weights, tmp_path / "model.safetensors")
    shutil.copy(root / "tools/bench/driver/_resnet18.py", tmp_path)
    file, done = write_example(guide, tmp_path / "vision.py"), threading.Event()
    # The same network, whose import takes half the time.
    later = file.read_text().replace("torchvision.models.resnet18", "torchvision.build")
    later = later.replace("torchvision", "_resnet18")
    daemon = start_daemon(SETTINGS)
    # Coarse patterns, whose logits lie far apart.
    rng = np.random.default_rng(1)
    images = np.stack(
        [np.kron(rng.normal(size=(3, n, n)), np.ones((224 // n,) * 2)) for n in [4, 7, 14, 28] * 6]
    ).astype("f2")

    def ask(tenant):
        seen = set()
        with mc.Client(daemon.socket, tenant=f"t{tenant}") as own:
            for depth in itertools.cycle([1, 3, 2]):
                asked = range(tenant, len(images), 8)[:depth]
                futures = [own.submit("vision.classify", images[i]) for i in asked]
                for index, future in zip(asked, futures, strict=True):
                    assert np.abs(future.result() - expected[index]).max() < 0.15
                    info = future.info()
                    assert (info.attempts, info.report["replayed"]) == (1, True)
                    seen.add((info.version, info.report["batch"]))
                if done.is_set():
                    return seen

    with mc.Client(daemon.socket) as admin, ThreadPoolExecutor(8) as pool:
        loaded = pool.submit(admin.load_plugin, file)
        expected = classify_in_process(weights, images)
        gaps = np.abs(expected[:, None] - expected).max(axis=2) + np.eye(len(images))
        assert gaps.min() > 0.3, "another's row would pass"
        loaded.result()
        askers = [pool.submit(ask, tenant) for tenant in range(8)]
        try:
            for version in range(1, 11):
                file.write_text(f"{later}__version__ = {version}\n")
                admin.load_plugin(file)
                assert not any(asker.done() and asker.result() for asker in askers)
                print("swap", version, admin.status()["tasks"], flush=True)
            assert admin.submit("vision.classify", images[0]).info().version.startswith("10+")
        finally:
            done.set()
        seen = set().union(*(asker.result() for asker in askers))
    assert {version.split("+")[0] for version, _ in seen} >= set("0123456789")
    assert max(rows for _, rows in seen) > 3, "no stack held several tenants' tasks"
